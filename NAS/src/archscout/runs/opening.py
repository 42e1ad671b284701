"""How a run begins, and how its data is loaded again in another process."""

import os
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

from archscout.data.corpus import Corpus, fetch_vectors, prepare_corpus
from archscout.data.datasets import SearchData, fetch_data, load_search_data
from archscout.data.fingerprint import fingerprint
from archscout.data.vectors import check_vectors
from archscout.errors import UserError
from archscout.runs.folder import Run, check_unused
from archscout.runs.quantities import format_duration
from archscout.runs.settings import Settings, make_settings
from archscout.runs.settings_file import with_absolute_paths
from archscout.runs.suiting import suit
from archscout.spaces.architectures import is_published, read_architecture
from archscout.spaces.pyramid import Pyramid

_QUICK_PREPARATION_SECONDS = 30


@dataclass(frozen=True)
class Inputs:
    data: SearchData
    corpus: Corpus

    @property
    def key(self) -> str:
        """Changes with the data, the token ids or their vectors."""
        return fingerprint(self.data.key, self.corpus.tokeniser.definition, zlib.crc32(self.corpus.vectors.tobytes()))


def open_run(given: Settings, out: Path | None, tune: bool = True) -> tuple[Run, Inputs, float]:
    """The new run, its data, and when its clock started. Downloads happen once, so they are not counted."""
    check_unused(out)
    check_vectors(given.vectors)
    if "refit" in given.stages and (backend := os.environ["KERAS_BACKEND"]) != "tensorflow":
        raise UserError(f"Delivering a model needs TensorFlow, but KERAS_BACKEND is {backend}. Unset it.")
    architectures = _read_architectures(given.architectures or ())
    fetch_data(given.source)
    reading = time.time()
    data = load_search_data(given.source)
    fetching = time.time()
    fetch_vectors(data, given.vectors)
    started = reading + time.time() - fetching

    corpus = _corpus(given, data)
    suited = suit(given, corpus, tune, max((len(pyramid.rows) for pyramid in architectures.values()), default=None))
    if suited.corpus != given.corpus:
        corpus = _corpus(suited, data)
    if suited.seconds and (spent := time.time() - started) > max(suited.seconds / 2, _QUICK_PREPARATION_SECONDS):
        raise UserError(
            f"Preparing the data took {format_duration(spent)}, which leaves too little of --time to train. "
            "The prepared data is kept: run the command again, or raise --time."
        )
    inputs = Inputs(data, corpus)
    run = Run.create(
        make_settings(with_absolute_paths(suited.model_dump(), Path())),
        out,
        data.name,
        data_key=inputs.key,
        labels=data.label_names,
        vector_width=corpus.vectors.shape[1],
        architectures=[{"name": name, "pyramid": pyramid.text()} for name, pyramid in architectures.items()],
        notes=[*data.notes, *corpus.notes],
    )
    return run, inputs, started


def load_inputs(run: Run) -> Inputs:
    data = load_search_data(run.settings.source)
    if (inputs := Inputs(data, _corpus(run.settings, data))).key != run.start["data_key"]:
        raise UserError(
            f"The data or the vector file of {run.path} has changed since that run began. Restore it, or start anew."
        )
    return inputs


def _read_architectures(given: tuple[str, ...]) -> dict[str, Pyramid]:
    """Later stages tell architectures apart by name, so names that are alike get their place in the list added."""
    short = [name.upper() if is_published(name) else Path(name).name for name in given]
    names = [f"{name} ({place})" if short.count(name) > 1 else name for place, name in enumerate(short, 1)]
    return dict(zip(names, map(read_architecture, given), strict=True))


def _corpus(settings: Settings, data: SearchData) -> Corpus:
    options = settings.corpus.model_dump(exclude={"window", "stride"})
    return prepare_corpus(data, vectors=settings.vectors, seed=settings.seed, **options)

"""A delivered model, served by ONNX Runtime."""

import json
import os
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from archscout.console import console
from archscout.data.readers import Columns
from archscout.data.tokeniser import Tokeniser
from archscout.errors import UserError
from archscout.models.evaluation import evaluate_model
from archscout.models.folder import (
    DESCRIPTION_FILE,
    LABELS_KEY,
    ONNX_FILE,
    TOKENISER_FILE,
    damaged,
    find_model,
    read_description,
)
from archscout.models.runtime import open_session

_TEXTS_PER_CHUNK = 2048  # are tokenised and sorted by length together
_TOKENS_PER_BATCH = 1024  # padding included
_LATENCY_TEXTS = 50
_LATENCY_CALLS = 15  # at least


class Prediction(TypedDict):
    label: str
    probabilities: dict[str, float]


class Classifier:
    """`labels` are in the order of the probabilities, and `description` is what `model.json` says."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.description = read_description(folder)
        self.labels = self.description.labels
        self._tokeniser = Tokeniser.load(folder / TOKENISER_FILE)
        self._session = open_session(folder / ONNX_FILE)
        if json.loads(self._session.get_modelmeta().custom_metadata_map[LABELS_KEY]) != list(self.labels):
            raise damaged(folder, f"the labels in {DESCRIPTION_FILE} are not those of {ONNX_FILE}")
        self._told_of_cut = False

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Classifier":
        """Load a model folder, or the model of a run folder."""
        return cls(find_model(Path(path).expanduser()))

    def predict(self, texts: str | Iterable[str | None]) -> list[Prediction]:
        """The label and the probabilities of each text, in order. A missing value counts as an empty text."""
        predictions = []
        for chunk in _chunks(_as_texts(texts)):
            probabilities = self.outputs(chunk)[0]
            for best, row in zip(probabilities.argmax(1).tolist(), probabilities.tolist(), strict=True):
                by_label = dict(zip(self.labels, row, strict=True))
                predictions.append(Prediction(label=self.labels[best], probabilities=by_label))
        return predictions

    def evaluate(
        self,
        data: object,
        *,
        text: str | Sequence[str] | None = None,
        label: str | None = None,
        encoding: str | None = None,
    ) -> dict[str, Any]:
        """Score the model on a file, a folder, a named set's test split, a DataFrame, or texts with their labels."""
        columns = replace(text_columns(text, encoding), label=label)
        return evaluate_model(lambda texts: self.outputs(texts)[0].argmax(1), self.description, data, columns)

    def latency(self, texts: str | Sequence[str]) -> float:
        """The median seconds of one call on one text, tokenising included, over an even sample of these texts."""
        given = list(_as_texts(texts))
        if not given:
            raise UserError("Latency is measured on texts, and none was given.")
        calls = min(max(len(given), _LATENCY_CALLS), _LATENCY_TEXTS)
        sample = [given[call * len(given) // calls] for call in range(calls)]
        self.predict(max(sample, key=len))  # The first call allocates memory.
        seconds = []
        for text in sample:
            started = time.perf_counter()
            self.predict(text)
            seconds.append(time.perf_counter() - started)
        return statistics.median(seconds)

    def outputs(self, texts: Sequence[str]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Probabilities (texts, classes), and each member's logits (texts, members, classes)."""
        probabilities = np.empty((len(texts), len(self.labels)), np.float32)
        member_logits = np.empty((len(texts), len(self.description.members), len(self.labels)), np.float32)
        for number, chunk in enumerate(_chunks(texts)):
            tokens, lengths, cut = self._tokeniser.encode(chunk, self.description.max_length)
            if cut and not self._told_of_cut:
                self._told_of_cut = True
                console.print(f"Long texts are cut: the model reads the first {self.description.max_length:,} tokens.")
            chosen, batches = zip(*_batches(tokens, lengths), strict=True)
            for numbers, found in zip(chosen, self._run(batches), strict=True):
                rows = number * _TEXTS_PER_CHUNK + numbers
                probabilities[rows], member_logits[rows] = found
        return probabilities, member_logits

    def _run(self, batches: Sequence[NDArray[np.int32]]) -> list[list[NDArray[np.float32]]]:
        run, feeds = partial(self._session.run, None), [{"ids": ids} for ids in batches]
        if len(feeds) == 1:
            return [run(feeds[0])]
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(run, feeds))


def text_columns(text: str | Sequence[str] | None, encoding: str | None) -> Columns:
    return Columns(text=(text,) if isinstance(text, str) else tuple(text or ()) or None, encoding=encoding)


def _as_texts(texts: Any) -> Iterator[str]:
    if isinstance(texts, str):
        texts = [texts]
    # Going through a table or a mapping would give its column names, and classify those.
    if not isinstance(texts, Iterable) or isinstance(texts, Mapping | bytes) or hasattr(texts, "columns"):
        raise UserError(f"Give a text, a list of texts or one column of a table, not a {type(texts).__name__}.")
    for number, text in enumerate(texts):
        if isinstance(text, str):
            yield text
        elif text is None or type(text).__name__ == "NAType" or (isinstance(text, float) and np.isnan(text)):
            yield ""
        else:
            raise UserError(f"The text at index {number} is of type {type(text).__name__}. Give each text as a str.")


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(texts)
    while chunk := list(islice(remaining, _TEXTS_PER_CHUNK)):
        yield chunk


def _batches(
    tokens: NDArray[np.int32], lengths: NDArray[np.int32]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.int32]]]:
    """The numbers of some texts of like length, and their padded ids."""
    starts = np.cumsum(lengths) - lengths
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        places = np.arange(lengths[waiting[0]])
        count = max(1, _TOKENS_PER_BATCH // len(places))
        chosen, waiting = waiting[:count], waiting[count:]
        yield chosen, tokens.take(starts[chosen, None] + places, mode="clip") * (places < lengths[chosen, None])

"""How a run begins, and how its data is loaded again in another process."""

import time
from pathlib import Path
from typing import Any

from archscout.console import choose_backend
from archscout.data.datasets import content_digests, data_kind, fetch_data, load_search_data
from archscout.data.text.vectors import check_vectors
from archscout.errors import UserError
from archscout.runs.front import origin_of
from archscout.runs.modalities import MODALITIES, modality_of
from archscout.runs.modality import Inputs
from archscout.runs.record.changes import about_inputs, check_data, check_inputs
from archscout.runs.record.claims import check_unused
from archscout.runs.record.folder import Run
from archscout.runs.settings import Settings, make_settings, with_space
from archscout.runs.settings.file import with_absolute_paths
from archscout.runs.settings.quantities import format_duration
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import is_a_path, is_published, published_name, read_architecture
from archscout.spaces.own import function_needed, is_own
from archscout.spaces.own.function import load_function

_QUICK_PREPARATION_SECONDS = 30
_LONGEST_NAME = 60  # A notation stands for itself.


def open_run(given: Settings, out: Path | None, tune: bool = True) -> tuple[Run, Inputs, float]:
    """The new run, its data, and when its clock started. Downloads happen once, so they are not counted."""
    check_unused(out)
    check_vectors(given.vectors)
    if is_own(given.space):
        given = _for_a_function(given)
    choose_backend(given.backend)
    architectures = _read_architectures(given)
    given = with_space(given, _space_for(given, architectures))
    given = make_settings(_sizes_in_their_runs(given), given.model_dump(exclude_unset=True))
    modality = modality_of(given)
    if is_own(given.space):
        load_function(given.space)
    fetch_data(given.source)
    reading = time.time()
    data, digests = load_search_data(given.source), content_digests(given.source)
    fetching = time.time()
    modality.fetch(data, given)
    started = reading + time.time() - fetching

    inputs = modality.prepare(data, given)
    suited = modality.suit(given, inputs, tune, list(architectures.values()))
    if (suited.corpus, suited.images) != (given.corpus, given.images):
        inputs = modality.prepare(data, suited)
    if suited.seconds and (spent := time.time() - started) > max(suited.seconds / 2, _QUICK_PREPARATION_SECONDS):
        raise UserError(
            f"Preparing the data took {format_duration(spent)}, which leaves too little of --time to train. "
            "The prepared data is kept: run the command again, or raise --time."
        )
    run = Run.create(
        make_settings(with_absolute_paths(suited.in_use(), Path())),
        out,
        data.name,
        **about_inputs(inputs, digests),
        labels=data.label_names,
        **modality.describe(inputs),
        architectures=[{"name": name, "notation": each.text()} for name, each in architectures.items()],
        notes=[*data.notes, *inputs.prepared.notes, *modality.notes()],
    )
    return run, inputs, started


def with_its_function(run: Run, space: str | None) -> Run:
    """A run folder may come from anywhere, so the code that it names runs only if `space` names it too."""
    stored = run.settings.space
    if not is_own(stored):
        if space and space.lower() != stored:
            raise UserError(f"{run.path} searches the space {stored}. Leave out --space.")
        return run
    if not (space and is_own(space)):
        raise function_needed(run.path, stored)
    named = Run(run.path, {**run.changes, **with_absolute_paths({"space": space}, Path())})
    load_function(named.settings.space)
    return named


def load_inputs(run: Run) -> Inputs:
    check_data(run)
    inputs = modality_of(run.settings).prepare(load_search_data(run.settings.source), run.settings)
    check_inputs(run, inputs)
    return inputs


def _for_a_function(given: Settings) -> Settings:
    """With the function's whole path, which other processes need, and the kind of the data."""
    if given.backend != "tensorflow":
        raise UserError("A function of your own is searched on TensorFlow only. Leave out --backend.")
    found = with_absolute_paths({"space": given.space}, Path()) | {"data_kind": data_kind(given.source)}
    return make_settings(given.model_dump(exclude_unset=True), found)


def _space_for(given: Settings, architectures: dict[str, Architecture]) -> str:
    """The one that was named, that of the given architectures, or else the default for the data."""
    if is_own(given.space):
        return given.space
    modality = MODALITIES[data_kind(given.source)]
    wanted = {each.space for each in architectures.values()} or {given.named_space or modality.spaces[0]}
    if len(wanted) > 1:
        raise UserError(
            f"Architectures of one model must be of one space, but these are of {' and '.join(sorted(wanted))}."
        )
    if (space := wanted.pop()) not in modality.spaces:
        raise UserError(
            f"{given.data} holds {modality.noun}s, which the space {space} is not for. "
            f"Choose from: {', '.join(modality.spaces)}."
        )
    return space


def _sizes_in_their_runs(settings: Settings) -> dict[str, Any]:
    """A notation does not say how many cells were stacked, or how wide a point of a front is. Its run does."""
    folders = (Path(name) for name in settings.architectures or () if is_a_path(name, Path()))
    origins = list(map(origin_of, folders))
    widths = sorted({width for _, width in origins if width})
    if len(widths) > 1 and "width" not in settings.grid.model_fields_set | settings.network.model_fields_set:
        raise UserError(
            f"Joined networks have one width, but these points have {' and '.join(map(str, widths))}. "
            "Choose one with --width, or train them apart."
        )
    for run, width in origins:
        if run.exists() and not is_own(settings.space):
            stored = run.settings.in_use()["network"] if run.settings.kind == "images" else {}
            sizes = {name: stored[name] for name in ("layers", "form") if name in stored}
            return {"network": sizes | ({"width": width} if width else {})}
    return {}


def _read_architectures(settings: Settings) -> dict[str, Architecture]:
    """Later stages tell architectures apart by name, so names that are alike get their place in the list added."""
    given = settings.architectures or ()
    short = [published_name(name) if is_published(name) else Path(name).name[:_LONGEST_NAME] for name in given]
    names = [f"{name} ({place})" if short.count(name) > 1 else name for place, name in enumerate(short, 1)]
    return {name: read_architecture(each, space=settings.named_space) for name, each in zip(names, given, strict=True)}

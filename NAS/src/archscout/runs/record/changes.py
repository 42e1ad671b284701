"""Notices what has changed, in its settings or its data, since a run began."""

from collections.abc import Iterator, Mapping
from typing import Any

from archscout.data.datasets import content_digests
from archscout.errors import UserError
from archscout.runs.modality import Inputs
from archscout.runs.record.folder import Run
from archscout.runs.settings import make_settings
from archscout.runs.settings.file import read_settings_file
from archscout.spaces.own import is_own

# Files may move. It is their contents that are compared.
_PLACES = "data", "valid", "test", "vectors"
# The search's checkpoints hold whatever these are, and changing one may be the cure for a later stage's error.
_MAY_CHANGE = (
    *("time", "until", "workers", "backend", "runs", "max_size", "max_latency"),
    *("retrain", "shares", "grid.rate", "grid.dropout", "grid.l2"),
)
_SOURCES = {"train": ("data", "data"), "validation": ("validation data", "valid"), "test": ("test data", "test")}


def check_unchanged(run: Run) -> None:
    check_settings(run)
    check_data(run)


def check_settings(run: Run) -> None:
    """An edit of settings.yml is refused if the run could not go on soundly with it. Any other is noted."""
    began = dict(_flattened(run.start.get("settings", {})))
    now = dict(_flattened(make_settings(read_settings_file(run.settings_path)).in_use()))
    edits = {
        name: f"{name} was {value!r} and is now {now.get(name)!r}"
        for name, value in began.items()
        if now.get(name) != value and not _has_only_moved(name, value, now.get(name))
    }
    if refused := [edit for name, edit in edits.items() if not {name, name.partition(".")[0]} & {*_MAY_CHANGE}]:
        extend = " To search for longer, give resume --trials or --rounds." * bool({"trials", "rounds"} & {*edits})
        raise UserError(
            f"{run.settings_path} has been edited since the run began: {'; '.join(refused)}. "
            f"Put that back, or start a new run with --config.{extend}"
        )
    for edit in edits.values():
        run.note(f"settings.yml was edited after the run began: {edit}.")


def about_inputs(inputs: Inputs, digests: Mapping[str, str]) -> dict[str, Any]:
    """What the journal's first line needs to say for the two checks below."""
    return {"data_key": inputs.key, "examples_key": inputs.data.key, "digests": digests}


def check_data(run: Run) -> None:
    if began := run.start.get("digests"):
        now = content_digests(run.settings.source)
        for split, (noun, setting) in _SOURCES.items():
            if began.get(split) != now.get(split):
                raise _changed(run, f"{noun} {getattr(run.settings, setting)}")


def check_inputs(run: Run, inputs: Inputs) -> None:
    if inputs.key == run.start.get("data_key"):
        return
    if inputs.data.key == run.start.get("examples_key"):
        raise _changed(run, f"vector file {run.settings.vectors}")
    raise _changed(run, "data" if "examples_key" in run.start else "data or the vector file")


def _changed(run: Run, what: str) -> UserError:
    return UserError(f"The {what} of {run.path} has changed since that run began. Restore it, or start anew.")


def _has_only_moved(name: str, before: Any, now: Any) -> bool:
    if name == "space":  # A function's decisions are compared when it is opened.
        return is_own(str(before)) and is_own(now)
    return name in _PLACES and None not in (before, now)


def _flattened(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{inner}", each) for inner, each in value.items())
        else:
            yield name, value

"""Searching and training from Python. Mistakes are reported before TensorFlow loads."""

import time as clock
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from archscout.console import choose_backend, console, load_keras_quietly
from archscout.errors import UserError
from archscout.experiment.launch import choose_port, needs_nni, run_under_nni
from archscout.reports.report import leave_report, with_report
from archscout.runs.interrupts import safe_to_abandon
from archscout.runs.modality import Inputs
from archscout.runs.opening import load_inputs, open_run, with_its_function
from archscout.runs.options import given, settings_from
from archscout.runs.record.changes import check_settings
from archscout.runs.record.extension import extended, extension_for, how_to_extend
from archscout.runs.record.folder import Run, resume_command
from archscout.runs.settings import Settings
from archscout.spaces.architectures import listed_architectures
from archscout.spaces.own.function import SpaceOrFunction, space_name


def search(
    data: Any = None,
    *,
    nni: bool = False,
    port: int | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Search for an architecture, train and deliver a model, and return what the run's result.json holds.

    `data`, `valid` and `test` may each be a path, a DataFrame, or a pair (texts, labels) or (images, labels).
    `options` are those of the command, such as `time="10m"`, `max_size="5MB"` or `out="run"`. They override
    `settings`, which overrides the `config` file. docs/settings.md lists the settings. `space` may be a function.
    """
    chosen, out = settings_from(config, settings, {"data": data, **options}, nni)
    if nni and chosen.architectures:
        raise UserError("Given architectures are trained without a search, and so without NNI. Leave out --nni.")
    return _begin(chosen, out, _port_for(chosen, nni, port))


def train(
    data: Any = None,
    *,
    arch: str | Path | Sequence[str | Path] | None = None,
    grid: bool = False,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Train architectures from scratch, joined into one model if there are several. The rest is as in `search`.

    `grid` tunes the hyper-parameters on validation first. A grid in the settings is always tried.
    """
    if isinstance(arch, str):
        arch = listed_architectures(arch)
    chosen, out = settings_from(config, settings, {"data": data, "architectures": arch, **options})
    if not chosen.architectures:
        raise UserError("Name what to train with --arch: a built-in name, a run folder, a file, or several.")
    return _begin(chosen, out, _port_for(chosen), tune=grid)


def resume(
    run: str | Path,
    *,
    trials: int | None = None,
    rounds: int | None = None,
    time: str | None = None,
    until: str | None = None,
    space: SpaceOrFunction | None = None,
    workers: int | None = None,
    nni: bool = False,
    port: int | None = None,
) -> dict[str, Any]:
    """Run the stages that a run has yet to finish, up to `until` or to the last. `time` replaces the run's limit.

    `trials` or `rounds` extend the search to that total, as `time` does if no stage is left. The later stages then
    run again. A run over a function of your own needs that function again, as `space`.
    """
    started = clock.time()
    stored = Run.named(run, {"until": until or "test", **given({"workers": workers})})
    with stored.locked():
        check_settings(stored)
        if not (extension := extension_for(stored, trials, rounds, time)):
            if not stored.stages_left():
                return _result_again(stored, started)
            stored = replace(stored, changes={**stored.changes, **given({"time": time})})
        choose_backend(stored.settings.backend)
        port = _port_for(stored.settings, nni, port)
        stored = with_its_function(stored, space_name(space, for_other_processes=bool(port)) if space else None)
        inputs = load_inputs(stored)
        if extension:
            stored = extended(stored, extension)
        stored.record_retry()
        with _leaving_word(stored, alone=not port):
            if not port:
                return _in_process(stored, inputs, started)
            del inputs  # Each worker loads its own.
            return run_under_nni(stored, started, port)


def _port_for(settings: Settings, nni: bool = False, port: int | None = None) -> int | None:
    """None if the run stays in this process."""
    if nni or needs_nni(settings):
        return choose_port(port)
    if port is not None:
        raise UserError("--port is for NNI's web UI. Add --nni, or leave it out.")
    return None


def _begin(settings: Settings, out: Path | None, port: int | None, tune: bool = True) -> dict[str, Any]:
    run, inputs, started = open_run(settings, out, tune)
    with run.locked(), _leaving_word(run, alone=not port):
        if not port:
            return _in_process(run, inputs, started)
        del inputs  # Each worker loads its own.
        return run_under_nni(run, started, port)


def _in_process(run: Run, inputs: Inputs, started: float) -> dict[str, Any]:
    load_keras_quietly(run.settings.backend)
    from archscout.runs.in_process import run_in_process

    return with_report(run, run_in_process(run, inputs, started))


def _result_again(run: Run, started: float) -> dict[str, Any]:
    """A kill may have come between the last stage and the result, or the report."""
    console.print(f"The run has finished its {run.settings.until} stage already.", how_to_extend(run))
    seconds = clock.time() - started
    with suppress(UserError, KeyError):
        seconds = (run.load_json("result") or {})["seconds"]
    return with_report(run, run.conclude(clock.time() - seconds))


@contextmanager
def _leaving_word(run: Run, alone: bool) -> Iterator[None]:
    """However the work is broken off, the run says so and the user learns how to go on. It is `alone` without NNI."""
    advice = f"Go on with: {resume_command(run.path, run.settings.space)}"
    with safe_to_abandon(advice) if alone else nullcontext():
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            if not isinstance(error, UserError):  # That names its own cure.
                error.add_note(advice)
            if isinstance(error, Exception):
                run.record_failure(error)
            leave_report(run)
            raise

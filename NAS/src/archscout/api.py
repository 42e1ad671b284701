"""Searching and training from Python. Mistakes are reported before TensorFlow loads."""

import time as clock
from collections.abc import Callable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from archscout.console import load_keras_quietly
from archscout.data.datasets import store_in_memory_data
from archscout.errors import UserError
from archscout.reports.report import leave_report, with_report
from archscout.runs.folder import Run
from archscout.runs.modality import Inputs
from archscout.runs.opening import load_inputs, open_run, with_its_function
from archscout.runs.settings import Settings, make_settings
from archscout.runs.settings_file import read_settings_file
from archscout.spaces.architectures import listed_architectures
from archscout.spaces.own import function_needed, is_own
from archscout.spaces.own.function import SpaceOrFunction, space_name

_SETTING_OF_OPTION = {
    "layers": "network.layers",
    "width": "network.width",
    "form": "network.form",
    "size": "images.size",
    "cost_weight": "cost.weight",
}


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
    chosen, out = _settings(config, settings, {"data": data, **options}, nni)
    if nni:
        from archscout.experiment.launch import choose_port, run_under_nni

        if chosen.architectures:
            raise UserError("Given architectures are trained without a search, and so without NNI. Leave out --nni.")
        port = choose_port(port)
        run, inputs, started = open_run(chosen, out)
        del inputs  # The worker loads its own.
        return _recording_failure(run, lambda: run_under_nni(run, started, port))
    if port is not None:
        raise UserError("--port is for NNI's web UI. Add --nni, or leave it out.")
    return _in_process(*open_run(chosen, out))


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
    chosen, out = _settings(config, settings, {"data": data, "architectures": arch, **options})
    if not chosen.architectures:
        raise UserError("Name what to train with --arch: a built-in name, a run folder, a file, or several.")
    return _in_process(*open_run(chosen, out, tune=grid))


def resume(
    run: str | Path, *, time: str | None = None, until: str | None = None, space: SpaceOrFunction | None = None
) -> dict[str, Any]:
    """Run the stages that a run has yet to finish, up to `until` or to the last. `time` replaces the run's limit.

    A run over a function of your own needs that function again, as `space`.
    """
    started = clock.time()
    stored = Run.named(run, {"until": until or "test", **_given({"time": time})})
    if not stored.stages_left():
        raise UserError(f"{run} has finished its {stored.settings.until} stage already. Its result is in result.json.")
    stored = with_its_function(stored, space_name(space) if space else None)
    return _in_process(stored, load_inputs(stored), started)


def _settings(
    config: str | Path | None, settings: Mapping[str, Any] | None, options: Mapping[str, Any], nni: bool = False
) -> tuple[Settings, Path | None]:
    """The run folder may be named among the settings, but is not one: a stored run can be moved and repeated."""
    named = {_SETTING_OF_OPTION.get(name, name): value for name, value in _given(options).items()}
    if "space" in named:
        named["space"] = space_name(named["space"], for_other_processes=nni)
    if options.get("width") is not None:  # It is the delivered model's too, whatever a preset or a file says.
        named["grid.width"] = options["width"]
    for split in named.keys() & {"data", "valid", "test"}:
        value = named[split]
        named[split] = fspath(value) if isinstance(value, str | PathLike) else store_in_memory_data(value)
    layers = [read_settings_file(Path(config)) if config else {}, dict(settings or {}), named]
    if config and not any("space" in layer for layer in layers[1:]):
        _refuse_a_stored_function(Path(config).expanduser(), str(layers[0].get("space", "")))
    if "grid.width" in named and isinstance(stored := layers[0].get("retrain"), dict):
        stored.pop("equal_cost", None)
    outs = [out for layer in layers if (out := layer.pop("out", None))]
    return make_settings(*layers), Path(str(outs[-1])).expanduser() if outs else None


def _refuse_a_stored_function(config: Path, space: str) -> None:
    """A settings file that the user wrote may name a function, but a run's may have come from anywhere."""
    if is_own(space) and Run(config.parent).exists():
        raise function_needed(config, space)


def _in_process(run: Run, inputs: Inputs, started: float) -> dict[str, Any]:
    load_keras_quietly()
    from archscout.runs.in_process import run_in_process

    return _recording_failure(run, lambda: with_report(run, run_in_process(run, inputs, started)))


def _recording_failure(run: Run, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    try:
        return work()
    except Exception as error:
        run.record_failure(error)
        leave_report(run)
        raise
    except KeyboardInterrupt:
        leave_report(run)
        raise


def _given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}

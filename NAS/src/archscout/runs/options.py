"""The settings of a new run, from the options of a command or a call and what they name."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from archscout.data.datasets import store_in_memory_data
from archscout.data.paths import expanded
from archscout.runs.record.folder import Run
from archscout.runs.settings import Settings, make_settings
from archscout.runs.settings.file import read_settings_file
from archscout.spaces.own import function_needed, is_own
from archscout.spaces.own.function import space_name

_SETTING_OF_OPTION = {
    "layers": "network.layers",
    "width": "network.width",
    "form": "network.form",
    "size": "images.size",
    "cost_weight": "cost.weight",
}


def settings_from(
    config: str | Path | None, settings: Mapping[str, Any] | None, options: Mapping[str, Any], nni: bool = False
) -> tuple[Settings, Path | None]:
    """The run folder may be named among the settings, but is not one: a stored run can be moved and repeated."""
    named = {_SETTING_OF_OPTION.get(name, name): value for name, value in given(options).items()}
    if "space" in named:
        named["space"] = space_name(named["space"], for_other_processes=nni)
    if options.get("width") is not None:  # It is the delivered model's too, whatever a preset or a file says.
        named["grid.width"] = options["width"]
    for split in named.keys() & {"data", "valid", "test"}:
        value = named[split]
        named[split] = fspath(value) if isinstance(value, str | PathLike) else store_in_memory_data(value)
    layers = [read_settings_file(Path(config)) if config else {}, dict(settings or {}), named]
    if config and not any("space" in layer for layer in layers[1:]):
        _refuse_a_stored_function(expanded(config), str(layers[0].get("space", "")))
    if "grid.width" in named and isinstance(stored := layers[0].get("retrain"), dict):
        stored.pop("equal_cost", None)
    outs = [out for layer in layers if (out := layer.pop("out", None))]
    return make_settings(*layers), expanded(str(outs[-1])) if outs else None


def _refuse_a_stored_function(config: Path, space: str) -> None:
    """A settings file that the user wrote may name a function, but a run's may have come from anywhere."""
    if is_own(space) and Run(config.parent).exists():
        raise function_needed(config, space)


def given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}

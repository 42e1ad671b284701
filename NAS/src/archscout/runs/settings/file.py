"""Settings in a YAML file."""

from pathlib import Path
from typing import Any

from archscout.data.datasets import NO_TEST, is_named
from archscout.data.documents import parse_yaml, read_at_most
from archscout.data.limits import MOST_SETTINGS_BYTES
from archscout.data.paths import expanded
from archscout.data.text.vectors import is_vector_path
from archscout.errors import UserError
from archscout.spaces.architectures import is_a_path
from archscout.spaces.own import is_own


def read_settings_file(path: Path) -> dict[str, Any]:
    """The settings in a settings file, or in the tuner's section of an NNI experiment's config.

    Paths in the file start from its folder.
    """
    path = expanded(path)
    try:
        content = parse_yaml(read_at_most(path, MOST_SETTINGS_BYTES)) or {}
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read settings from {path}: {error}") from error
    if isinstance(content, dict) and isinstance(content.get("tuner"), dict):
        content = content["tuner"].get("classArgs")
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines of the form `name: value`.")
    return with_absolute_paths(content, path.parent)


def with_absolute_paths(settings: dict[str, Any], base: Path) -> dict[str, Any]:
    """The same settings, with each that names a file or a folder made independent of the working folder."""
    is_path = {
        "out": lambda _: True,
        "data": lambda name: not is_named(name),
        "space": is_own,
        "valid": lambda _: True,
        "test": lambda name: name.lower() != NO_TEST,
        "vectors": lambda name: is_vector_path(name, base),
        "architectures": lambda name: is_a_path(name, base),
    }

    def absolute(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [absolute(name, each) for each in value]
        if isinstance(value, str) and "\0" in value:
            raise UserError(f"Bad {name}: a path cannot hold a zero byte.")
        if isinstance(value, str | int) and is_path[name](str(value)):
            return str(base.absolute() / expanded(str(value)))
        return value

    return {name: absolute(name, value) if name in is_path else value for name, value in settings.items()}

"""Architectures of any space by name, in files or as typed: the built-in ones, notations, and JSON."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from archscout.console import load_keras_quietly
from archscout.data.documents import parse_json, read_at_most
from archscout.data.limits import MOST_ARCHITECTURE_BYTES
from archscout.data.paths import exists, expanded, is_file, is_folder
from archscout.errors import UserError
from archscout.files import write_json, write_text
from archscout.spaces.architecture import Architecture
from archscout.spaces.built_in import BUILT_IN, named
from archscout.spaces.notations import ImageArchitecture, apparent_space, macro, nasbench, noted_space
from archscout.spaces.own import function_needed, is_own
from archscout.spaces.own.architecture import OwnArchitecture
from archscout.spaces.pyramid import Pyramid, read_pyramid
from archscout.spaces.settings import IMAGE_SPACES, MOST_LAYERS, NetworkSettings
from archscout.spaces.usage import deciding_settings
from general_controller.decisions import ArchitectureError, DecisionSpace, Genes

_FORMAT_VERSION = 1
_MOST_PIECES_OF_A_PATH = 10  # between commas, in a list of architectures
_SPACES = ("text", *IMAGE_SPACES)


def write_architecture(folder: Path, architecture: Architecture, decisions: DecisionSpace) -> None:
    settings = architecture.within(NetworkSettings())
    content = {
        "format_version": _FORMAT_VERSION,
        "space": architecture.space,
        "architecture_id": decisions.architecture_id(architecture.genes),
        **{name: getattr(settings, name) for name in deciding_settings(architecture.space)},
        "choices": decisions.choices(architecture.genes),
    }
    write_json(folder / "architecture.json", content)
    write_text(folder / "architecture.txt", architecture.text())


def read_architecture(name: str, window: int | None = None, space: str | None = None) -> Architecture:
    """`name` is a built-in architecture, a run folder, a file, `arcs.sh:VARIABLE`, or a notation on one line.

    `space` says what a name or a notation is meant for where that is unclear. One of another space is refused.
    """
    if space and space not in _SPACES and not is_own(space):
        raise UserError(f"There is no space {space!r}. Choose from {', '.join(_SPACES)}.")
    origin = name
    try:
        if found := named(name, space):
            if len(found) > 1:
                raise UserError(f"{name!r} has several meanings. Give one of {', '.join(each.name for each in found)}.")
            architecture = _from_text(found[0].notation, None, window, found[0].space)
        elif located := _locate(name):
            origin = str(located[0])
            architecture = _from_text(_contents(located[0]), located[1], window, space)
        elif _looks_like_notation(name):
            origin = repr(name[:80])
            architecture = _from_text(name, None, window, space)
        else:
            names = ", ".join(each.name for each in BUILT_IN if space in (None, each.space))
            ways = f"{f'one of {names}, ' if names else ''}a run folder, a file or a notation"
            raise UserError(f"There is no architecture {name[:200]!r}. Give {ways}.")
    except UnicodeDecodeError as error:
        raise UserError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, OSError) as error:
        raise UserError(f"Cannot read an architecture from {origin}. {error}") from error
    if space and architecture.space != space:
        raise UserError(
            f"{origin} belongs to the {architecture.space} space, not {space}. Leave out or change --space."
        )
    if window and architecture.space != "text":
        raise UserError(f"--window is for text, and {origin} belongs to the {architecture.space} space. Leave it out.")
    return architecture


def from_genes(space: str, genes: Genes, settings: NetworkSettings) -> Architecture:
    if is_own(space):
        return OwnArchitecture.from_genes(space, genes)
    if space == "text":
        return Pyramid.from_genes(genes, settings.window)
    return ImageArchitecture.from_genes(space, genes)


def from_notation(space: str, text: str) -> Architecture:
    if is_own(space):
        return OwnArchitecture.read(space, text)
    return read_pyramid(text) if space == "text" else ImageArchitecture.read(space, text)


def is_published(name: str) -> bool:
    return bool(named(name))


def is_a_path(name: str, base: Path) -> bool:
    """Whether it is meant for a file or a folder, there or not, when it is given in `base`."""
    return not is_published(name) and (exists(base / name) or not _looks_like_notation(name))


def listed_architectures(names: str) -> list[str]:
    """Commas set architectures apart, unless they belong to a file's name or to one notation."""
    if exists(names):
        return [names]
    pieces, parts = names.split(","), []
    while pieces:
        counts = range(min(len(pieces), _MOST_PIECES_OF_A_PATH), 1, -1)
        count = next((count for count in counts if exists(",".join(pieces[:count]).strip())), 1)
        parts.append(",".join(pieces[:count]).strip())
        del pieces[:count]
    one_notation = _looks_like_notation(names) and not any(is_published(part) or exists(part) for part in parts)
    return [names] if one_notation else parts


def published_name(name: str, space: str | None = None) -> str:
    """Its usual spelling."""
    found = named(name, space)
    return found[0].name if len(found) == 1 else name.lower()


def references(space: str, settings: NetworkSettings) -> dict[str, Architecture]:
    """The built-in image architectures that a search with these settings could find, the best all-rounder first."""
    return {
        each.name: from_notation(space, macro.plain(settings.layers) if space == "macro" else each.notation)
        for each in BUILT_IN
        if each.space == space != "text"
    }


def _looks_like_notation(name: str) -> bool:
    return bool(apparent_space(name) or re.fullmatch(r"\{.*|[-\d\s,;\[\]]+", name, re.DOTALL))


def _locate(name: str) -> tuple[Path, str | None] | None:
    if is_folder(name):
        if not (stored := expanded(name) / "architecture.json").exists():
            raise UserError(
                f"{stored.parent} has no architecture.json. A search writes one once it has scored a round."
            )
        return stored, None
    if exists(name):
        return expanded(name), None
    file, _, variable = name.rpartition(":")
    return (expanded(file), variable) if is_file(file) else None


def _contents(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", read_at_most(path, MOST_ARCHITECTURE_BYTES).decode("utf-8-sig"))


def _from_text(text: str, variable: str | None, window: int | None, expected: str | None) -> Architecture:
    if expected and is_own(expected) and '"format_version"' not in text:
        return from_notation(expected, text)
    if text.lstrip().startswith("{"):
        if window or variable:
            raise ArchitectureError("JSON names each input itself, so it takes no --window and no :VARIABLE.")
        return _from_json(parse_json(text), expected)
    space = noted_space(text) or expected or apparent_space(text) or "text"
    if space not in _SPACES:
        raise ArchitectureError(f"It names the space {space!r}, but the spaces are {', '.join(_SPACES)}.")
    if space == "text":
        return read_pyramid(text, variable, window)
    if variable:
        raise ArchitectureError("Only text architectures are picked with :VARIABLE.")
    return from_notation(space, text)


def _from_json(content: dict[str, Any], expected: str | None) -> Architecture:
    if "matrix" in content:
        genes = nasbench.read_matrix(content["matrix"], content.get("ops"))
        return ImageArchitecture.from_genes("nasbench", np.array(genes))
    space, choices = str(content.get("space")), content.get("choices")
    if content.get("format_version") != _FORMAT_VERSION or not (space in _SPACES or is_own(space)):
        raise ArchitectureError(
            f'This release reads JSON with "format_version": {_FORMAT_VERSION} and a "space" among '
            f'{", ".join(_SPACES)}, or with the "matrix" and "ops" of a Nasbench cell.'
        )
    sizes: dict[str, Any] = {name: content.get(name) for name in deciding_settings(space)}
    if any(type(size) is not int or size < 1 for size in sizes.values()) or sizes.get("layers", 1) > MOST_LAYERS:
        needed = " and ".join(f'"{name}"' for name in sizes)
        raise ArchitectureError(f"It needs {needed}, of 1 or more, and the limit is {MOST_LAYERS} layers.")
    if not isinstance(choices, dict):
        raise ArchitectureError('It has no "choices".')
    if is_own(space):
        if not (expected and is_own(expected)):
            raise function_needed("The architecture", space)
        return OwnArchitecture.from_choices(expected, choices)
    settings = NetworkSettings(**sizes)
    return from_genes(space, _decisions(space, settings).genes(choices), settings)


def _decisions(space: str, settings: NetworkSettings) -> DecisionSpace:
    # Imported here so that reading a notation, or failing to, does not wait for TensorFlow.
    load_keras_quietly()
    from archscout.spaces.images import image_space
    from archscout.spaces.text import text_decisions

    return (
        text_decisions(settings.layers, settings.window) if space == "text" else image_space(space, settings).decisions
    )

"""Text architectures by name or in files: the published ones, pyramids, and JSON."""

import json
from pathlib import Path
from typing import Any

from archscout.errors import UserError
from archscout.files import write_json, write_text
from archscout.spaces.architecture import Architecture
from archscout.spaces.pyramid import Pyramid, read_pyramid, same_name
from archscout.spaces.settings import MOST_LAYERS, NetworkSettings
from general_controller.decisions import ArchitectureError, DecisionSpace, Genes

_FORMAT_VERSION = 1
_LARGEST_FILE = 10_000_000
_PUBLISHED = sorted(Path(__file__).with_name("published").glob("*.txt"), key=lambda path: path.stem)


def write_architecture(folder: Path, pyramid: Pyramid, decisions: DecisionSpace) -> None:
    content = {
        "format_version": _FORMAT_VERSION,
        "space": "text",
        "architecture_id": decisions.architecture_id(pyramid.genes),
        "layers": len(pyramid.rows),
        "window": pyramid.window,
        "choices": decisions.choices(pyramid.genes),
    }
    write_json(folder / "architecture.json", content)
    write_text(folder / "architecture.txt", pyramid.text())


def read_architecture(name: str, window: int | None = None) -> Pyramid:
    """`name` is a published architecture, a run folder, a file, or `arcs.sh:VARIABLE`."""
    path, variable = _locate(name)
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ArchitectureError(f"It is larger than the limit of {_LARGEST_FILE // 10**6} MB.")
        text = path.read_text("utf-8-sig")
        if not text.lstrip().startswith("{"):
            return read_pyramid(text, variable, window)
        if window or variable:
            raise ArchitectureError("JSON names each input itself, so it takes no --window and no :VARIABLE.")
        return _from_json(json.loads(text))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, OSError, RecursionError) as error:
        raise UserError(f"Cannot read an architecture from {path}. {error}") from error


def from_genes(space: str, genes: Genes, settings: NetworkSettings) -> Architecture:
    return Pyramid.from_genes(genes, settings.window)


def from_notation(space: str, text: str) -> Architecture:
    return read_pyramid(text)


def is_published(name: str) -> bool:
    return any(same_name(path.stem, name) for path in _PUBLISHED)


def _locate(name: str) -> tuple[Path, str | None]:
    for path in _PUBLISHED:
        if same_name(path.stem, name):
            return path, None
    path = Path(name).expanduser()
    if path.is_dir():
        if not (path / "architecture.json").exists():
            raise UserError(f"{path} has no architecture.json. A search writes one once it has scored a round.")
        return path / "architecture.json", None
    if path.exists():
        return path, None
    file, _, variable = str(path).rpartition(":")
    if Path(file).is_file():
        return Path(file), variable
    names = ", ".join(path.stem for path in _PUBLISHED)
    raise UserError(f"There is no architecture {name!r}. Give one of {names}, a run folder, or a pyramid or JSON file.")


def _from_json(content: dict[str, Any]) -> Pyramid:
    # Imported here so that reading a pyramid, or failing to, does not wait for TensorFlow.
    from archscout.spaces.text import text_decisions

    if content.get("format_version") != _FORMAT_VERSION or content.get("space") != "text":
        raise ArchitectureError(
            f'This release reads JSON with "format_version": {_FORMAT_VERSION} and "space": "text".'
        )
    layers, window, choices = (content.get(key) for key in ("layers", "window", "choices"))
    if not (type(layers) is type(window) is int and 1 <= layers <= MOST_LAYERS and window >= 1):
        raise ArchitectureError(f'It needs "layers", from 1 to {MOST_LAYERS}, and a "window" of 1 or more.')
    if not isinstance(choices, dict):
        raise ArchitectureError('It has no "choices".')
    return Pyramid.from_genes(text_decisions(layers, window).genes(choices), window)

"""Folders with one text in each file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from archscout.data.readers.decoding import open_text
from archscout.data.readers.table import MAX_CELL_CHARACTERS, Row, Table
from archscout.errors import UserError

# Archives of mail and news name their files with no suffix, or end them in a number or a hash.
_TEXT_SUFFIX = re.compile(r"|\.(txt|text|md|rst|eml|html?|\d+|[0-9a-f]{8,})", re.IGNORECASE)
_HIDDEN = re.compile(r"\..*|~\$.*|.*~|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_SPLIT_NAMES = {"train", "training", "test", "testing", "valid", "validation", "val", "dev"}


def class_files(folder: Path) -> list[Path]:
    return _sort_out(folder, in_classes=True)[0]


def read_classes(folder: Path, encoding: str | None) -> Table:
    files, notes = _sort_out(folder, in_classes=True)
    labels = [file.relative_to(folder).parts[0] for file in files]
    if not files:
        raise UserError(
            f"{folder} has no class folders with text files in them. Lay it out as {folder.name}/CLASS/example.txt, "
            "or give the path of one data file."
        )
    if len(classes := set(labels)) > 1 and {name.lower() for name in classes} <= _SPLIT_NAMES:
        raise UserError(
            f"{folder} holds splits ({', '.join(sorted(classes))}), not classes. "
            "Give the training folder as the data, and the others with --valid and --test."
        )
    unused = sorted(path.name for path in folder.iterdir() if path.is_dir() and not _HIDDEN.fullmatch(path.name))
    if unused := [name for name in unused if name not in classes]:
        notes.append(f"Skipped folders with no text files: {', '.join(unused)}.")

    def rows() -> Iterator[Row]:
        return ([label, _text_of(file, encoding)] for label, file in zip(labels, files, strict=True))

    return Table(folder, ["label", "text"], rows, notes)


def read_files(folder: Path, encoding: str | None) -> Table:
    files, notes = _sort_out(folder, in_classes=False)
    if not files:
        raise UserError(f"{folder} holds no text files (such as .txt). Give a folder that does, or one data file.")

    def rows() -> Iterator[Row]:
        return ([file.relative_to(folder).as_posix(), _text_of(file, encoding)] for file in files)

    return Table(folder, ["file", "text"], rows, notes)


def _sort_out(folder: Path, *, in_classes: bool) -> tuple[list[Path], list[str]]:
    """The text files, and a note on the others."""
    texts: list[Path] = []
    strays: list[Path] = []
    for file in sorted(_visible_files(folder, set())):
        is_text = _TEXT_SUFFIX.fullmatch(file.suffix) and file.is_file() and not (in_classes and file.parent == folder)
        (texts if is_text else strays).append(file)
    if not strays:
        return texts, []
    kind = "text files in a class folder" if in_classes else "text files"
    return texts, [f"Files skipped as not {kind}: {len(strays):,}, such as {strays[0].relative_to(folder)}."]


def _visible_files(folder: Path, above: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not _HIDDEN.fullmatch(entry.name)]
    except OSError as error:
        raise UserError(f"Cannot read {folder}: {error.strerror}.") from error
    for entry in entries:
        if entry.is_dir():
            yield from _visible_files(Path(entry), above | {real})
        else:
            yield Path(entry)


def _text_of(path: Path, encoding: str | None) -> str:
    with open_text(path, encoding) as file:
        return file.read(MAX_CELL_CHARACTERS + 2).removesuffix("\n")

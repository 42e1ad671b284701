"""Folders with one text or one image in each file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from archscout.data.limits import MOST_NESTING, MOST_TEXT_CHARACTERS
from archscout.data.readers.decoding import open_text
from archscout.data.readers.table import Row, Table
from archscout.errors import UserError

Kind = Literal["text", "images"]

# These count as images, so that they are named as unreadable instead of being skipped as strays.
UNSUPPORTED_IMAGE_SUFFIX = re.compile(r"\.(hei[cf]|hif|jxl|dng|cr[23]|nef|arw|orf|rw2|raf|dcm)", re.IGNORECASE)

_IMAGE_SUFFIX = r"\.(jpe?g|jpe|jfif|png|gif|bmp|tiff?|webp|avif|p[bgpn]m|jp2|tga)"
_SUFFIX_OF_KIND = {
    # Archives of mail and news name their files with no suffix, or end them in a number or a hash.
    "text": re.compile(r"|\.(txt|text|md|rst|eml|html?|\d+|[0-9a-f]{8,})", re.IGNORECASE),
    "images": re.compile(f"{_IMAGE_SUFFIX}|{UNSUPPORTED_IMAGE_SUFFIX.pattern}", re.IGNORECASE),
}
_FILES_OF_KIND = {"text": ("text files", ".txt"), "images": ("image files", ".jpg")}
_CLEAR_SHARE = 0.9
_HIDDEN = re.compile(r"\..*|~\$.*|.*~|__MACOSX|@eaDir|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_SPLIT_NAMES = {"train", "training", "test", "testing", "valid", "validation", "val", "dev"}


def is_of_kind(file: Path, kind: Kind) -> bool:
    return bool(_SUFFIX_OF_KIND[kind].fullmatch(file.suffix))


def folder_kind(folder: Path, chosen: Kind | None = None) -> Kind | None:
    """By the files in its class folders, if it has any. `chosen` decides where they are of both kinds."""
    files = list(_visible_files(folder, set()))
    depth = len(folder.parts) + 1
    files = [file for file in files if len(file.parts) > depth] or files
    images, texts = sum(is_of_kind(file, "images") for file in files), sum(is_of_kind(file, "text") for file in files)
    if chosen and images and texts:
        return chosen
    if max(images, texts) < _CLEAR_SHARE * (images + texts):
        raise UserError(
            f"{folder} holds both text files ({texts:,}) and image files ({images:,}). "
            "Choose the texts with --space text, or the images with --space nasbench."
        )
    return "images" if images > texts else "text" if texts else None


def holds(folder: Path, kind: Kind) -> bool:
    return any(is_of_kind(file, kind) for file in _visible_files(folder, set()))


def class_files(folder: Path, kind: Kind) -> list[Path]:
    return _sort_out(folder, kind, in_classes=True)[0]


def classes_in(folder: Path, kind: Kind) -> tuple[list[Path], list[str], list[str]]:
    """The files, their labels, and notes on what was skipped."""
    files, notes = _sort_out(folder, kind, in_classes=True)
    labels = [file.parts[len(folder.parts)] for file in files]
    wanted, suffix = _FILES_OF_KIND[kind]
    if not files:
        raise UserError(
            f"{folder} has no class folders with {wanted} in them. Lay it out as {folder.name}/CLASS/example{suffix}, "
            "or give the path of one data file."
        )
    if len(classes := set(labels)) > 1 and {name.lower() for name in classes} <= _SPLIT_NAMES:
        raise UserError(
            f"{folder} holds splits ({', '.join(sorted(classes))}), not classes. "
            "Give the training folder as the data, and the others with --valid and --test."
        )
    if unused := [entry.name for entry in _entries(folder) if entry.is_dir() and entry.name not in classes]:
        notes.append(f"Skipped folders with no {wanted}: {', '.join(unused)}.")
    return files, labels, notes


def files_in(folder: Path, kind: Kind) -> tuple[list[Path], list[str]]:
    """The files at any depth, and a note on what was skipped."""
    files, notes = _sort_out(folder, kind, in_classes=False)
    if not files:
        wanted, suffix = _FILES_OF_KIND[kind]
        raise UserError(f"{folder} holds no {wanted} (such as {suffix}). Give a folder that does, or one data file.")
    return files, notes


def read_classes(folder: Path, encoding: str | None) -> Table:
    files, labels, notes = classes_in(folder, "text")

    def rows() -> Iterator[Row]:
        return ([label, _text_of(file, encoding)] for label, file in zip(labels, files, strict=True))

    return Table(folder, ["label", "text"], rows, notes)


def read_files(folder: Path, encoding: str | None) -> Table:
    files, notes = files_in(folder, "text")

    def rows() -> Iterator[Row]:
        return ([file.relative_to(folder).as_posix(), _text_of(file, encoding)] for file in files)

    return Table(folder, ["file", "text"], rows, notes)


def _sort_out(folder: Path, kind: Kind, *, in_classes: bool) -> tuple[list[Path], list[str]]:
    """The files of that kind, sorted, and a note on the others."""
    files: list[Path] = []
    strays: list[Path] = []
    for file in _visible_files(folder, set()):
        fits = is_of_kind(file, kind) and file.is_file() and not (in_classes and file.parent == folder)
        (files if fits else strays).append(file)
    if not strays:
        return files, []
    wanted = _FILES_OF_KIND[kind][0] + " in a class folder" * in_classes
    return files, [f"Files skipped as not {wanted}: {len(strays):,}, such as {strays[0].relative_to(folder)}."]


def _visible_files(folder: Path, above: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    if len(above) > MOST_NESTING:
        raise UserError(f"{folder} is nested deeper than the limit of {MOST_NESTING} levels. Move its files up.")
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _visible_files(folder / entry.name, above | {real})
        else:
            yield folder / entry.name


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return sorted((entry for entry in listing if not _HIDDEN.fullmatch(entry.name)), key=lambda e: e.name)
    except OSError as error:
        raise UserError(f"Cannot read {folder}: {error.strerror}.") from error


def _text_of(path: Path, encoding: str | None) -> str:
    with open_text(path, encoding) as file:
        return file.read(MOST_TEXT_CHARACTERS + 2).removesuffix("\n")

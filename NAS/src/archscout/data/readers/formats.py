"""Which reader a path needs."""

import re
from pathlib import Path

from archscout.data.readers.columns import Hints, fold
from archscout.data.readers.decoding import head_of
from archscout.data.readers.delimited import read_delimited
from archscout.data.readers.folders import Kind, class_files, folder_kind, holds, is_of_kind, read_classes, read_files
from archscout.data.readers.lines import is_fasttext, read_fasttext, read_plain
from archscout.data.readers.records import read_json, read_parquet
from archscout.data.readers.sheets import read_workbook
from archscout.data.readers.table import Table
from archscout.errors import UserError

_NOT_TEXT = {".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".pdf", ".doc", ".docx", ".pkl", ".npy"}
_NOT_TEXT |= {".numbers", ".feather", ".arrow", ".db", ".sqlite"}


def kind_of(path: Path, chosen: Kind | None = None) -> Kind | None:
    """By names alone. None for a folder that holds neither."""
    _check_exists(path)
    if path.is_dir():
        return folder_kind(path, chosen)
    return "images" if path.suffix.lower() == ".npz" or is_of_kind(path, "images") else "text"


def check_kind(path: Path, kind: Kind) -> None:
    """A folder that holds some files of that kind will do."""
    if not (path.is_dir() and holds(path, kind)) and kind_of(path) not in (kind, None):
        raise other_kind_error(path, kind)


def other_kind_error(data: object, kind: Kind) -> UserError:
    if kind == "images":
        return UserError(f"{data} does not hold images, which are needed here. Give image files or an .npz file.")
    return UserError(f"{data} holds images, but text is needed here. Give a table, or a folder of text files.")


def files_of(path: Path, kind: Kind = "text") -> list[Path]:
    """The files that hold the labelled examples, sorted."""
    _check_exists(path)
    return class_files(path, kind) if path.is_dir() else [path]


def open_table(path: Path, hints: Hints) -> Table:
    check_kind(path, "text")
    encoding = hints.named.encoding
    if path.is_dir():
        return read_classes(path, encoding) if hints.labelled else read_files(path, encoding)

    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _NOT_TEXT:
        raise UserError(
            f"{path} is a {suffix} file, which cannot be read. "
            "Unpack it, or save it as CSV, TSV, JSON Lines, xlsx or Parquet."
        )
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return read_workbook(path, hints)
    if suffix in (".parquet", ".pq"):
        return read_parquet(path)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return read_json(path, encoding)
    if suffix == ".csv":
        return read_delimited(path, hints, ",")
    if suffix in (".tsv", ".tab"):
        return read_delimited(path, hints, "\t")

    head = head_of(path, encoding)
    if is_fasttext(head):
        return read_fasttext(path, encoding, keep_blank=not hints.labelled)
    is_tabbed = len(head) > 1 and all("\t" in line.strip() for line in head)
    has_header = len(hints.names().intersection(map(fold, re.split("[,;|]", "".join(head[:1]))))) > 1
    if hints.labelled or hints.named.text or is_tabbed or has_header:
        return read_delimited(path, hints, "\t")
    return read_plain(path, encoding)


def _check_exists(path: Path) -> None:
    if not path.exists():
        raise UserError(f"There is no file or folder {path}.")
    if not (path.is_file() or path.is_dir()):
        raise UserError(f"{path} is a pipe or a device, and cannot be read twice. Save it to a file first.")

"""Which reader a path needs."""

import re
from pathlib import Path

from archscout.data.readers.columns import Hints, fold
from archscout.data.readers.decoding import head_of
from archscout.data.readers.delimited import read_delimited
from archscout.data.readers.folders import class_files, read_classes, read_files
from archscout.data.readers.lines import is_fasttext, read_fasttext, read_plain
from archscout.data.readers.records import read_json, read_parquet
from archscout.data.readers.sheets import read_workbook
from archscout.data.readers.table import Table
from archscout.errors import UserError

_NOT_TEXT = {".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".pdf", ".doc", ".docx", ".pkl", ".npy", ".npz"}
_NOT_TEXT |= {".numbers", ".feather", ".arrow", ".db", ".sqlite", ".png", ".jpg", ".jpeg"}


def files_of(path: Path) -> list[Path]:
    """The files that `read_labelled` reads, sorted."""
    _check_exists(path)
    return class_files(path) if path.is_dir() else [path]


def open_table(path: Path, hints: Hints) -> Table:
    _check_exists(path)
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

"""Evaluators that look an architecture up in a published benchmark. docs/compare.md describes the files."""

import re
from contextlib import closing
from os import PathLike
from pathlib import Path

from archscout.data.cache import data_folder
from archscout.data.limits import MOST_TABLE_BYTES
from archscout.data.paths import expanded, is_file, is_folder
from archscout.data.textfile import TextFile
from archscout.errors import UserError, listed
from archscout.evaluators.tables.macro import read_macro
from archscout.evaluators.tables.nasbench101 import read_nasbench101
from archscout.evaluators.tables.nasbench201 import read_nasbench201
from archscout.evaluators.tables.table import SIGHTS, Table, Task
from archscout.evaluators.tables.tfrecord import is_record_file

__all__ = ["NAMED_TABLES", "SIGHTS", "Table", "load_table"]

# Where each lies in the data folder. It may have .gz added.
NAMED_TABLES = {
    "nas-bench-101": "nas_bench_101/nasbench_only108.tfrecord",
    "nas-bench-201": "nas_bench_201/accuracies.csv",
    "nas-bench-macro": "nas_bench_macro/nas-bench-macro_cifar10.json",
    "channel-bench-resnet": "channel_bench_macro/Results_ResNet.json",
    "channel-bench-mobilenet": "channel_bench_macro/Results_MobileNet.json",
}
_TABLE_FILE = re.compile(r"[^.].*\.(tfrecord|(csv|json)(\.gz)?)", re.IGNORECASE)
_PICKLES = {".pth", ".pt", ".pkl", ".pickle", ".pbz2"}


def load_table(table: str | PathLike[str], dataset: str | None = None, epochs: int | None = None) -> Table:
    """From a file, its folder, or a name. The defaults are CIFAR-10 and the longest schedule."""
    path = _locate(table)
    task = Task(dataset and dataset.lower().replace("-", "_").replace("cifar_", "cifar"), epochs)
    try:
        return _read(path, task)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, OverflowError, RecursionError) as error:
        raise UserError(
            f"{path} is not a usable benchmark table: {error}. "
            "Give a whole copy of NAS-Bench-101, NAS-Bench-201, NAS-Bench-Macro or Channel-Bench."
        ) from error


def _read(path: Path, task: Task) -> Table:
    if is_record_file(path):
        return read_nasbench101(path, task)
    if path.suffix.lower() == ".tfrecord":
        raise ValueError("it does not begin with a record")
    if path.suffix.lower() in _PICKLES:
        raise UserError(f"{path} is a pickle, and loading one runs code. Write it as a CSV file: see docs/compare.md.")
    if path.stat().st_size > MOST_TABLE_BYTES:
        raise ValueError(f"it is over the {MOST_TABLE_BYTES // 10**6} MB that a JSON or CSV table may have")
    with closing(TextFile(path).numbered_lines()) as lines:
        _, first = next(lines, (0, ""))
    if not first:
        raise ValueError("it is empty")
    if first.lstrip().startswith("{"):
        return read_macro(path, task)
    if ".json" in path.suffixes[-2:]:
        raise ValueError("it does not begin with the { of a JSON object")
    return read_nasbench201(path, task)


def _locate(table: str | PathLike[str]) -> Path:
    path = expanded(table)
    if is_file(table):
        return path
    if is_folder(table):
        files = sorted(file.name for file in path.iterdir() if _TABLE_FILE.fullmatch(file.name))
        # The other files of NAS-Bench-101 list cells, without accuracies.
        files = [name for name in files if name.endswith(".tfrecord")] or files
        if len(files) != 1:
            held = f"several tables: {listed(files)}" if files else "no .json, .csv or .tfrecord file"
            raise UserError(f"{path} holds {held}. Name the file to use.")
        return path / files[0]
    place = next((place for name, place in NAMED_TABLES.items() if _plain(name) == _plain(str(table))), None)
    if place is None:
        raise UserError(f"There is no table {str(table)!r}. Give a file, or one of {', '.join(NAMED_TABLES)}.")
    folder = data_folder()
    for copy in (folder / place, folder / f"{place}.gz") if folder else ():
        if copy.is_file():
            return copy
    cause = f"{folder} lacks it" if folder else "that is not set"
    raise UserError(
        f"{table} is looked for at $ARCHSCOUT_DATA/{place}, but {cause}. "
        "Put the file there, or give its path. docs/compare.md says where it is published."
    )


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name.lower())

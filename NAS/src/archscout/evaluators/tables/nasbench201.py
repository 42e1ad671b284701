"""NAS-Bench-201 as a CSV file: a column of cells, and one of accuracies for each data set, split and schedule."""

import re
from pathlib import Path

import numpy as np

from archscout.data.readers.columns import Columns, Hints
from archscout.data.readers.delimited import read_delimited
from archscout.evaluators.tables.table import Benchmark, Runs, Table, Task, choose
from general_controller.decisions import Choices, Decision

_OPERATIONS = ("none", "skip_connect", "nor_conv_1x1", "nor_conv_3x3", "avg_pool_3x3")
_EDGES = [(source, target) for target in range(1, 4) for source in range(target)]
_NOTATION = "|{}~0|+|{}~0|{}~1|+|{}~0|{}~1|{}~2|"
_CELL = re.compile(re.escape(_NOTATION).replace(r"\{\}", f"(?:{'|'.join(_OPERATIONS)})"))
_COLUMN = re.compile(r"(?P<dataset>\w+)_(?P<split>test|valid)_(?P<epochs>[0-9]+)ep")


def read_nasbench201(path: Path, task: Task) -> Table:
    sheet = read_delimited(path, Hints(Columns(text=("cell",)), Columns()), ",")
    names = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in sheet.names]
    columns = {
        (match["dataset"], int(match["epochs"]), match["split"]): match[0]
        for match in map(_COLUMN.fullmatch, names)
        if match
    }
    tested = [(dataset, epochs) for dataset, epochs, split in columns if split == "test"]
    if "cell" not in names or not tested:
        raise ValueError("it needs a column named cell, and one named like cifar10_test_200ep")
    if repeated := [name for name in ["cell", *columns.values()] if names.count(name) > 1]:
        raise ValueError(f"two columns are named {repeated[0]}")

    datasets = list(dict.fromkeys(dataset for dataset, _ in tested))
    usual = "cifar10" if "cifar10" in datasets else datasets[0]
    dataset = choose(path.name, "--dataset", task.dataset, datasets, usual)
    schedules = [epochs for trained_on, epochs in tested if trained_on == dataset]
    epochs = choose(f"{path.name}, on {dataset},", "--epochs", task.epochs, schedules, max(schedules))

    rows = list(sheet.rows())
    cells = [row[names.index("cell")].strip() for row in rows]
    if not cells:
        raise ValueError("it has no rows")
    if wrong := [cell for cell in cells if not _CELL.fullmatch(cell)]:
        raise ValueError(f"{wrong[0][:120]!r} is not a cell like {_NOTATION.format(*_OPERATIONS, 'none')}")

    def accuracies(split: str) -> Runs:
        name = columns[dataset, epochs, split]
        column = names.index(name)
        return np.array([[_percent(row[column], name, cell)] for cell, row in zip(cells, rows, strict=True)])

    validation = accuracies("valid") if (dataset, epochs, "valid") in columns else None
    benchmark = Benchmark("NAS-Bench-201", len(_OPERATIONS) ** len(_EDGES), _decisions, _key)
    return Table.of(benchmark, f"{dataset}, {epochs} epochs", cells, accuracies("test"), validation)


def _decisions() -> list[Decision]:
    return [Decision(f"edge_{source}_{target}", "layer", _OPERATIONS) for source, target in _EDGES]


def _key(choices: Choices) -> str:
    return _NOTATION.format(*choices.values())


def _percent(text: str, column: str, cell: str) -> float:
    try:
        # No percentage has thousands, so a comma is a decimal one.
        return float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        raise ValueError(f"{column} of {cell} is {text[:40]!r}, not a number") from None

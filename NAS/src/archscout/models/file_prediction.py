"""Predicting for a file, a folder or standard input, streamed and in order."""

import csv
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archscout.console import console
from archscout.data.readers import Columns, Unlabelled, files_of
from archscout.errors import UserError
from archscout.files import replacing
from archscout.models.classifier import Classifier
from archscout.models.intake import chunks_of

_PROBABILITIES_AT_A_TIME = 1_000_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


class Answer(NamedTuple):
    """Not a `Prediction`: with many classes, naming every probability takes longer than the model does."""

    label: str
    probability: float
    probabilities: NDArray[np.float32]  # in the order of the model's labels
    names: dict[str, str]  # says which image it is, by its file or index; empty for a text


def predict_file(classifier: Classifier, source: Path | None, columns: Columns) -> Iterator[list[Answer]]:
    """The answers, a chunk at a time. A `source` of None is standard input."""
    return (answers for answers, _ in _answered(classifier, _open(classifier, source, columns)))


def predict_to_csv(
    classifier: Classifier,
    source: Path | None,
    columns: Columns,
    out: Path,
    on_chunk: Callable[[list[Answer]], object] | None = None,
) -> int:
    """Write the input's own columns with each row's label and its probability. Gives the number of rows."""
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"--out takes the name of a CSV file, such as predictions.csv, but got {out}.")
    table = _open(classifier, source, columns)
    if _is_input(out, source):
        raise UserError(f"--out would overwrite the input {out}. Choose another name.")
    written = 0
    with replacing(out) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_plain_cell, [*table.header, *_added_columns(table.header)]))
        for answers, rows in _answered(classifier, table):
            for cells, answer in zip(rows, answers, strict=True):
                writer.writerow([*map(_as_plain_cell, [*cells, answer.label]), f"{answer.probability:.6f}"])
            written += len(rows)
            if on_chunk:
                on_chunk(answers)
    return written


def _open(classifier: Classifier, source: Path | None, columns: Columns) -> Unlabelled:
    table = classifier.intake.unlabelled(source, columns)
    for note in table.notes:
        console.print(note)
    return table


def _answered(classifier: Classifier, table: Unlabelled) -> Iterator[tuple[list[Answer], Sequence[Sequence[str]]]]:
    """Each chunk's answers, and the input's own cells."""
    shown = table.header if classifier.intake.names_answers else []
    size = max(1, _PROBABILITIES_AT_A_TIME // len(classifier.labels))
    for all_items, all_rows in table.chunks():
        for items, rows in zip(chunks_of(all_items, size), chunks_of(all_rows, size), strict=True):
            probabilities = classifier.outputs(items)[0]
            labels = map(classifier.labels.__getitem__, probabilities.argmax(1).tolist())
            names = (dict(zip(shown, cells, strict=False)) if shown else {} for cells in rows)
            yield list(map(Answer, labels, probabilities.max(1).tolist(), probabilities, names)), rows


def _is_input(out: Path, source: Path | None) -> bool:
    if not out.exists():
        return False
    if source is None:
        return os.path.samestat(out.stat(), os.fstat(sys.stdin.fileno()))
    return any(map(out.samefile, files_of(source)))


def _added_columns(header: Sequence[str]) -> list[str]:
    """Names that the input does not have, even if it is an earlier output."""
    suffixes = ("" if number == 1 else f"_{number}" for number in count(1))
    candidates = ([f"predicted_label{suffix}", f"probability{suffix}"] for suffix in suffixes)
    return next(names for names in candidates if set(names).isdisjoint(header))


def _as_plain_cell(cell: str) -> str:
    """An apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(cell) else cell

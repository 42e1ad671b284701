"""Predicting for a file, a folder or standard input, streamed and in order."""

import csv
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path

from archscout.console import console
from archscout.data.readers import Columns, Unlabelled, files_of, read_unlabelled
from archscout.errors import UserError
from archscout.files import replacing
from archscout.models.classifier import Classifier, Prediction

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def predict_file(classifier: Classifier, source: Path | None, columns: Columns) -> Iterator[list[Prediction]]:
    """The predictions, a chunk at a time. A `source` of None is standard input."""
    for texts, _ in _open(classifier, source, columns).chunks():
        yield classifier.predict(texts)


def predict_to_csv(
    classifier: Classifier,
    source: Path | None,
    columns: Columns,
    out: Path,
    on_chunk: Callable[[list[Prediction]], object] | None = None,
) -> int:
    """Write the input's own columns with each row's label and its probability. Gives the number of rows."""
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"--out takes the name of a CSV file, such as predictions.csv, but got {out}.")
    table = _open(classifier, source, columns)
    if _is_input(out, source):
        raise UserError(f"--out would overwrite the input {out}. Choose another name.")
    written = 0
    with replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_plain_cell, [*table.header, *_added_columns(table.header)]))
        for texts, rows in table.chunks():
            predictions = classifier.predict(texts)
            for cells, prediction in zip(rows, predictions, strict=True):
                label = prediction["label"]
                writer.writerow([*map(_as_plain_cell, [*cells, label]), f"{prediction['probabilities'][label]:.6f}"])
            written += len(rows)
            if on_chunk:
                on_chunk(predictions)
    return written


def _open(classifier: Classifier, source: Path | None, columns: Columns) -> Unlabelled:
    table = read_unlabelled(source, columns, like=classifier.description.columns)
    for note in table.notes:
        console.print(note)
    return table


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

"""A user's labelled files, turned into classes and splits."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from archscout.data.limits import MOST_CLASSES
from archscout.data.readers import Chunk, Columns
from archscout.data.readers.folders import Kind
from archscout.data.splits import NO_GROUP, Hashes, Rows, hash_groups, split_rows
from archscout.data.store import Layout, Writer
from archscout.errors import UserError, listed

# With more classes for each row than this, the column holds ids or measurements. A handful of rows shows nothing.
_MOST_CLASSES_PER_ROW = 0.8
_ROWS_TO_JUDGE_BY = 10


class Reader(Protocol):
    @property
    def columns(self) -> Columns: ...

    @property
    def notes(self) -> list[str]:
        """Complete once `chunks` has ended."""

    def chunks(self) -> Iterator[Chunk]: ...


# From a split, the training file's columns and the labels met so far.
Open = Callable[[str, Columns | None, list[str]], Reader]


@dataclass(frozen=True)
class _Words:
    row: str
    item: str
    if_labels_are_wrong: str

    def rows(self, count: int) -> str:
        return f"{count:,} {self.row}{'s' * (count != 1)}"


_WORDS_OF_KIND = {
    "text": _Words("row", "text", "If the labels are in another column, name it with --label."),
    "images": _Words("image", "picture", "In a folder, the classes are the folders directly inside it."),
}


def fill(paths: dict[str, Path], kind: Kind, open_split: Open, writer: Writer, *, hold_out_test: bool) -> Layout:
    """`paths` names the file of "train", and of "validation" and "test" if the user gave them."""
    words = _WORDS_OF_KIND[kind]
    table = _Table(writer, open_split, words)
    resolved = table.add_file("train", paths["train"], like=None)
    _check_classes(paths["train"], list(table.id_of_label), len(writer), words)
    for split, path in paths.items():
        if split != "train":
            table.add_file(split, path, like=resolved)
    writer.check()
    _check_letter_case(list(table.id_of_label))
    labels, items, groups = np.concatenate(table.labels), np.concatenate(table.items), np.concatenate(table.groups)
    rows, notes = table.rows_of_split, table.notes

    for split, held_out in (("validation", "test"), ("train", "test"), ("train", "validation")):
        if split in paths and held_out in paths:
            rows[split] = _apart_from(
                rows[split], rows[held_out], items, groups, paths[split], paths[held_out], words, notes
            )

    # Classes come from the training rows alone. Other labels follow them, for the test to count as mistakes.
    names = list(table.id_of_label)
    trained = {names[label] for label in np.unique(labels[rows["train"]])}
    label_names = sorted(trained, key=_natural_order)
    if len(label_names) < 2:
        raise UserError(
            f"Only the class {listed(label_names)} is left in {paths['train']} without the {words.row}s that the "
            "held-out files repeat. Give files that do not overlap."
        )
    all_names = label_names + sorted(set(names) - trained, key=_natural_order)
    final_id = {name: label for label, name in enumerate(all_names)}
    labels = np.array([final_id[name] for name in names], np.int32)[labels]
    for split, path in paths.items():
        rows[split] = _with_known_labels(split, path, rows[split], labels, all_names, len(label_names), words, notes)

    rows |= split_rows(rows["train"], labels, items, groups, validation="validation" not in paths, test=hold_out_test)
    if not len(rows["validation"]):
        raise UserError(
            f"{paths['train']} has too few examples to set any aside for validation. Each class keeps one for "
            "training, and duplicates or the rows of a group count as one. Add examples, or give more with --valid."
        )
    if hold_out_test and not len(rows["test"]):
        del rows["test"]
        notes.append("There are too few examples to set any aside for a test, so there will be no test score.")
    notes += _absent_class_notes(rows, labels, label_names, paths)
    return Layout(labels, rows, tuple(label_names), resolved, notes)


class _Table:
    """The rows of all the files, as arrays. The items themselves go straight to the store."""

    def __init__(self, writer: Writer, open_split: Open, words: _Words) -> None:
        self._writer, self._open_split, self._words = writer, open_split, words
        self.id_of_label: dict[str, int] = {}
        self.labels: list[NDArray[np.int32]] = []
        self.items: list[Hashes] = []
        self.groups: list[Hashes] = []
        self.rows_of_split: dict[str, Rows] = {}
        self.notes: list[str] = []

    def add_file(self, split: str, path: Path, like: Columns | None) -> Columns:
        """Returns the columns as they were resolved."""
        ids, first = self.id_of_label, len(self._writer)
        labelled = self._open_split(split, like, list(ids))
        for items, labels, groups in labelled.chunks():
            self.labels.append(np.array([ids.setdefault(label, len(ids)) for label in labels], np.int32))
            if len(ids) > MOST_CLASSES:
                raise UserError(
                    f"With {path} there are more than {MOST_CLASSES:,} classes, which is the limit: "
                    f"{listed(list(ids))}. {self._words.if_labels_are_wrong} Otherwise merge or leave out the rarest."
                )
            self.items.append(self._writer.add(items))
            self.groups.append(hash_groups(groups) if groups else np.full(len(items), NO_GROUP, np.uint64))
        if len(self._writer) == first:
            raise UserError(f"{path} has no labelled examples. Each needs a text and a label.")
        self.rows_of_split[split] = np.arange(first, len(self._writer))
        self.notes += labelled.notes
        return labelled.columns


def _check_classes(path: Path, names: list[str], rows: int, words: _Words) -> None:
    if len(names) < 2:
        raise UserError(
            f"Every example in {path} has the label {listed(names)}, and a classifier needs at least two classes. "
            + words.if_labels_are_wrong
        )
    if rows >= _ROWS_TO_JUDGE_BY and len(names) > _MOST_CLASSES_PER_ROW * rows:
        raise UserError(
            f"Nearly every {words.row} of {path} is a class of its own: {len(names):,} labels in {words.rows(rows)} "
            f"({listed(names)}). A class needs several examples. {words.if_labels_are_wrong}"
        )


def _check_letter_case(names: list[str]) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings[name.casefold()].append(name)
    if clashing := [name for same in spellings.values() if len(same) > 1 for name in same]:
        raise UserError(
            f"Some labels differ only in letter case: {listed(clashing)}. "
            "Spell them alike if they are one class, or rename them if they are not."
        )


def _apart_from(
    rows: Rows,
    held_out: Rows,
    items: Hashes,
    groups: Hashes,
    path: Path,
    held_out_path: Path,
    words: _Words,
    notes: list[str],
) -> Rows:
    """The rows that share neither an item nor a group with those held out."""
    same_group = np.isin(groups[rows], groups[held_out]) & (groups[rows] != NO_GROUP)
    shared = np.isin(items[rows], items[held_out]) | same_group
    what = f"{words.item} or group" if same_group.any() else words.item
    if shared.all():
        raise UserError(
            f"Every {words.row} of {path} has its {what} in {held_out_path} too. Give files that do not overlap."
        )
    if shared.any():
        left_out = words.rows(int(shared.sum()))
        notes.append(f"Left out {left_out} of {path.name} whose {what} is also in {held_out_path.name}.")
    return rows[~shared]


def _with_known_labels(
    split: str,
    path: Path,
    rows: Rows,
    labels: NDArray[np.int32],
    names: list[str],
    classes: int,
    words: _Words,
    notes: list[str],
) -> Rows:
    """Validation can do nothing with a label that training lacks. The test keeps it, or its score would flatter."""
    unknown = labels[rows] >= classes
    if not unknown.any():
        return rows
    strangers = listed([names[label] for label in np.unique(labels[rows[unknown]])])
    if unknown.all():
        raise UserError(
            f"None of the labels in {path} ({strangers}) is among the training labels ({listed(names[:classes])}). "
            "Spell the labels alike in both files."
        )
    fate = "Counted as mistakes" if split == "test" else "Left out"
    count = words.rows(int(unknown.sum()))
    notes.append(f"{fate}: {count} of {path.name} with a label that training lacks ({strangers}).")
    return rows if split == "test" else rows[~unknown]


def _absent_class_notes(
    rows: dict[str, Rows], labels: NDArray[np.int32], label_names: list[str], paths: dict[str, Path]
) -> list[str]:
    notes = []
    for split in ("validation", "test"):
        if split in rows and len(absent := np.setdiff1d(np.arange(len(label_names)), labels[rows[split]])):
            cause = f"Missing from {paths[split].name}" if split in paths else f"Too rare to have a {split} example"
            notes.append(f"{cause}, so trained on but not scored there: {listed([label_names[i] for i in absent])}.")
    return notes


def _natural_order(label: str) -> tuple[float, str, str]:
    """Numbers come first, by value. In other labels a run of digits counts as a number, so q2 is before q10."""
    value = float(label) if re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+", label) else math.inf
    return value, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), label.casefold()), label

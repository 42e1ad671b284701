"""A user's labelled files, turned into classes and splits."""

import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from archscout.data.readers import Columns, read_labelled
from archscout.data.splits import NO_GROUP, Hashes, Rows, hash_groups, hash_texts, split_rows
from archscout.data.store import Layout, TextWriter
from archscout.errors import UserError, listed

MOST_CLASSES = 10_000

# With more classes for each row than this, the column holds ids or measurements. A handful of rows shows nothing.
_MOST_CLASSES_PER_ROW = 0.8
_ROWS_TO_JUDGE_BY = 10
_NAME_THE_COLUMN = "If the labels are in another column, name it with --label."


def fill(paths: dict[str, Path], columns: Columns, writer: TextWriter, *, hold_out_test: bool) -> Layout:
    """`paths` has the file of "train", and of "validation" and "test" if the user gave them."""
    table = _Table(writer)
    resolved = table.add_file("train", paths["train"], columns, like=None)
    _check_classes(paths["train"], list(table.id_of_label), len(writer))
    for split, path in paths.items():
        if split != "train":
            table.add_file(split, path, columns, like=resolved)
    _check_letter_case(list(table.id_of_label))
    labels, texts, groups = np.concatenate(table.labels), np.concatenate(table.texts), np.concatenate(table.groups)
    rows, notes = table.rows_of_split, table.notes

    for split, held_out in (("validation", "test"), ("train", "test"), ("train", "validation")):
        if split in paths and held_out in paths:
            rows[split] = _apart_from(rows[split], rows[held_out], texts, groups, paths[split], paths[held_out], notes)

    # Classes come from the training rows alone. Other labels follow them, for the test to count as mistakes.
    names = list(table.id_of_label)
    trained = {names[label] for label in np.unique(labels[rows["train"]])}
    label_names = sorted(trained, key=_natural_order)
    if len(label_names) < 2:
        raise UserError(
            f"Only the class {listed(label_names)} is left in {paths['train']} without the rows that the held-out "
            "files repeat. Give files that do not overlap."
        )
    all_names = label_names + sorted(set(names) - trained, key=_natural_order)
    final_id = {name: label for label, name in enumerate(all_names)}
    labels = np.array([final_id[name] for name in names], np.int32)[labels]
    for split, path in paths.items():
        rows[split] = _with_known_labels(split, path, rows[split], labels, all_names, len(label_names), notes)

    rows |= split_rows(rows["train"], labels, texts, groups, validation="validation" not in paths, test=hold_out_test)
    if not len(rows["validation"]):
        raise UserError(
            f"{paths['train']} has too few examples to set any aside for validation. Each class keeps one for "
            "training, and rows with the same text or group count as one. Add examples, or give a file with --valid."
        )
    if hold_out_test and not len(rows["test"]):
        del rows["test"]
        notes.append("There are too few examples to set any aside for a test, so there will be no test score.")
    notes += _absent_class_notes(rows, labels, label_names, paths)
    return Layout(labels, rows, tuple(label_names), resolved, notes)


class _Table:
    """The rows of all the files, as arrays. The texts themselves go straight to the store."""

    def __init__(self, writer: TextWriter) -> None:
        self._writer = writer
        self.id_of_label: dict[str, int] = {}
        self.labels: list[NDArray[np.int32]] = []
        self.texts: list[Hashes] = []
        self.groups: list[Hashes] = []
        self.rows_of_split: dict[str, Rows] = {}
        self.notes: list[str] = []

    def add_file(self, split: str, path: Path, columns: Columns, like: Columns | None) -> Columns:
        """Returns the columns as they were resolved."""
        ids, first = self.id_of_label, len(self._writer)
        labelled = read_labelled(path, columns, like=like, known_labels=list(ids))
        for texts, labels, groups in labelled.chunks():
            self.labels.append(np.array([ids.setdefault(label, len(ids)) for label in labels], np.int32))
            if len(ids) > MOST_CLASSES:
                raise UserError(
                    f"With {path} there are more than {MOST_CLASSES:,} classes, which is the limit: "
                    f"{listed(list(ids))}. {_NAME_THE_COLUMN} Otherwise merge or leave out the rarest."
                )
            self.texts.append(hash_texts(texts))
            self.groups.append(hash_groups(groups) if groups else np.full(len(texts), NO_GROUP, np.uint64))
            self._writer.add(texts)
        if len(self._writer) == first:
            raise UserError(f"{path} has no labelled examples. Each needs a text and a label.")
        self.rows_of_split[split] = np.arange(first, len(self._writer))
        self.notes += labelled.notes
        return labelled.columns


def _check_classes(path: Path, names: list[str], rows: int) -> None:
    if len(names) < 2:
        raise UserError(
            f"Every example in {path} has the label {listed(names)}, and a classifier needs at least two classes. "
            + _NAME_THE_COLUMN
        )
    if rows >= _ROWS_TO_JUDGE_BY and len(names) > _MOST_CLASSES_PER_ROW * rows:
        raise UserError(
            f"Nearly every row of {path} is a class of its own: {len(names):,} labels in {rows:,} rows "
            f"({listed(names)}). A class needs several examples. {_NAME_THE_COLUMN}"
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
    rows: Rows, held_out: Rows, texts: Hashes, groups: Hashes, path: Path, held_out_path: Path, notes: list[str]
) -> Rows:
    """The rows that share neither a text nor a group with those held out."""
    same_group = np.isin(groups[rows], groups[held_out]) & (groups[rows] != NO_GROUP)
    shared = np.isin(texts[rows], texts[held_out]) | same_group
    what = "text or group" if same_group.any() else "text"
    if shared.all():
        raise UserError(f"Every row of {path} has its {what} in {held_out_path} too. Give files that do not overlap.")
    if shared.any():
        notes.append(f"Left out {_rows(shared.sum())} of {path.name} whose {what} is also in {held_out_path.name}.")
    return rows[~shared]


def _with_known_labels(
    split: str, path: Path, rows: Rows, labels: NDArray[np.int32], names: list[str], classes: int, notes: list[str]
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
    notes.append(f"{fate}: {_rows(unknown.sum())} of {path.name} with a label that training lacks ({strangers}).")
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


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"

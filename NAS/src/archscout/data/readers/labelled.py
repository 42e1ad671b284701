"""Texts with their labels, for training and evaluation."""

from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from archscout.data.examples import Item
from archscout.data.readers.columns import Columns, Hints
from archscout.data.readers.folders import is_of_kind
from archscout.data.readers.formats import open_table
from archscout.data.readers.inference import infer_roles
from archscout.data.readers.labels import check_labels, label_of
from archscout.data.readers.table import Table, chunked, row_size
from archscout.errors import UserError


class Chunk(NamedTuple):
    items: list[Item]
    labels: list[str]
    groups: list[str] | None


class Labelled:
    """`columns` are as resolved. `notes` are for the user, and complete once `chunks` has ended."""

    def __init__(self, table: Table, hints: Hints) -> None:
        self._table, self._known = table, hints.labels
        self._roles = roles = infer_roles(table, hints)
        if not hints.named.text and all(_names_an_image(row[roles.text[-1]]) for row in table.sample):
            raise UserError(
                f"{table.path}: column {table.describe(roles.text)} lists image files. To classify the images, put "
                "them in a folder for each class. To classify their names, give the column with --text."
            )
        group = None if roles.group is None else table.key(roles.group)
        self.columns = Columns(tuple(map(table.key, roles.text)), table.key(roles.label), group, hints.named.encoding)
        self.notes = [f"{table.path.name}: {note}" for note in (*table.notes, self._choice())]

    def chunks(self) -> Iterator[Chunk]:
        table, roles = self._table, self._roles
        seen: set[str] = set()
        kept = unlabelled = empty = 0
        for rows in chunked(table.rows(), row_size):
            labels = [label_of(row[roles.label], table.path) for row in rows]
            unlabelled += labels.count("")
            rows, labels = list(compress(rows, labels)), list(filter(None, labels))
            if not seen.issuperset(labels):
                seen.update(labels)
                check_labels(seen, self._known, table.path)
            texts = table.texts(rows, roles.text)
            empty += sum(not text or text.isspace() for text in texts)
            kept += len(rows)
            if rows:
                yield Chunk(texts, labels, None if roles.group is None else [row[roles.group].strip() for row in rows])
        if not kept:
            column = table.describe([roles.label])
            raise UserError(f"{table.path}: no row has a label in column {column}. Name another with --label.")
        if empty == kept:
            column = table.describe(roles.text)
            raise UserError(f"{table.path}: no row has a text in column {column}. Name another with --text.")
        for count, what in ((unlabelled, "Rows skipped for having no label"), (empty, "Empty texts, which are kept")):
            if count and (note := f"{table.path.name}: {what}: {count:,}.") not in self.notes:
                self.notes.append(note)

    def _choice(self) -> str:
        table, roles = self._table, self._roles
        text = f"column{'s' * (len(roles.text) > 1)} {table.describe(roles.text)}"
        choice = f"The text is {text}, and the label is column {table.describe([roles.label])}."
        unused = [
            column
            for column in range(len(table.names))
            if column not in (*roles.text, roles.label, roles.group) and any(row[column] for row in table.sample)
        ]
        return f"{choice} Not used: {table.describe(unused)}." if unused else choice


def _names_an_image(text: str) -> bool:
    return is_of_kind(Path(text.strip()), "images")


def read_labelled(
    path: Path, columns: Columns, *, like: Columns | None = None, known_labels: Sequence[str] = ()
) -> Labelled:
    """`like` is the training file's columns, preferred where they fit. `known_labels` help to find the label column."""
    hints = Hints(columns, like or Columns(), frozenset(known_labels))
    table = open_table(path, hints)
    if not table.sample:
        raise UserError(f"{path} holds no examples.")
    if len(table.names) == 1:
        raise UserError(
            f"{path} has only one column ({table.describe([0])}). Each row needs a text and a label: "
            "in two cells, under two JSON keys, or as __label__NAME before the text."
        )
    return Labelled(table, hints)

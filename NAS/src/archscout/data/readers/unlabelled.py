"""Texts to predict, one for each row of the input and in its order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from archscout.data.examples import Item
from archscout.data.readers.columns import Columns, Hints
from archscout.data.readers.decoding import arriving_lines
from archscout.data.readers.formats import open_table
from archscout.data.readers.inference import infer_text
from archscout.data.readers.table import Row, chunked, row_size
from archscout.errors import UserError


@dataclass(frozen=True)
class Unlabelled:
    header: list[str]
    chunks: Callable[[], Iterator[tuple[list[Item], list[Row]]]]  # items, and the input's own cells of those rows
    notes: list[str]


def read_unlabelled(source: Path | None, columns: Columns, *, like: Columns | None = None) -> Unlabelled:
    """None is stdin, with a text on each line."""
    if source is None:
        return _from_stdin(columns)
    hints = Hints(columns, like or Columns(), labelled=False)
    table = open_table(source, hints)
    text = infer_text(table, hints)
    header = [name or f"column_{number}" for number, name in enumerate(table.names, 1)]
    shown = 1 if source.is_dir() else len(header)  # a file's name stands for its text

    def chunks() -> Iterator[tuple[list[str], list[Row]]]:
        for rows in chunked(table.rows(), row_size):
            yield table.texts(rows, text), [row[:shown] for row in rows]

    choice = [f"The text is column{'s' * (len(text) > 1)} {table.describe(text)}."] if shown > 1 else []
    return Unlabelled(header[:shown], chunks, [f"{source.name}: {note}" for note in (*table.notes, *choice)])


def _from_stdin(columns: Columns) -> Unlabelled:
    if columns.text:
        raise UserError("The standard input is read as a text on each line, so --text has no use. Give a file instead.")

    def chunks() -> Iterator[tuple[list[str], list[Row]]]:
        return ((lines, [[line] for line in lines]) for lines in arriving_lines(columns.encoding))

    return Unlabelled(["text"], chunks, [])

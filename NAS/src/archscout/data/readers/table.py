"""The one shape that every format is read into: rows of strings, under names."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from archscout.data.limits import MOST_COLUMNS, MOST_TEXT_CHARACTERS
from archscout.data.readers.columns import fold
from archscout.errors import UserError

CHUNK_ROWS = 10_000
CHUNK_CHARACTERS = 4_000_000

Row = list[str]
T = TypeVar("T")

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


class ListCell(str):
    """A cell that held a list. It reads as JSON, and a label is taken from its items."""

    items: list[str]

    @classmethod
    def of(cls, items: list[str]) -> "ListCell":
        # Quoting an inner list again would double its backslashes at each level.
        spelled = (item if isinstance(item, cls) else json.dumps(item, ensure_ascii=False) for item in items)
        cell = cls(f"[{', '.join(spelled)}]")
        cell.items = items
        return cell


@dataclass
class Table:
    path: Path
    names: list[str]  # empty where a column has none
    rows: Callable[[], Iterator[Row]]  # from the start at each call, each row as long as `names`
    notes: list[str] = field(default_factory=list)
    escaped_breaks: bool = False  # the two characters \n stand for a line break

    def __post_init__(self) -> None:
        check_width(self.path, len(self.names))

    @cached_property
    def sample(self) -> list[Row]:
        return first_chunk(self.rows(), row_size)

    def key(self, column: int) -> str:
        """What `find` takes for this column."""
        name = self.names[column]
        return name if self._named(name) == [column] else str(column + 1)

    def find(self, key: str) -> int | None:
        matches = self._named(key)
        if len(matches) > 1:
            numbers = " and ".join(str(column + 1) for column in matches)
            raise UserError(f"{self.path}: columns {numbers} are both named {key!r}. Give the column's number instead.")
        if matches:
            return matches[0]
        return int(key) - 1 if key.strip().isdecimal() and 1 <= int(key) <= len(self.names) else None

    def describe(self, columns: Iterable[int]) -> str:
        shown = [repr(self.names[column]) if self.names[column] else str(column + 1) for column in columns]
        return ", ".join(shown[:30]) + (", ..." if len(shown) > 30 else "")

    def texts(self, rows: Sequence[Row], columns: Sequence[int]) -> list[str]:
        texts = [" ".join([row[column] for column in columns if row[column]]) for row in rows]
        if max(map(len, texts), default=0) > MOST_TEXT_CHARACTERS:
            raise too_long(self.path)
        return [text.replace("\\n", " ") for text in texts] if self.escaped_breaks else texts

    def _named(self, name: str) -> list[int]:
        return [column for column, own in enumerate(self.names) if own and fold(own) == fold(name)]


def too_long(source: object) -> UserError:
    return UserError(f"{source} holds a text of more than {MOST_TEXT_CHARACTERS:,} characters. Shorten or split it.")


def check_width(path: Path, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise UserError(f"{path} has more than the limit of {MOST_COLUMNS:,} columns. Leave out those not needed.")


def row_size(row: Row) -> int:
    return sum(map(len, row)) + len(row)


def chunked(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    chunk: list[T] = []
    characters = 0
    for item in items:
        chunk.append(item)
        characters += size(item)
        if characters >= CHUNK_CHARACTERS or len(chunk) == CHUNK_ROWS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def first_chunk(items: Iterable[T], size: Callable[[T], int]) -> list[T]:
    return next(chunked(items, size), [])


def cell_of(value: Any) -> str:
    """A value from JSON, a spreadsheet, Parquet or Python, as a person would have typed it."""
    if isinstance(value, str):
        # JSON can spell half an emoji, as in a tweet that was cut short. No tokeniser takes one.
        is_whole = value.isascii() or not _HALF_A_CHARACTER.search(value)
        return value if is_whole else _HALF_A_CHARACTER.sub("\ufffd", value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return ""
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return cell_of(value.tolist())
    match value:
        case bool():
            return str(value).lower()
        case float():
            return "" if value != value else str(int(value) if value.is_integer() else value)
        case list() | tuple() | set():
            return ListCell.of([cell_of(item) for item in value])
        case Mapping():
            return json.dumps(value, ensure_ascii=False, default=str)
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)

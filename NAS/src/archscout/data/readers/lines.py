"""Formats with a text on each line: plain, and fastText's."""

import re
from collections.abc import Iterator
from pathlib import Path

from archscout.data.readers.decoding import lines_of, open_text
from archscout.data.readers.table import ListCell, Row, Table

# fastText takes a word with this prefix as a label wherever it stands on the line.
_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")


def is_fasttext(head: list[str]) -> bool:
    lines = [line for line in head if not line.isspace()]
    return 2 * sum("__label__" in line and _LABEL.search(line) is not None for line in lines) >= len(lines) > 0


def read_fasttext(path: Path, encoding: str | None, *, keep_blank: bool) -> Table:
    def rows() -> Iterator[Row]:
        for line in _lines(path, encoding):
            if keep_blank or line.strip():
                parts = _LABEL.split(line.lstrip("\ufeff"))
                labels = parts[1::2]
                yield [ListCell.of(labels) if len(labels) > 1 else "".join(labels), "".join(parts[::2]).strip()]

    return Table(path, ["label", "text"], rows)


def read_plain(path: Path, encoding: str | None) -> Table:
    return Table(path, ["text"], lambda: ([line] for line in _lines(path, encoding)))


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    with open_text(path, encoding) as file:
        for line in lines_of(file, path):
            yield line.removesuffix("\n")

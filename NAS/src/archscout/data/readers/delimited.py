"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from archscout.data.limits import MOST_TEXT_CHARACTERS
from archscout.data.readers.columns import Hints
from archscout.data.readers.decoding import head_of, lines_of, open_text
from archscout.data.readers.layout import (
    MAX_TITLE_ROWS,
    Layout,
    Numbered,
    find_layout,
    is_empty,
    known_names,
    usual_length,
)
from archscout.data.readers.profile import Profile
from archscout.data.readers.table import Row, Table, check_width
from archscout.errors import UserError

_DELIMITERS = {",": "comma", "\t": "tab", ";": "semicolon", "|": "pipe"}
_NO_DELIMITER = "\uffff"  # not a character, so no text holds it
_QUOTING_RULE = 'Put such a cell in double quotes, and write each quote inside it twice ("").'


class _QuoteError(UserError):
    pass


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    spaced: bool = False  # spaces stand between a delimiter and an opening quote
    quoted: bool = True

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.spaced, quoting=quoting, strict=strict)


def allow_long_cells() -> None:
    """The csv module's limit, one for the whole process, is shorter than a long article."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_TEXT_CHARACTERS))


def read_delimited(path: Path, hints: Hints, usual_delimiter: str) -> Table:
    allow_long_cells()
    head = head_of(path, hints.named.encoding)
    declared = re.match(r'"?sep=(.)"?[,;\t]*$', head[0], re.IGNORECASE) if head else None
    skipped = 1 if declared else 0
    dialect = _Dialect(declared[1]) if declared else _choose_dialect(head, hints, usual_delimiter)

    try:
        file = _File(path, hints, dialect, skipped)
        if dialect.delimiter == "\t":
            file.check_quotes()
    except _QuoteError:
        # Many programs write tab-separated files with no quoting, where a quote is a character like any other.
        if dialect.delimiter != "\t" or _uses_quoting(head):
            raise
        file = _File(path, hints, replace(dialect, quoted=False), skipped)

    if file.layout.width == 1 or (file.layout.header is None and _is_punctuation(dialect.delimiter, head, hints)):
        file = _File(path, hints, replace(file.dialect, delimiter=_NO_DELIMITER), skipped)
    # The sets of Zhang, Zhao and LeCun: a quoted class number, then quoted texts.
    escaped_breaks = bool(head) and re.match(r'"\d+","', head[0]) is not None
    return Table(path, file.layout.names, file.rows, file.layout.notes, escaped_breaks)


def _choose_dialect(head: list[str], hints: Hints, usual_delimiter: str) -> _Dialect:
    """The one that finds a header, or else gives most rows one length."""

    def merit(dialect: _Dialect) -> tuple[bool, float, bool, float]:
        rows = [row for row in dialect.reader(head, strict=False) if not is_empty(row)]
        length, share = usual_length(rows)
        has_header = any(len(row) == length > 1 and known_names(row, hints) for row in rows[:MAX_TITLE_ROWS])
        if length == 1 or (share <= 0.5 and not has_header):
            return False, 0.0, dialect.delimiter == usual_delimiter, 0.0
        return has_header, share, _parses(dialect, head), -_spaced_share(dialect.delimiter, head)

    delimiters = sorted(_DELIMITERS, key=lambda delimiter: delimiter != usual_delimiter)
    best = max((_Dialect(delimiter, spaced) for delimiter in delimiters for spaced in (False, True)), key=merit)
    return replace(best, spaced=True) if _spaced_share(best.delimiter, head) == 1 else best


def _parses(dialect: _Dialect, lines: list[str]) -> bool:
    reader = dialect.reader(lines)
    try:
        list(reader)
    except csv.Error:
        return reader.line_num == len(lines) > 1  # the head may end inside a cell
    return True


def _spaced_share(delimiter: str, lines: list[str]) -> float:
    text = "".join(lines)
    return text.count(delimiter + " ") / max(text.count(delimiter), 1)


def _is_punctuation(delimiter: str, head: list[str], hints: Hints) -> bool:
    """Texts to predict may come one on a line, with commas that part no cells."""
    if hints.labelled or hints.named.text or delimiter not in ",;":
        return False
    return _spaced_share(delimiter, head) > 0.9 and not any(f'{delimiter}"' in line for line in head)


def _uses_quoting(head: list[str]) -> bool:
    quoted = [cell for line in head for cell in line.rstrip("\n").split("\t") if re.fullmatch('"([^"]|"")+"', cell)]
    return 2 * len(quoted) >= len(head) or any('""' in cell for cell in quoted)


class _File:
    def __init__(self, path: Path, hints: Hints, dialect: _Dialect, skipped: int) -> None:
        self.path, self.encoding, self.dialect, self.skipped = path, hints.named.encoding, dialect, skipped
        self.layout: Layout = find_layout(self._records(), hints)
        width = self.layout.width
        regular = [row for row in self.layout.sample if len(row) == width]
        # An empty cell too many is harmless, unless a stray delimiter may have pushed it there.
        self._last_is_filled = all(row[-1].strip() for row in regular)
        self._usual_length, _ = usual_length(self.layout.sample)
        profiles = (Profile(row[column] for row in regular) for column in range(width))
        self._labels = {column: profile.counts for column, profile in enumerate(profiles) if profile.repeats}

    def rows(self) -> Iterator[Row]:
        width = self.layout.width
        for line, row in self.layout.data(self._records()):
            if len(row) != width:
                row = self._trimmed(line, row)
            self._check_for_swallowed_rows(line, row)
            yield row

    def check_quotes(self) -> None:
        for line, row in self._records():
            self._check_for_swallowed_rows(line, row)

    def _records(self) -> Iterator[Numbered]:
        with open_text(self.path, self.encoding) as file:
            reader = self.dialect.reader(islice(lines_of(file, self.path), self.skipped, None))
            line = self.skipped + 1
            try:
                for row in reader:
                    check_width(self.path, len(row))
                    yield line, row
                    line = self.skipped + reader.line_num + 1
            except csv.Error as error:
                if "field limit" in str(error):
                    problem = f"a cell has more than {MOST_TEXT_CHARACTERS:,} characters, or a quote is never closed."
                    raise _QuoteError(f"{self.path}, line {line}: {problem} Shorten the cell or close it.") from error
                problem = "a cell opens with a quote that is not closed at the cell's end."
                raise _QuoteError(f"{self.path}, line {line}: {problem} {_QUOTING_RULE}") from error

    def _trimmed(self, line: int, row: Row) -> Row:
        width = self.layout.width
        if len(row) > width and is_empty(row[width:]) and (self._last_is_filled or len(row) == self._usual_length):
            return row[:width]
        delimiter = _DELIMITERS.get(self.dialect.delimiter, "delimiter")
        cause = f"a {delimiter} in a text" if len(row) > width else "a line break in a text, or a missing cell,"
        raise UserError(
            f"{self.path}, line {line}: the row has {len(row)} cell{'s' * (len(row) > 1)} and the table has {width}. "
            f"Probably {cause} is the cause. Mend the row, or put the text in double quotes."
        )

    def _check_for_swallowed_rows(self, line: int, row: Row) -> None:
        """A stray opening quote and a later stray closing one make valid CSV, with whole rows inside one cell."""
        joined = self.dialect.delimiter.join(row)
        if "\n" not in joined:
            return
        inner = [part.split(self.dialect.delimiter) for part in joined.split("\n") if part]
        if len(inner) > 1 and all(map(self._is_like_a_row, inner)):
            raise _QuoteError(
                f"{self.path}, line {line}: a quote opens here and takes in what look like {len(inner)} rows. "
                f"{_QUOTING_RULE} If they are one text, take out its line breaks."
            )

    def _is_like_a_row(self, cells: Row) -> bool:
        if len(cells) != self.layout.width or len(cells) == 1:
            return False
        if self.dialect.delimiter == "\t":
            return True
        is_prose = any(cell.startswith(" ") for cell in cells)
        return not is_prose and any(cells[column] in labels for column, labels in self._labels.items())

"""Where the table lies in a CSV file or a sheet: title rows, then perhaps a header, then the data."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from archscout.data.readers.columns import BODY_NAMES, HEADING_NAMES, ID_NAMES, LABEL_NAMES, Hints, fold
from archscout.data.readers.profile import Profile, is_number
from archscout.data.readers.table import Row, first_chunk, row_size

MAX_TITLE_ROWS = 30

Numbered = tuple[int, Row]  # a row, and the line on which it starts

_USUAL_NAMES = BODY_NAMES | HEADING_NAMES | LABEL_NAMES | ID_NAMES


@dataclass(frozen=True)
class Layout:
    first_line: int  # of the data
    header: Row | None
    width: int
    sample: list[Row]  # the first rows of data
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [name.strip() for name in (self.header or [""] * self.width)[: self.width]]

    def data(self, rows: Iterable[Numbered]) -> Iterator[Numbered]:
        """Without titles, empty rows and headers, which come again in files that were joined."""
        header = _bare(self.header) if self.header and self.width > 1 else []  # a lone cell could be a text
        names = self.names
        marker = max(range(self.width), key=lambda column: bool(names[column]))
        longest = len(names[marker]) + 10
        empty_lines: list[int] = []
        for line, row in rows:
            if line < self.first_line:
                continue
            if is_empty(row):
                if self.width == 1:  # an empty text, unless it only ends the file
                    empty_lines.append(line)
            elif not (header and len(row) > marker and len(row[marker]) < longest and _bare(row) == header):
                if empty_lines:
                    yield from ((empty, [""]) for empty in empty_lines)
                    empty_lines.clear()
                yield line, row


def is_empty(row: Row) -> bool:
    return not any(map(str.strip, row))


def usual_length(rows: Iterable[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    counts = Counter(map(len, rows))
    length = max(counts, key=lambda length: (counts[length], length), default=1)
    return length, counts[length] / max(counts.total(), 1)


def known_names(row: Row, hints: Hints) -> int:
    """How many cells are names that columns usually have, or that the user gave."""
    return len(set(map(fold, row)) & (_USUAL_NAMES | hints.names()))


def find_layout(numbered: Iterable[Numbered], hints: Hints) -> Layout:
    head = first_chunk((item for item in numbered if not is_empty(item[1])), lambda item: row_size(item[1]))
    if not head:
        return Layout(1, None, 1, [], [])
    rows = [row for _, row in head]
    width, _ = usual_length(rows)
    grid = _Grid(rows, hints)
    header = grid.header_by_name()
    if header is None:
        header = next(filter(grid.is_header_by_content, (grid.titles(), grid.lone_titles())), None)
    start = grid.titles_above_data() if header is None else header

    line, first = head[start]
    notes = [f"Skipped {start} title row{'s' * (start > 1)} above line {line}."] if start else []
    if header is None:
        return Layout(line if start else 1, None, width, rows[start:], notes)
    if not known_names(first, hints):
        notes.append(f"Line {line} is taken as the header. If it is an example, add a header above it.")
    width = max(len(_bare(first)), min(width, len(first)))
    return Layout(line + 1, first, width, rows[start + 1 :], notes)


def _bare(row: Row) -> Row:
    """Folded, without empty cells at the end or the byte-order mark of a joined file."""
    cells = [fold(cell).strip('\ufeff"') for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


class _Grid:
    def __init__(self, rows: Sequence[Row], hints: Hints) -> None:
        self.rows, self.hints = rows, hints
        self.is_wide = 2 * sum(not is_empty(row[1:]) for row in rows) > len(rows)

    def header_by_name(self) -> int | None:
        """The row with most known names, among those above the first that is plainly an example."""
        best, most = None, 0
        for index, row in enumerate(self.rows[: MAX_TITLE_ROWS + 1]):
            if not is_empty(row[1:]) and self._is_example(index):
                break
            names = known_names(row, self.hints)
            is_sure = not set(map(fold, row)).isdisjoint(LABEL_NAMES | self.hints.names())
            is_padded_title = self.is_wide and len(row) > 1 and is_empty(row[1:])
            is_text = not self.is_wide and index > 0 and names < 2
            if names <= most or is_padded_title or is_text:
                continue
            if is_sure or names > 1 or all(map(_could_be_name, row)):
                best, most = index, names
        return best

    def titles(self) -> int:
        """How many rows at the top are shorter than the table's, or read like "Exported:"."""
        usual, _ = usual_length(map(_bare, self.rows[:100]))
        return self._count_top(lambda row: len(_bare(row)) < usual or row[0].strip().endswith(":"))

    def lone_titles(self) -> int:
        return self._count_top(lambda row: is_empty(row[1:]))

    def titles_above_data(self) -> int:
        """With no header, a lone first cell may instead be a label or a text whose partner is missing."""
        count = self.lone_titles()
        below = Profile(row[0] for row in self.rows[count:])
        return count if below.repeats and all(row[0].strip() not in below.counts for row in self.rows[:count]) else 0

    def is_header_by_content(self, index: int) -> bool:
        row = [cell.strip() for cell in self.rows[index]]
        if not self.is_wide:
            return False
        numbers = [cell for cell in row if cell]
        if len(numbers) > 1 and numbers == list(map(str, range(len(numbers)))):
            return True  # pandas writes these for columns without names
        if any(map(is_number, row)) or self._is_example(index):
            return False
        columns = list(zip(row, self._below(index), strict=True))
        unlike = [below for cell, below in columns if cell and self._stands_out(cell, below)]
        if len(unlike) > 1 and any(below.is_numeric or below.is_dates for below in unlike):
            return True  # even if it reads like an example, as a survey's questions do
        return bool(unlike) and all(
            _could_be_name(cell) and not self._blends_in(cell, below) for cell, below in columns
        )

    def _count_top(self, is_title: Callable[[Row], bool]) -> int:
        top = self.rows[: MAX_TITLE_ROWS + 1] if self.is_wide else []
        return next((index for index, row in enumerate(top) if not is_title(row) or self._is_example(index)), 0)

    def _is_example(self, index: int) -> bool:
        cells = [cell.strip() for cell in self.rows[index]]
        if known_names(cells, self.hints) > 1 and all(map(_could_be_name, cells)):
            return False
        columns = zip(cells, self._below(index), strict=True)
        return any(cell in self.hints.labels or cell in below.counts for cell, below in columns)

    def _below(self, index: int) -> Iterator[Profile]:
        """The rest of each of the row's columns, but for copies of this row: a header may come again."""
        top = self.rows[index]
        others = [row for row in self.rows[index + 1 :] if row[1:] != top[1:] or _bare(row[:1]) != _bare(top[:1])]
        for column in range(len(top)):
            yield Profile(row[column] for row in others if len(row) > column)

    @staticmethod
    def _blends_in(cell: str, below: Profile) -> bool:
        """A missing label, or a phrase as long as many of the texts."""
        if not cell:
            return below.repeats
        shorter = sum(len(value) <= len(cell) for value in below.counts)
        return " " in cell and below.is_free_text and 5 * shorter > below.distinct

    @staticmethod
    def _stands_out(cell: str, below: Profile) -> bool:
        # Where many values come only once, one more that does is no surprise.
        singles = sum(count == 1 for count in below.counts.values())
        is_much_shorter = below.filled > 2 and 2 * len(cell) < min(map(len, below.counts))
        is_name_of_dates = below.is_dates and not Profile([cell]).is_dates
        return (
            below.is_numeric or is_name_of_dates or is_much_shorter or (below.repeats and 20 * singles < below.filled)
        )


def _could_be_name(cell: str) -> bool:
    cell = cell.strip()
    return len(cell) <= 40 and len(cell.split()) <= 4 and not cell.endswith((".", "!", "?", "。", "\uff01", "\uff1f"))

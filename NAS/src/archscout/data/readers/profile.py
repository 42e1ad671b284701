"""What a column's first cells say about it."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

FEW_ROWS = 20  # below this, values that do not repeat may still be labels

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}([ T].*)?")
# Two words, or a run of a script that is written without spaces: Thai, Lao, Burmese, Khmer, kana, Chinese.
_PHRASE = re.compile(r"\S\s+\S|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{5}")
_VALUES_INSPECTED = 300
_LONGEST_LABEL = 150


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


class Profile:
    def __init__(self, cells: Iterable[str]) -> None:
        self.counts = Counter(filter(None, map(str.strip, cells)))
        self.filled = self.counts.total()
        self.distinct = len(self.counts)
        values = list(self.counts)
        self._some = [value[:500] for value in values[:: len(values) // _VALUES_INSPECTED + 1]]

    @property
    def repeats(self) -> bool:
        """As labels do. One value alone counts, since a file may be sorted by class."""
        return 0 < 2 * self.distinct <= self.filled and not self._is_long

    @cached_property
    def has_words(self) -> bool:
        """Unlike numbers, dates and codes."""
        joined = "".join(self._some)
        return sum(map(str.isalpha, joined)) > 1.5 * sum(map(str.isdigit, joined))

    @cached_property
    def is_free_text(self) -> bool:
        phrases = sum(_PHRASE.search(value) is not None for value in self._some)
        return self.has_words and not self.repeats and 5 * phrases >= len(self._some)

    @property
    def is_numeric(self) -> bool:
        return self.filled > 0 and all(map(is_number, self.counts))

    @property
    def is_dates(self) -> bool:
        return self.filled > 0 and all(map(_DATE.fullmatch, self._some))

    @property
    def is_codes(self) -> bool:
        return not self.has_words and not self.is_dates and any(map(str.isalpha, "".join(self._some)))

    @property
    def is_counter(self) -> bool:
        return self.filled > 2 and any(
            list(self.counts) == list(map(str, range(first, first + self.filled))) for first in (0, 1)
        )

    @property
    def is_flag(self) -> bool:
        return self.filled > 0 and all(
            value.lower() in ("0", "1", "0.0", "1.0", "false", "true") for value in self._some
        )

    @property
    def _is_long(self) -> bool:
        return sum(map(len, self._some)) > _LONGEST_LABEL * len(self._some)

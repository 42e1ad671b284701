"""Which columns hold the text and the label: those the user named, else by name, else by content."""

from collections.abc import Sequence
from dataclasses import dataclass

from archscout.data.readers.columns import (
    BODY_NAMES,
    HEADING_NAMES,
    LABEL_NAMES,
    SUREST_LABEL_NAMES,
    Hints,
    fold,
    is_id_name,
    words_of,
)
from archscout.data.readers.labels import multi_label_error
from archscout.data.readers.profile import FEW_ROWS, Profile
from archscout.data.readers.table import Table
from archscout.errors import UserError


@dataclass(frozen=True)
class Roles:
    text: list[int]
    label: int
    group: int | None


def infer_roles(table: Table, hints: Hints) -> Roles:
    chooser = _Chooser(table, hints)
    group = chooser.group()
    label = chooser.evident_label(chooser.others(group, *chooser.named_text))
    text = chooser.text(chooser.others(group, label))
    if label is None:
        label = chooser.label_by_content(chooser.others(group, *text))
    if label in text:
        raise UserError(f"{table.path}: column {table.describe([label])} cannot be both --text and --label.")
    return Roles(text, label, group)


def infer_text(table: Table, hints: Hints) -> list[int]:
    chooser = _Chooser(table, hints)
    if len(table.names) == 1 and not hints.named.text:
        return [0]
    label_names = LABEL_NAMES | {fold(hints.like.label or "label")}
    return chooser.text([column for column in chooser.others() if fold(table.names[column]) not in label_names])


class _Chooser:
    def __init__(self, table: Table, hints: Hints) -> None:
        self.table, self.hints = table, hints
        self.names = [fold(name) for name in table.names]
        self.profiles = [Profile(row[column] for row in table.sample) for column in range(len(self.names))]
        self.named_text = [self._required(key, "--text") for key in hints.named.text or ()]

    def others(self, *taken: int | None) -> list[int]:
        return [column for column in range(len(self.names)) if column not in taken]

    def group(self) -> int | None:
        if self.hints.named.group is not None:
            return self._required(self.hints.named.group, "--group")
        return self._like_named(self.hints.like.group)

    def evident_label(self, free: list[int]) -> int | None:
        """The label column, if something other than its variety points to it."""
        if self.hints.named.label is not None:
            return self._required(self.hints.named.label, "--label")
        if (like := self._like_named(self.hints.like.label)) in free:
            return like
        free = [column for column in free if not is_id_name(self.table.names[column])]
        known = [column for column in free if self._holds_known_labels(column)]
        if len(known) == 1:
            return known[0]
        if (like := self._like_numbered(self.hints.like.label)) in known:
            return like
        surest = [column for column in free if self.names[column] in SUREST_LABEL_NAMES]
        usual = [
            column
            for column in free
            if self.names[column] in LABEL_NAMES
            and not (self.profiles[column].is_free_text and self.profiles[column].filled >= FEW_ROWS)
        ]
        return self._only(surest or usual, "label") if surest or usual else None

    def label_by_content(self, free: list[int]) -> int:
        free = [
            column
            for column in free
            if not is_id_name(self.table.names[column])
            and not (self.profiles[column].is_dates or self.profiles[column].is_counter)
        ]
        if (like := self._like_numbered(self.hints.like.label)) in free and not self.profiles[like].is_free_text:
            return like
        candidates = [column for column in free if self.profiles[column].repeats]
        if len(candidates) > 1:
            candidates = self._varying(candidates)
        if len(self.table.sample) < FEW_ROWS and all(self.profiles[column].distinct == 1 for column in candidates):
            short = [
                column for column in free if self.profiles[column].filled and not self.profiles[column].is_free_text
            ]
            candidates = self._varying(short) or short
        self._refuse_flags(candidates)
        return self._only(candidates, "label")

    def text(self, free: list[int]) -> list[int]:
        if self.named_text:
            return self.named_text
        like = [self._like_named(key) for key in self.hints.like.text or ()]
        if like and all(column in free for column in like):
            return [column for column in like if column is not None]
        if exact := [column for column in free if self.names[column] == "text"]:
            return [self._only(exact, "text")]

        free = [column for column in free if not is_id_name(self.table.names[column])]
        candidates = [column for column in free if self._is_text(column)] or self._most_varied(free)
        if any(self.names):
            return self._text_by_name(candidates)
        like = [self._like_numbered(key) for key in self.hints.like.text or ()]
        # Numbers from the training file fit only if nothing has moved, as it would with the label left out.
        if like and set(like) <= set(candidates) and self._like_numbered(self.hints.like.label) not in candidates:
            return [column for column in like if column is not None]
        return candidates or [self._only(candidates, "text")]

    def _is_text(self, column: int) -> bool:
        profile, name = self.profiles[column], self.names[column]
        if name in BODY_NAMES:
            return profile.has_words or not self.table.sample
        is_marginal = any(self.names) and 5 * profile.filled < len(self.table.sample)  # remarks on a few rows
        return profile.is_free_text and not is_marginal

    def _most_varied(self, free: list[int]) -> list[int]:
        """For texts that are single words, or repeat a great deal."""
        worded = [column for column in free if self.profiles[column].has_words]
        worded = worded or [column for column in free if self.profiles[column].is_codes]
        most = max((self.profiles[column].distinct for column in worded), default=0)
        best = [column for column in worded if self.profiles[column].distinct == most]
        return [self._only(best, "text")] if best else []

    def _text_by_name(self, candidates: list[int]) -> list[int]:
        def ending_in(names: frozenset[str]) -> list[int]:
            return [column for column in candidates if names.intersection(words_of(self.table.names[column])[-1:])]

        headings, bodies = ending_in(HEADING_NAMES), ending_in(BODY_NAMES)
        if len(bodies) == 1:
            return [*headings, *bodies] if len(headings) == 1 else bodies
        return [self._only(candidates, "text")]

    def _varying(self, columns: list[int]) -> list[int]:
        """Without constant columns. In a file sorted by class the label seems one at first, so this reads on."""
        constant = {
            column: next(iter(self.profiles[column].counts))
            for column in columns
            if self.profiles[column].distinct == 1
        }
        for row in self.table.rows():
            constant = {column: value for column, value in constant.items() if row[column].strip() in (value, "")}
            if not constant:
                break
        return [column for column in columns if column not in constant]

    def _refuse_flags(self, candidates: list[int]) -> None:
        flags = [column for column in candidates if self.profiles[column].is_flag]
        if len(flags) < (2 if flags == candidates else 3):
            return
        columns = self.table.describe(flags)
        if any(
            sum(row[column].strip().lower() in ("1", "1.0", "true") for column in flags) > 1
            for row in self.table.sample
        ):
            raise multi_label_error(self.table.path, f"some rows have several of the columns {columns} set")
        raise UserError(
            f"{self.table.path} has a column for each class ({columns}). Put the class's name in one column, "
            "or choose one of them with --label."
        )

    def _holds_known_labels(self, column: int) -> bool:
        profile = self.profiles[column]
        known = sum(count for value, count in profile.counts.items() if value in self.hints.labels)
        return 2 * known > profile.filled

    def _like_named(self, key: str | None) -> int | None:
        is_name = key and not key.isdecimal() and self.names.count(fold(key)) == 1
        return self.names.index(fold(key)) if key and is_name else None

    def _like_numbered(self, key: str | None) -> int | None:
        return self.table.find(key) if key and not any(self.names) else None

    def _required(self, key: str, option: str) -> int:
        column = self.table.find(key)
        if column is None:
            raise UserError(f"{self.table.path} has no column {key!r} for {option}. {self._listing()}")
        return column

    def _only(self, candidates: Sequence[int], role: str) -> int:
        if len(candidates) == 1:
            return candidates[0]
        problem = (
            f"any of the columns {self.table.describe(candidates)} could be" if candidates else "no column looks like"
        )
        raise UserError(f"{self.table.path}: {problem} the {role}. Name it with --{role}. {self._listing()}")

    def _listing(self) -> str:
        if any(self.names):
            return f"Its columns are {self.table.describe(self.others())}."
        first = self.table.sample[0] if self.table.sample else []
        cells = ", ".join(f"{number} ({cell[:30]!r})" for number, cell in enumerate(first[:30], 1))
        return f"It has no header, and its columns are {cells}."

"""From a cell to its one label."""

import re
from collections.abc import Iterable
from pathlib import Path

from archscout.data.limits import MOST_LABEL_CHARACTERS, MOST_LABELS
from archscout.data.readers.table import ListCell
from archscout.errors import UserError, listed

_SEPARATOR = re.compile("[|,;\n]")
_QUOTED_LIST = re.compile(r"""[\[({]\s*(['"]).*?\1\s*,\s*['"].*[\])}]""")


def multi_label_error(path: Path | str, evidence: str) -> UserError:
    return UserError(
        f"{path} is multi-label data: {evidence}. A model gives each example one label. Keep one for each, "
        "or train a model for each label on a yes/no column named with --label."
    )


def label_of(cell: str, path: Path | str) -> str:
    """Empty if there is none."""
    if not isinstance(cell, ListCell):
        return cell.strip()
    if len(cell.items) > 1:
        raise multi_label_error(path, f"an example has the labels {cell[:200]}")
    return "".join(cell.items).strip()


def check_labels(labels: set[str], known: Iterable[str], path: Path) -> None:
    if len(labels) > MOST_LABELS:
        raise UserError(f"{path} has more than {MOST_LABELS:,} different labels. Name the right column with --label.")
    if len(longest := max(labels, key=len, default="")) > MOST_LABEL_CHARACTERS:
        raise UserError(
            f"{path} has a label of more than {MOST_LABEL_CHARACTERS:,} characters: {listed([longest])}. "
            "Name the right column with --label."
        )
    if _SEPARATOR.search("".join(labels)):  # Seldom, and the closer look is slow with many labels.
        _refuse_typed_lists(labels, known, path)


def _refuse_typed_lists(labels: set[str], known: Iterable[str], path: Path) -> None:
    """Lists that were typed into one cell. A label such as "Food, drink" passes: its parts are not labels."""
    parts_of = {label: _parts(label) for label in sorted(labels.union(known))}
    singles = {parts[0] for parts in parts_of.values() if len(parts) == 1}
    # The levels of a hierarchy keep their places, so a part that moves is a label too.
    firsts = {part for parts in parts_of.values() for part in parts[:1]}
    singles |= firsts.intersection(part for parts in parts_of.values() for part in parts[1:])
    for label, parts in parts_of.items():
        if label in labels and ((len(parts) > 1 and singles.issuperset(parts)) or _QUOTED_LIST.fullmatch(label)):
            raise multi_label_error(path, f"the cell {label[:200]!r} lists several labels")


def _parts(label: str) -> list[str]:
    parts = (part.strip(" []'\"") for part in _SEPARATOR.split(label))
    return list(dict.fromkeys(filter(None, parts)))

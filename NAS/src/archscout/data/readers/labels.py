"""From a cell to its one label."""

import re
from collections.abc import Iterable
from pathlib import Path

from archscout.data.readers.table import ListCell
from archscout.errors import UserError

MAX_LABELS = 100_000

_QUOTED_LIST = re.compile(r"""[\[({]\s*(['"]).*?\1\s*,\s*['"].*[\])}]""")


def multi_label_error(path: Path, evidence: str) -> UserError:
    return UserError(
        f"{path} is multi-label data: {evidence}. A model gives each text one label. Keep one label for each text, "
        "or train a model for each label on a yes/no column named with --label."
    )


def label_of(cell: str, path: Path) -> str:
    """Empty if there is none."""
    if not isinstance(cell, ListCell):
        return cell.strip()
    if len(cell.items) > 1:
        raise multi_label_error(path, f"a text has the labels {cell[:200]}")
    return "".join(cell.items).strip()


def check_labels(labels: set[str], known: Iterable[str], path: Path) -> None:
    """Refuse lists that were typed into one cell. A label such as "Food, drink" passes: its parts are not labels."""
    if len(labels) > MAX_LABELS:
        raise UserError(f"{path} has more than {MAX_LABELS:,} different labels. Name the right column with --label.")
    singles = {label.strip("[]'\"") for label in labels.union(known)}
    for label in sorted(labels):
        parts = [part.strip(" []'\"") for part in re.split("[|,;\n]", label)]
        parts = [part for part in parts if part]
        if (len(parts) > 1 and singles.issuperset(parts)) or _QUOTED_LIST.fullmatch(label):
            raise multi_label_error(path, f"the cell {label[:200]!r} lists several labels")

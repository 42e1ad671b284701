"""The pyramid, the usual notation for a text architecture.

Row i holds layer i's input index, its operation's index, and a skip bit for each earlier layer. Those numbers, in
that order, are also the architecture's genes.
"""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from archscout.spaces.settings import MOST_LAYERS, OPERATIONS, NetworkSettings
from general_controller.decisions import ArchitectureError, Genes

PUBLISHED_WINDOW = 5

_WINDOW_NOTE = re.compile(r"^[ \t]*#\s*window\s*[:=]\s*([1-9][0-9]{0,5})[^\S\n]*$", re.MULTILINE | re.IGNORECASE)
_ASSIGNMENT = re.compile(r"""(?:export\s+)?(\w+)=(["']?)\s*(\$\{?\1\}?(?!\w))?(.*?)\2\s*;?""")
_INTEGER = re.compile(r"-?[0-9]{1,9}")

_Row = tuple[int, list[str]]  # a line's number and its words


@dataclass(frozen=True)
class RowFormat:
    """Row i holds the `leading` numbers, of which the last is one of `operations` indices, and then i skip bits."""

    leading: tuple[str, ...]
    operations: int

    def read(self, text: str, variable: str | None = None) -> list[list[int]]:
        """Read rows, the same numbers on one line, or a shell script. `variable` picks one architecture in that."""
        found = _rows_by_variable(text)
        if variable is None and len(found) > 1:
            names = ", :".join(found)
            raise ArchitectureError(f"It holds several architectures. Add one of :{names} to the file's name.")
        matching = [rows for name, rows in found.items() if variable is None or same_name(name, variable)]
        if not matching:
            raise ArchitectureError(f"It holds no architecture{f' named {variable}' if variable else ''}.")
        lines = [_integers(*row) for row in matching[0]]
        rows = self.cut(lines[0]) if len(lines) == 1 else lines
        self._check(rows)
        return rows

    def cut(self, numbers: list[int]) -> list[list[int]]:
        rows: list[list[int]] = []
        start = 0
        while start < len(numbers):
            rows.append(numbers[start : start + len(self.leading) + len(rows)])
            start += len(rows[-1])
        return rows

    def _check(self, rows: list[list[int]]) -> None:
        if len(rows) > MOST_LAYERS:
            raise ArchitectureError(f"It has {len(rows):,} layers, and the limit is {MOST_LAYERS}.")
        leading = len(self.leading)
        for layer, row in enumerate(rows):
            if len(row) != leading + layer:
                raise ArchitectureError(
                    f"Layer {layer} has {len(row)} numbers but needs {leading + layer}: "
                    f"{', '.join(self.leading)} and {layer} skips."
                )
            if not 0 <= row[leading - 1] < self.operations:
                raise ArchitectureError(
                    f"Layer {layer} has operation {row[leading - 1]}, but they go from 0 to {self.operations - 1}."
                )
            if not set(row[leading:]) <= {0, 1}:
                raise ArchitectureError(f"Layer {layer} has a skip that is neither 0 nor 1.")


_ROWS = RowFormat(("an input", "an operation"), len(OPERATIONS))


@dataclass(frozen=True)
class Pyramid:
    """`window` is how many of the layers before it a layer can read."""

    rows: tuple[tuple[int, ...], ...]
    window: int = PUBLISHED_WINDOW
    space: ClassVar[str] = "text"

    @classmethod
    def from_genes(cls, genes: Genes, window: int) -> "Pyramid":
        return cls(tuple(map(tuple, _ROWS.cut(genes.tolist()))), window)

    @property
    def genes(self) -> Genes:
        """An input index that is out of range means the previous layer. The published architectures rely on that."""
        rows = ((r if 0 <= r < min(layer, self.window) else 0, *rest) for layer, (r, *rest) in enumerate(self.rows))
        return np.array([number for row in rows for number in row], np.int32)

    def within(self, settings: NetworkSettings) -> NetworkSettings:
        return settings.model_copy(update={"layers": len(self.rows), "window": self.window})

    def text(self, variable: str | None = None) -> str:
        """The rows, or with `variable` the lines of an arcs.sh that build it up."""
        lines = [" ".join(map(str, row)) for row in self.rows]
        if variable:
            lines = [f'{variable}=""', *(f'{variable}="${variable} {line}"' for line in lines)]
        # Without this note, an index of 5 or more would be read as out of range.
        note = [] if self.window == PUBLISHED_WINDOW else [f"# window: {self.window}"]
        return "\n".join(note + lines) + "\n"


def read_pyramid(text: str, variable: str | None = None, window: int | None = None) -> Pyramid:
    rows, note = _ROWS.read(text, variable), _WINDOW_NOTE.search(text)
    return Pyramid(tuple(map(tuple, rows)), window or (int(note[1]) if note else PUBLISHED_WINDOW))


def same_name(one: str, other: str) -> bool:
    """ARC-I, arc-i and ARC_I are one name."""
    return one.upper().replace("_", "-") == other.upper().replace("_", "-")


def _rows_by_variable(text: str) -> dict[str, list[_Row]]:
    plain: list[_Row] = []
    variables: dict[str, list[_Row]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        line = " ".join(line.partition("#")[0].split())  # The pattern would take quadratic time over a run of spaces.
        rows = plain
        if assignment := _ASSIGNMENT.fullmatch(line):
            name, _, appends, line = assignment.groups()
            rows = variables[name] = variables.get(name, []) if appends else []
        if words := re.findall(r"[^\s,;\[\]]+", line):
            rows.append((number, words))
    # A script's other commands and variables are not architectures.
    numeric = {name: rows for name, rows in variables.items() if sum(len(words) for _, words in rows) > 1}
    numeric = {name: rows for name, rows in numeric.items() if _INTEGER.fullmatch(rows[0][1][0])}
    return numeric or ({"": plain} if plain else {})


def _integers(line_number: int, words: list[str]) -> list[int]:
    for word in words:
        if not _INTEGER.fullmatch(word):
            raise ArchitectureError(f"Line {line_number} has {word[:40]!r} where a whole number belongs.")
    return list(map(int, words))

"""ENAS's rows: for each layer its operation's index, then a skip bit for each output before the one that it reads."""

from archscout.spaces.pyramid import RowFormat

OPERATIONS = ("conv3", "sep3", "conv5", "sep5", "avg", "max")

_ROWS = RowFormat(("an operation",), len(OPERATIONS))


def read(text: str) -> list[int]:
    return [number for row in _ROWS.read(text) for number in row]


def write(genes: list[int]) -> str:
    return "\n".join(" ".join(map(str, row)) for row in _ROWS.cut(genes))


def plain(layers: int) -> str:
    """All conv3, with no skips."""
    return write([0] * (layers * (layers + 1) // 2))

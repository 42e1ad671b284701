"""How operations and edges look.

The hues are Okabe and Ito's, which colour-blind readers can tell apart, and darker means a wider kernel. Colour never
stands alone: operations are labelled, and skips are dashed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from archscout.reports.drawing.marks import INK, WHITE, Box, Label, Line, Mark, Point

GREY, PALE = "#666666", "#eeeeee"
EDGE_COLOURS = {"input": INK, "skip": "#d55e00", "mix": GREY}


class Look(NamedTuple):
    fill: str
    ink: str
    meaning: str


# Each operation's look, in the order of the legend.
LOOKS = {
    **dict.fromkeys(["conv1", "conv1x1"], Look("#d6ecfa", INK, "convolution, size 1")),
    **dict.fromkeys(["conv3", "conv3x3"], Look("#7cc4ee", INK, "convolution, size 3")),
    "conv5": Look("#0072b2", WHITE, "convolution, size 5"),
    "conv7": Look("#003a5c", WHITE, "convolution, size 7"),
    "sep3": Look("#a8e6d2", INK, "separable convolution, size 3"),
    "sep5": Look("#1fb58b", INK, "separable convolution, size 5"),
    "sep7": Look("#00543d", WHITE, "separable convolution, size 7"),
    "depthwise3": Look("#cc79a7", INK, "depthwise convolution, size 3"),
    "dil3": Look("#cc79a7", INK, "dilated convolution, size 3"),
    "1x7_7x1": Look("#7a2f59", WHITE, "1x7, then 7x1 convolution"),
    **dict.fromkeys(["avg", "avg_pool"], Look("#f0e442", INK, "average pool, size 3")),
    **dict.fromkeys(["max", "max_pool", "maxpool3x3"], Look("#e69f00", INK, "max pool, size 3")),
    "gru": Look("#1fb58b", INK, "bidirectional GRU"),
    "attention": Look("#e3aecb", INK, "self-attention"),
    "id": Look(WHITE, INK, "identity"),
}
_PLAIN = Look(PALE, INK, "")


def labelled(box: Box, text: str, operation: str | None = None, size: float = 12) -> list[Mark]:
    """The box in the colour of the operation, or grey for anything else, with `text` in it."""
    look = LOOKS.get(operation or "", _PLAIN)
    return [replace(box, fill=look.fill), Label(box.x, box.y, text, size, look.ink)]


def edge_line(kind: str, points: Sequence[Point], *, curved: bool = False, tip: str = "") -> Line:
    return Line(points, EDGE_COLOURS[kind], 1.4 if kind == "input" else 1.1, curved, dashed=kind == "skip", tip=tip)


def junction(kind: str, x: float, y: float, tip: str = "") -> Box:
    """Where two lines join: round for a skip, square for the rest. Lines that cross without one do not meet."""
    return Box(x, y, 8, 8, EDGE_COLOURS[kind], WHITE, 4 if kind == "skip" else 0, tip)

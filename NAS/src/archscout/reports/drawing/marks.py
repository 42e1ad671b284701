"""What a picture is made of: boxes, lines and labels. Sizes are in pixels, and y grows downwards."""

import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from matplotlib.font_manager import FontProperties

Point = tuple[float, float]

INK, WHITE = "#222222", "#ffffff"
FONT = "DejaVu Sans"  # It comes with matplotlib.
DASHES = (4, 3)
_SPARE_WIDTH = 1.04  # Renderers differ a little in how wide they set a text.


class Bounds(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Box:
    """Centred on x and y. A mark's `tip` shows when the pointer rests on it."""

    x: float
    y: float
    width: float
    height: float
    fill: str = WHITE
    outline: str = INK
    radius: float = 4
    tip: str = ""

    @property
    def bounds(self) -> Bounds:
        return Bounds(
            self.x - self.width / 2, self.y - self.height / 2, self.x + self.width / 2, self.y + self.height / 2
        )

    def moved(self, right: float, down: float) -> "Box":
        return replace(self, x=self.x + right, y=self.y + down)


@dataclass(frozen=True)
class Line:
    """In a `curved` one, each three points after the first are a cubic Bézier curve."""

    points: Sequence[Point]
    colour: str = INK
    width: float = 1.4
    curved: bool = False
    dashed: bool = False
    filled: bool = False
    tip: str = ""

    @property
    def bounds(self) -> Bounds:
        xs, ys = zip(*self.points, strict=True)
        return Bounds(min(xs), min(ys), max(xs), max(ys))

    def moved(self, right: float, down: float) -> "Line":
        return replace(self, points=[(x + right, y + down) for x, y in self.points])


@dataclass(frozen=True)
class Label:
    """One line of text, whose middle is at the height y."""

    x: float
    y: float
    text: str
    size: float = 12
    colour: str = INK
    anchor: Literal["start", "middle"] = "middle"
    bold: bool = False

    @property
    def baseline(self) -> float:
        return self.y + 0.35 * self.size

    @property
    def bounds(self) -> Bounds:
        width = text_width(printable(self.text), self.size, self.bold)
        left = self.x - (width / 2 if self.anchor == "middle" else 0)
        return Bounds(left, self.y - 0.6 * self.size, left + width, self.y + 0.6 * self.size)

    def moved(self, right: float, down: float) -> "Label":
        return replace(self, x=self.x + right, y=self.y + down)


Mark = Box | Line | Label


class Picture(NamedTuple):
    title: str
    marks: list[Mark]
    width: int
    height: int


def bounds_of(marks: Iterable[Mark]) -> Bounds:
    lefts, tops, rights, bottoms = zip(*(mark.bounds for mark in marks), strict=True)
    return Bounds(min(lefts), min(tops), max(rights), max(bottoms))


def placed(marks: Sequence[Mark], left: float, top: float) -> list[Mark]:
    """With their top left corner there."""
    now = bounds_of(marks)
    return [mark.moved(left - now.left, top - now.top) for mark in marks]


def arrow(line: Line) -> list[Mark]:
    """The line and a head at its end."""
    before, end = (complex(*point) for point in line.points[-2:])
    forward = (end - before) / abs(end - before)
    corners = [end - forward * (6 + 3j), end, end - forward * (6 - 3j)]
    return [line, Line([(corner.real, corner.imag) for corner in corners], line.colour, 0.5, filled=True)]


def printable(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "".join(each if each.isprintable() else " " if each.isspace() else "\ufffd" for each in text)


def font(size: float, bold: bool) -> "FontProperties":
    from matplotlib.font_manager import FontProperties

    return FontProperties(family=[FONT], style="normal", weight="bold" if bold else "normal", size=size)


@contextmanager
def missing_glyphs_allowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@cache
def text_width(text: str, size: float = 12, bold: bool = False) -> float:
    from matplotlib.textpath import text_to_path

    with missing_glyphs_allowed():
        width, _, _ = text_to_path.get_text_width_height_descent(text, font(size, bold), ismath=False)
    # The font lacks East Asian scripts, which a browser draws a whole size wide in another.
    return max(
        _SPARE_WIDTH * width, size * sum(1 if unicodedata.east_asian_width(each) in "WF" else 0.45 for each in text)
    )

"""Draw the architectures and the figure that docs/spaces.md shows: python scripts/draw_pictures.py [FOLDER]"""

import sys
from pathlib import Path

from archscout.reports.drawing import draw
from archscout.reports.drawing.formats import save
from archscout.reports.drawing.window import window_figure
from archscout.spaces.architectures import from_notation, read_architecture

BUILT_IN = {
    "arc-i": "ARC-I",
    "arc-ii": "ARC-II",
    "arc-iii": "ARC-III",
    "nasbench": "inception",
    "nasnet": "NASNet-A",
    "micro": "ENAS",
    "hierarchical": "hierarchical",
}
# The built-in architectures of these spaces are plain chains, which would show little.
MADE_UP = {
    "genetic": "1-11 0-10-011 1-00-101-0110",
    "flat": "sc--m----i d-a--s--- c--i--m- sa---d- m-c--s i--a- sd-c c-m ai s",
    "macro": "2  1 0  3 1 0  0 0 1 0  5 1 0 0 1  3 0 0 1 0 0  2 1 0 0 1 1 0  4 0 1 0 0 0 1 0  1 0 0 1 0 1 0 0 1 "
    "2 1 0 0 0 0 1 1 0 0  0 0 0 1 1 0 0 0 1 0 1  3 1 0 0 0 1 0 1 0 0 1 0",
}


def draw_pictures(folder: Path, suffix: str = ".svg") -> None:
    for file, name in BUILT_IN.items():
        draw(read_architecture(name), folder / f"{file}{suffix}", name)
    for space, notation in MADE_UP.items():
        draw(from_notation(space, notation), folder / f"{space}{suffix}")
    save(window_figure(), folder / f"input-window{suffix}")


if __name__ == "__main__":
    draw_pictures(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "imgs")

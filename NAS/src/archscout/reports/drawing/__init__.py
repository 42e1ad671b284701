"""Drawings of architectures, as SVG and PNG. Nothing here loads Keras or runs a user's code.

`graphs.py` says what an architecture holds, the `layouts/` place that as `marks.py`, `page.py` adds titles and a
legend, and `formats.py` writes the result.
"""

from os import PathLike
from pathlib import Path

from archscout.reports.drawing.formats import as_svg, drawing_place, save
from archscout.reports.drawing.page import picture_of
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import read_architecture


def svg(architecture: Architecture) -> str:
    """An `<svg>` element with no ids, styles or links, so that a page can hold any number of them."""
    return as_svg(picture_of(architecture))


def draw(architecture: Architecture | str | Path, file: str | PathLike[str], title: str | None = None) -> Path:
    """Write a .svg or .png file. `architecture` may also be a name, a notation, a file or a run folder."""
    place = drawing_place(file)
    if isinstance(architecture, str | Path):
        architecture = read_architecture(str(architecture))
    save(picture_of(architecture, title), place)
    return place

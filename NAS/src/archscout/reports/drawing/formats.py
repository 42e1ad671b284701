"""A picture as SVG or PNG, and the file that it goes to."""

import io
import os
from os import PathLike
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from archscout.data.paths import expanded
from archscout.errors import UserError
from archscout.files import check_writable, replacing
from archscout.reports.drawing.marks import (
    DASHES,
    FONT,
    WHITE,
    Box,
    Label,
    Line,
    Picture,
    font,
    missing_glyphs_allowed,
    printable,
)

# Near the start of every file, so that a drawing can replace an earlier one and nothing else.
_SIGNATURE = "archscout-drawing"
_PNG_SCALE, _MOST_PNG_PIXELS, _LONGEST_PNG_SIDE = 2, 30_000_000, 30_000


def drawing_place(file: str | PathLike[str]) -> Path:
    place = expanded(file)
    if place.suffix.lower() not in (".svg", ".png"):
        raise UserError(f"--draw takes a file that ends in .svg or .png, but got {os.fspath(file)!r}.")
    try:
        if place.exists() and not _is_a_drawing(place):
            raise UserError(
                f"{place} exists and is not a drawing by archscout. Remove it, or give --draw another name."
            )
        check_writable(place)
    except OSError as error:
        raise _unwritable(place, error.strerror) from error
    return place


def save(picture: Picture, place: Path) -> None:
    content = as_png(picture) if place.suffix.lower() == ".png" else f"{as_svg(picture)}\n".encode()
    try:
        with replacing(place) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise _unwritable(place, error.strerror) from error


def as_svg(picture: Picture) -> str:
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "class": _SIGNATURE, "role": "img"})
    size = {"width": picture.width, "height": picture.height}
    _set(root, **size, viewBox=f"0 0 {picture.width} {picture.height}", font_family=f"{FONT}, Verdana, sans-serif")
    root.set("aria-label", printable(picture.title))
    _set(SubElement(root, "rect"), **size, fill=WHITE)
    for mark in picture.marks:
        if isinstance(mark, Label):
            if mark.text:
                _svg_text(root, mark)
            continue
        element = _svg_box(root, mark) if isinstance(mark, Box) else _svg_line(root, mark)
        if mark.tip:
            SubElement(element, "title").text = mark.tip
    return tostring(root, "unicode")


def as_png(picture: Picture) -> bytes:
    """Drawn straight on matplotlib's renderer: thousands of marks are quick there, and no user's style applies."""
    from matplotlib.backends.backend_agg import RendererAgg
    from matplotlib.colors import to_rgb
    from matplotlib.patches import BoxStyle
    from matplotlib.path import Path as Outline
    from matplotlib.transforms import Affine2D
    from PIL import Image, PngImagePlugin

    width, height = picture.width, picture.height
    scale = min(_PNG_SCALE, (_MOST_PNG_PIXELS / (width * height)) ** 0.5, _LONGEST_PNG_SIDE / max(width, height))
    renderer = RendererAgg(round(width * scale), round(height * scale), dpi=72 * scale)
    upright = Affine2D().scale(scale, -scale).translate(0, renderer.height)
    for mark in [Box(width / 2, height / 2, width + 2, height + 2, WHITE, WHITE, 0), *picture.marks]:
        pen = renderer.new_gc()
        pen.set_snap(False)
        pen.set_foreground(mark.outline if isinstance(mark, Box) else mark.colour)
        if isinstance(mark, Box):
            rounded = BoxStyle.Round(pad=0, rounding_size=mark.radius)
            outline = rounded(mark.bounds.left, mark.bounds.top, mark.width, mark.height, 1)
            renderer.draw_path(pen, outline, upright, to_rgb(mark.fill))
        elif isinstance(mark, Line):
            pen.set_linewidth(mark.width)
            pen.set_dashes(0, DASHES if mark.dashed else None)
            codes = [Outline.MOVETO] + [Outline.CURVE4 if mark.curved else Outline.LINETO] * (len(mark.points) - 1)
            renderer.draw_path(pen, Outline(mark.points, codes), upright, to_rgb(mark.colour) if mark.filled else None)
        elif mark.text:
            with missing_glyphs_allowed():
                text, face = printable(mark.text), font(mark.size, mark.bold)
                drawn, _, _ = renderer.get_text_width_height_descent(text, face, ismath=False)
                left = mark.x * scale - (drawn / 2 if mark.anchor == "middle" else 0)
                renderer.draw_text(pen, left, mark.baseline * scale, text, face, 0, ismath=False)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", _SIGNATURE)
    image = Image.frombuffer("RGBA", (int(renderer.width), int(renderer.height)), renderer.buffer_rgba())
    image.convert("RGB").save(content := io.BytesIO(), "png", pnginfo=notes)
    return content.getvalue()


def _is_a_drawing(place: Path) -> bool:
    if not place.is_file():
        return False
    with place.open("rb") as file:
        return _SIGNATURE.encode() in file.read(100)


def _unwritable(place: Path, reason: str | None) -> UserError:
    return UserError(f"Cannot write {place}: {reason}. Give --draw another place.")


def _set(element: Element, **attributes: str | float) -> Element:
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else _number(value))
    return element


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def _svg_box(root: Element, box: Box) -> Element:
    place = {"x": box.bounds.left, "y": box.bounds.top, "width": box.width, "height": box.height}
    return _set(SubElement(root, "rect"), **place, rx=box.radius, fill=box.fill, stroke=box.outline)


def _svg_line(root: Element, line: Line) -> Element:
    first, *rest = (f"{_number(x)},{_number(y)}" for x, y in line.points)
    path = _set(SubElement(root, "path"), d=f"M{first}{'C' if line.curved else 'L'}{' '.join(rest)}")
    _set(path, fill=line.colour if line.filled else "none", stroke=line.colour, stroke_width=line.width)
    return _set(path, stroke_dasharray=" ".join(map(str, DASHES))) if line.dashed else path


def _svg_text(root: Element, label: Label) -> None:
    text = _set(SubElement(root, "text"), x=label.x, y=label.baseline, font_size=label.size, fill=label.colour)
    _set(text, text_anchor=label.anchor, **({"font_weight": "bold"} if label.bold else {}))
    text.text = printable(label.text)

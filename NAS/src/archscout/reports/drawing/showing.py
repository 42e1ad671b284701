"""`archscout.show`: the description from `runs/showing.py`, and a drawing if one is asked for."""

from os import PathLike
from pathlib import Path
from typing import Any

from archscout.reports.drawing.formats import drawing_place, save
from archscout.reports.drawing.page import picture_of
from archscout.runs import showing
from archscout.spaces.architectures import from_notation, is_published, published_name


def show(architecture: str | Path, *, draw: str | PathLike[str] | None = None, **options: Any) -> dict[str, Any]:
    """Describe a built-in architecture, one in a file or a run folder, or one typed in its notation.

    The options are the command's: `space`, `width`, `layers`, `form`, `classes`, `size`, `channels` and `window`.
    `draw` names a .svg or .png file to draw it in. With `draw` and no options, a run over a function of your own gives
    only its choices, and the function is not run.
    """
    if draw is None:
        return showing.show(architecture, **options)
    place, name = drawing_place(draw), str(architecture)
    stored = showing.stored_choices(name) if all(value is None for value in options.values()) else None
    description = stored or showing.show(architecture, **options)
    space = description["space"]
    title = published_name(name, space) if is_published(name) else description.get("architecture_id")
    save(picture_of(from_notation(space, description["architecture"]), title), place)
    return description | {"drawing": str(place)}

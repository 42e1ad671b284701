"""The `show` command."""

import json
from typing import Any, Literal

from rich.console import Console
from rich.table import Table

import archscout
from archscout.cli.options import AsJson
from archscout.console import console
from archscout.errors import UserError


def show(
    architecture: str,
    /,
    *,
    space: str | None = None,
    width: int | None = None,
    layers: int | None = None,
    form: str | None = None,
    classes: int | None = None,
    size: int | None = None,
    channels: int | None = None,
    window: int | None = None,
    notation: Literal["usual", "pyramid", "arcs.sh"] | None = None,
    draw: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Describe an architecture: its layers, id, size and cost.

    Parameters
    ----------
    architecture
        A name such as ARC-I, inception or NASNet-A, a run folder or a point of its front, a file, arcs.sh:VARIABLE,
        or a notation in quotes.
    space
        The space that it belongs to, where the name or the notation does not tell. For a run over a function of your
        own, its FILE.py:FUNCTION again.
    width
        Channels in the first layers (the run's, or 32 for text, or as published for images).
    layers
        Cells in each of the three stacks of an image network (the run's, or as published).
    form
        full, or shareable, which is also called projected.
    classes
        Number of classes (the run's, or 5 for text and 10 for images).
    size
        The side of an image in pixels (the run's, or 32).
    channels
        1 for grey images or 3 for colour (the run's, or 3).
    window
        The input window that a pyramid was written for (5, or what the file says).
    notation
        Print only the architecture: in its space's usual notation, or for text as a pyramid or an arcs.sh.
    draw
        Also draw it, in this .svg or .png file. A run over a function of your own needs no --space for that.
    """
    if notation and as_json:
        raise UserError("--notation and --json are two forms of output. Keep one.")
    sizes: dict[str, Any] = {"width": width, "layers": layers, "classes": classes, "size": size, "channels": channels}
    description = archscout.show(architecture, space=space, form=form, window=window, draw=draw, **sizes)
    if draw:
        console.print(f"Drew it in {description['drawing']}.", markup=False)
    if as_json:
        print(json.dumps(description))
    elif notation:
        print(_in_notation(description, notation), end="")
    elif "parameters" not in description:  # A user's function was not run, so only its choices are known.
        print(description["architecture"], end="")
    elif description["space"] == "text":
        _print_text_architecture(description)
    else:
        print(description["architecture"])
        _print_costs(description)
        facts = (key for key in ("space", "layers", "form", "hash") if key in description)
        print(*(f"{key.capitalize()}: {description[key]}." for key in facts))


def _in_notation(description: dict[str, Any], notation: str) -> str:
    from archscout.spaces.pyramid import read_pyramid

    if notation != "usual" and description["space"] != "text":
        raise UserError(f"--notation {notation} is for text. Use --notation usual.")
    text = description["architecture"]
    return read_pyramid(text).text("ARC") if notation == "arcs.sh" else text


def _print_text_architecture(description: dict[str, Any]) -> None:
    choices = description["choices"]
    table = Table("layer", "operation", "reads", "adds", box=None, pad_edge=False)
    for layer in dict.fromkeys(name.partition("/")[0] for name in choices):
        cells = layer, choices[f"{layer}/op"], choices[f"{layer}/input"], " ".join(choices[f"{layer}/skips"])
        table.add_row(*(cell.replace("layer_", "") for cell in cells))
    Console(markup=False, highlight=False).print(table)
    print()
    _print_costs(description)


def _print_costs(description: dict[str, Any]) -> None:
    if "tokens" in description:
        example, remark = f"text of {description['tokens']:,} tokens", ", without the embedding table"
    else:
        example, remark = f"{'x'.join(map(str, description['image_shape']))} image", ""
    width = f" at width {description['width']}" if "width" in description else ""
    print(
        f"Architecture {description['architecture_id']} has {description['parameters']:,} parameters{width} "
        f"with {description['classes']} classes{remark}.\n"
        f"One {example} takes {description['multiply_adds']:,} multiply-adds, "
        f"and about {description['latency_ms']:,.2f} ms on this machine."
    )

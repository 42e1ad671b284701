"""A whole picture: a title, the architecture's graphs side by side, and a legend."""

import textwrap
from collections.abc import Callable, Sequence
from math import ceil
from pathlib import Path
from typing import NamedTuple

import yaml

from archscout.reports.drawing import graphs
from archscout.reports.drawing.graphs import Graph
from archscout.reports.drawing.layouts.choices import choice_table
from archscout.reports.drawing.layouts.grid import grid
from archscout.reports.drawing.layouts.ranks import ranks
from archscout.reports.drawing.layouts.stack import stack
from archscout.reports.drawing.marks import INK, Box, Label, Mark, Picture, arrow, bounds_of, placed, text_width
from archscout.reports.drawing.style import GREY, LOOKS, edge_line, junction, labelled
from archscout.spaces.architecture import Architecture
from archscout.spaces.own import is_own

_MARGIN, _PANEL_GAP, _WIDEST_ROW, _LEAST_TEXT_WIDTH = 16, 36, 1050, 520
_CHARACTER_WIDTH = 6.6  # a generous mean, for wrapping


class _Form(NamedTuple):
    graphs: Callable[[Architecture], list[Graph]]
    layout: Callable[[Graph], list[Mark]]
    reading: str


_STACK = "A row leads from a layer's operation, past the skips that join it, to its numbered output."
_BLOCKS = _Form(
    graphs.block_cells, ranks, "A block adds two operations. The output joins the states that no block reads."
)
_MOTIF = "An edge goes down from a node, through one operation, and right into a later node, which joins its edges."
_FORMS = {
    "text": _Form(
        graphs.text_layers,
        stack,
        f"{_STACK} Later layers read or add that output, and ← 5 means that the input is layer 5.",
    ),
    "macro": _Form(graphs.macro_layers, stack, f"{_STACK} The next layer reads that output."),
    "nasbench": _Form(
        graphs.nasbench_cell,
        ranks,
        "One cell. A node adds its inputs. The output concatenates them, then adds any skip.",
    ),
    "nasnet": _BLOCKS,
    "micro": _BLOCKS,
    "genetic": _Form(graphs.genetic_stages, ranks, "A node adds its inputs. A max pool lies between stages."),
    "flat": _Form(graphs.flat_cell, grid, f"{_MOTIF} Node 0 is the input and the last is the output."),
    "hierarchical": _Form(graphs.hierarchical_cell, grid, f"{_MOTIF} The cell's operations are the motifs."),
}
_EDGE_MEANINGS = {"input": "input", "skip": "skip", "mix": "learned mix of all layers"}


def picture_of(architecture: Architecture, title: str | None = None) -> Picture:
    space = architecture.space
    if is_own(space):
        table = choice_table(yaml.load(architecture.text(), yaml.BaseLoader))
        heading = title or Path(space).name  # A drawing is passed on, so it does not say where the file lay.
        return page(heading, "The choices that were made. The function's code says how they are wired.", table)
    form = _FORMS[space]
    found = form.graphs(architecture)
    body = _flowed([_panel(graph.title, form.layout(graph)) for graph in found], _WIDEST_ROW, _PANEL_GAP, _PANEL_GAP)
    heading = f"{title} ({space} space)" if title else f"An architecture of the {space} space"
    return page(heading, form.reading, body, _legend(found))


def page(title: str, reading: str, body: list[Mark], legend: Sequence[list[Mark]] = ()) -> Picture:
    """`reading` says how to read the body. The legend comes before it, as a deep stack is several screens long."""
    extent = bounds_of(body)
    width = min(max(extent.right - extent.left, _LEAST_TEXT_WIDTH), _WIDEST_ROW)
    parts = [_paragraph(title, width, heading=True), _paragraph(reading, width)]
    if legend:
        parts.append(_flowed(legend, width, 18, 6))
    marks: list[Mark] = []
    top: float = _MARGIN
    for part in parts:
        marks += placed(part, _MARGIN, top)
        top = bounds_of(marks).bottom + 10
    marks += placed(body, _MARGIN, top + 12)
    whole = bounds_of(marks)
    return Picture(title, marks, ceil(whole.right + _MARGIN), ceil(whole.bottom + _MARGIN))


def _paragraph(text: str, width: float, heading: bool = False) -> list[Mark]:
    size, colour = (16, INK) if heading else (12, GREY)
    lines = textwrap.wrap(text, int(width / _CHARACTER_WIDTH * 12 / size)) or [""]
    return [Label(0, 1.4 * size * index, line, size, colour, "start", heading) for index, line in enumerate(lines)]


def _panel(title: str, marks: list[Mark]) -> list[Mark]:
    return [Label(0, 0, title, 13, anchor="start", bold=True), *placed(marks, 0, 16)] if title else marks


def _flowed(groups: Sequence[list[Mark]], width: float, across: float, down: float) -> list[Mark]:
    """From left to right, in rows of up to `width`, with these gaps."""
    marks: list[Mark] = []
    left = top = 0.0
    for group in groups:
        extent = bounds_of(group)
        if marks and left + extent.right - extent.left > width:
            left, top = 0, bounds_of(marks).bottom + down
        marks += placed(group, left, top)
        left += extent.right - extent.left + across
    return marks


def _legend(found: Sequence[Graph]) -> list[list[Mark]]:
    edges = [edge for graph in found for edge in graph.edges]
    operations = {node.operation for graph in found for node in graph.nodes} | {edge.operation for edge in edges}
    kinds = {edge.kind for edge in edges}
    keys = [
        (_edge_key(kind, stacked=any(node.number for node in found[0].nodes)), meaning)
        for kind, meaning in _EDGE_MEANINGS.items()
        if kind in kinds
    ]
    for name, look in LOOKS.items():
        if name in operations:
            width = round(text_width(name, 11)) + 12
            keys.append((labelled(Box(-width / 2, 0, width, 16), name, name, 11), look.meaning))
    # The empty label gives every entry one height, so that they line up.
    return [[*key, Label(6, 0, meaning, 11, anchor="start"), Label(0, 0, "", 14)] for key, meaning in keys]


def _edge_key(kind: str, stacked: bool) -> list[Mark]:
    line = edge_line(kind, [(-30, 0), (0, 0)])
    return [line, junction(kind, -4, 0)] if stacked and kind != "input" else arrow(line)

"""The choices of a user's function, as a table. Only its code knows how they are wired, and that is never run here."""

import textwrap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from archscout.reports.drawing.marks import Box, Label, Mark, bounds_of, placed
from archscout.reports.drawing.style import EDGE_COLOURS, GREY, LOOKS

_LINE, _CHARACTERS_A_LINE = 16, 44


def choice_table(choices: Mapping[str, Any]) -> list[Mark]:
    names = [_lines(name) for name in choices]
    column = max((bounds_of(name).right for name in names), default=0) + 16
    marks: list[Mark] = []
    top = 0.0
    for name, answer in zip(names, choices.values(), strict=True):
        row = placed(name, 0, top + 4) + placed(_answer(answer), column, top)
        marks += row
        top = bounds_of(row).bottom + 8
    return marks or [Label(0, 0, "no choices", colour=GREY)]


def _lines(text: str) -> list[Label]:
    lines = textwrap.wrap(text, _CHARACTERS_A_LINE) or [""]
    return [Label(0, index * _LINE, line, anchor="start") for index, line in enumerate(lines)]


def _answer(answer: Any) -> list[Mark]:
    skips = isinstance(answer, list)
    lines = _lines(f"skips: {', '.join(map(str, answer)) or 'none'}" if skips else str(answer))
    left, top, right, bottom = bounds_of(lines)
    box = Box((left + right) / 2, (top + bottom) / 2, right - left + 16, bottom - top + 8)
    return [replace(box, outline=EDGE_COLOURS["skip"]) if skips else replace(box, fill=LOOKS["conv1"].fill), *lines]

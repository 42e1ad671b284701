"""The figure that explains the text space's input window."""

from archscout.reports.drawing.layouts.stack import BOX_HEIGHT, BOX_WIDTH, ROW, input_arrow
from archscout.reports.drawing.marks import Box, Label, Line, Mark, Picture
from archscout.reports.drawing.page import page
from archscout.reports.drawing.style import GREY, labelled
from archscout.spaces.pyramid import PUBLISHED_WINDOW

_LAYER = PUBLISHED_WINDOW + 2  # so that some layers lie outside its window


def window_figure() -> Picture:
    first, text_left = _LAYER - PUBLISHED_WINDOW, BOX_WIDTH / 2 + 12
    marks: list[Mark] = []
    for layer in range(_LAYER + 1):
        y, inside = layer * ROW, first <= layer < _LAYER
        box = Box(0, y, BOX_WIDTH, BOX_HEIGHT)
        # The operations' blues serve as highlights.
        marks += labelled(box, f"layer {layer}", "conv5" if layer == _LAYER else "conv1" if inside else None)
        if inside:
            marks += [*input_arrow(y, _LAYER * ROW), Label(text_left, y, f"index {_LAYER - 1 - layer}", anchor="start")]
        else:
            note = "reads one of the five" if layer == _LAYER else "too far back for an input, but may be a skip"
            marks.append(Label(text_left, y, note, colour=GREY, anchor="start"))
    x, top, bottom = text_left + 64, first * ROW - BOX_HEIGHT / 2, (_LAYER - 1) * ROW + BOX_HEIGHT / 2
    marks.append(Line([(x - 6, top), (x, top), (x, bottom), (x - 6, bottom)]))
    marks.append(Label(x + 10, (top + bottom) / 2, f"the window of layer {_LAYER}", anchor="start", bold=True))
    reading = (
        f"A layer's input is one of the {PUBLISHED_WINDOW} layers before it. "
        "In layer i, index r reads layer i - 1 - r. "
        "An index outside the window means the previous layer. Skips may come from any earlier layer."
    )
    return page("The input window of the text space", reading, marks)

"""A stack of layers with many skips.

A hundred skips drawn as arcs would be a tangle, so they form a triangle like the pyramid notation's. Each layer has a
row, which runs from its operation to its output on the diagonal. A lane falls from there, with a dot on every row
that takes it.
"""

from archscout.reports.drawing.graphs import Graph
from archscout.reports.drawing.marks import Box, Label, Line, Mark, arrow
from archscout.reports.drawing.style import GREY, edge_line, junction, labelled

ROW, BOX_WIDTH, BOX_HEIGHT = 34, 152, 20
_LANE, _OUTPUT_HEIGHT = 20, 18
_FAINT = "#b5b5b5"


def stack(graph: Graph) -> list[Mark]:
    rows = {node.name: index * ROW for index, node in enumerate(graph.nodes)}
    numbered = [node for node in graph.nodes if node.number]
    lanes = {node.name: BOX_WIDTH / 2 + 30 + index * _LANE for index, node in enumerate(numbered)}
    taps = [edge for edge in graph.edges if edge.kind != "input"]
    numbers = {node.name: node.number for node in numbered}
    # Arcs can touch, so a layer that does not read the one before also says which it reads.
    far = (edge for edge in graph.edges if edge.kind == "input" and rows[edge.target] - rows[edge.source] > ROW)
    reads = {edge.target: f" ← {numbers[edge.source]}" for edge in far}
    marks: list[Mark] = []
    for node in numbered:
        x, y = lanes[node.name], rows[node.name]
        marks.append(Line([(BOX_WIDTH / 2, y), (x, y)], _FAINT, 1))
        marks += _lane(x, y, [(rows[edge.target], edge.kind) for edge in taps if edge.source == node.name])
    if mixed := [edge for edge in taps if edge.kind == "mix"]:
        y = rows[mixed[-1].target]
        marks += arrow(edge_line("mix", [(lanes[mixed[-1].source], y), (BOX_WIDTH / 2, y)]))
    marks += [junction(edge.kind, lanes[edge.source], rows[edge.target], edge.description) for edge in taps]
    for node in graph.nodes:
        y, text = rows[node.name], f"{node.number}: {node.label}" if node.operation else node.label
        marks += labelled(
            Box(0, y, BOX_WIDTH, BOX_HEIGHT, tip=node.name), text + reads.get(node.name, ""), node.operation
        )
        if node.number:
            width = _OUTPUT_HEIGHT + 6 * (len(node.number) > 2)
            output = Box(lanes[node.name], y, width, _OUTPUT_HEIGHT, radius=9, tip=f"{node.name}'s output")
            marks += labelled(output, node.number, node.operation, 10)
    for edge in graph.edges:
        if edge.kind == "input":
            marks += input_arrow(rows[edge.source], rows[edge.target], edge.description)
    # The lanes' numbers again, for a reader at the far end of them.
    foot = max(rows.values()) + 16
    return marks + [Label(lanes[node.name], foot, node.number, 9, GREY) for node in numbered if mixed]


def _lane(x: float, top: float, taps: list[tuple[int, str]]) -> list[Mark]:
    """Dashed as far as the last skip, and then faint down to the mix of all layers."""
    last_skip = max((y for y, kind in taps if kind == "skip"), default=top)
    end = max((y for y, _ in taps), default=top)
    skips: list[Mark] = [edge_line("skip", [(x, top), (x, last_skip)])] if last_skip > top else []
    return skips + ([Line([(x, last_skip), (x, end)], _FAINT, 1)] if end > last_skip else [])


def input_arrow(source: float, target: float, tip: str = "") -> list[Mark]:
    """Straight down from the layer before, or else an arc on the left that is wider the further it reaches."""
    if target - source == ROW:
        points = [(0.0, source + BOX_HEIGHT / 2), (0.0, target - BOX_HEIGHT / 2)]
        return arrow(edge_line("input", points, tip=tip))
    side, reach = -BOX_WIDTH / 2, 38 * ((target - source) / ROW - 1) ** 0.7
    # It leaves low and arrives high, so that it does not seem to run on into the next arc.
    start, end = source + 5, target - 5
    points = [(side, start), (side - reach, start), (side - reach, end), (side, end)]
    return arrow(edge_line("input", points, curved=True, tip=tip))

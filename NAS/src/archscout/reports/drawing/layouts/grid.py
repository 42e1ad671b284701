"""A motif, in which nearly every pair of nodes has an edge with an operation on it.

The nodes lie on a diagonal. An edge leaves its source's column, passes its operation and joins its target's row.
"""

from archscout.reports.drawing.graphs import Graph
from archscout.reports.drawing.marks import Box, Mark, arrow
from archscout.reports.drawing.style import edge_line, labelled

_COLUMN, _ROW, _NODE = 92, 48, 22
_OPERATION_WIDTH, _OPERATION_HEIGHT = 70, 18


def grid(graph: Graph) -> list[Mark]:
    places = {node.name: (index * _COLUMN, index * _ROW) for index, node in enumerate(graph.nodes)}
    marks: list[Mark] = []
    for edge in graph.edges:
        (left, top), (right, bottom) = places[edge.source], places[edge.target]
        x, y = left + _COLUMN / 2 + 2, bottom - _ROW / 2
        # The last bend slants towards the target, and so shows which way the row runs.
        way_in = [(left, top + _NODE / 2), (left, y - 7), (left + 7, y), (x, y)]
        way_out = [(x, bottom - 7), (x + 7, bottom), (right - _NODE / 2, bottom)]
        marks += arrow(edge_line("input", way_in + way_out, tip=edge.description))
        box = Box(x, y, _OPERATION_WIDTH, _OPERATION_HEIGHT)
        marks += labelled(box, str(edge.operation), edge.operation, 11)
    for node in graph.nodes:
        marks += labelled(Box(*places[node.name], _NODE, _NODE, radius=_NODE / 2, tip=node.name), node.label)
    return marks

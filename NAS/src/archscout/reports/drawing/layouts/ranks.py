"""A cell, flowing from top to bottom, by Sugiyama's method.

Each node goes in the rank after its last source. An edge gets a slot of its own in every rank that it passes, so it
never runs through a box. The slots are then ordered so that few edges cross.
"""

from collections import defaultdict
from itertools import accumulate, combinations, pairwise
from statistics import fmean

from archscout.reports.drawing.graphs import Edge, Graph
from archscout.reports.drawing.marks import Box, Mark, Point, arrow, text_width
from archscout.reports.drawing.style import edge_line, labelled

_RANK, _HEIGHT, _GAP, _SWEEPS = 84, 22, 14, 8

_Slot = str | tuple[Edge, int]  # a node's name, or an edge and a rank that it passes
_Link = tuple[_Slot, _Slot]


def ranks(graph: Graph) -> list[Mark]:
    rank_of: dict[_Slot, int] = {}
    for node in graph.nodes:
        rank_of[node.name] = max((rank_of[e.source] + 1 for e in graph.edges if e.target == node.name), default=0)
    routes: dict[Edge, list[_Slot]] = {}
    for edge in graph.edges:
        passed: dict[_Slot, int] = {
            (edge, rank): rank for rank in range(rank_of[edge.source] + 1, rank_of[edge.target])
        }
        rank_of |= passed
        routes[edge] = [edge.source, *passed, edge.target]
    links = [link for route in routes.values() for link in pairwise(route)]
    rows = [[slot for slot in rank_of if rank_of[slot] == rank] for rank in range(max(rank_of.values()) + 1)]
    widths: dict[_Slot, float] = defaultdict(float)
    widths.update({node.name: max(44, round(text_width(node.label)) + 16) for node in graph.nodes})
    xs = _positions(_untangled(rows, links), links, widths)

    def port(slot: _Slot, other: _Slot, others: list[_Slot]) -> float:
        """Edges meet a box side by side, in the order of where they come from or go to."""
        step = min(12, widths[slot] / (len(others) + 1))
        return xs[slot] + step * (sorted(others, key=xs.__getitem__).index(other) - (len(others) - 1) / 2)

    marks: list[Mark] = []
    for edge, route in routes.items():
        points: list[Point] = []
        for upper, lower in pairwise(route):
            start = port(upper, lower, [b for a, b in links if a == upper]), rank_of[upper] * _RANK + _HEIGHT / 2
            end = port(lower, upper, [a for a, b in links if b == lower]), rank_of[lower] * _RANK - _HEIGHT / 2
            # The bend ends early, which leaves a straight stretch for the arrow's head.
            bent = end[0], end[1] - 7
            points += (_bend(points[-1], start) if points else [start]) + _bend(start, bent) + _bend(bent, end)
        marks += arrow(edge_line(edge.kind, points, curved=True, tip=edge.description))
    for node in graph.nodes:
        box = Box(xs[node.name], rank_of[node.name] * _RANK, widths[node.name], _HEIGHT, tip=node.name)
        marks += labelled(box, node.label, node.operation)
    return marks


def _bend(start: Point, end: Point) -> list[Point]:
    middle = (start[1] + end[1]) / 2
    return [(start[0], middle), (end[0], middle), end]


def _untangled(rows: list[list[_Slot]], links: list[_Link]) -> list[list[_Slot]]:
    """Sweep down and up, sorting each rank by where its neighbours in the one before lie. Keep the best sweep."""
    tried = [rows]
    for sweep in range(_SWEEPS):
        rows, downwards = list(rows), sweep % 2 == 0
        directed = links if downwards else [(lower, upper) for upper, lower in links]
        for settled, rank in pairwise(range(len(rows))[:: 1 if downwards else -1]):
            pull = {slot: [rows[settled].index(a) for a, b in directed if b == slot] for slot in rows[rank]}
            middle = {slot: fmean(places or [0]) for slot, places in pull.items()}
            rows[rank] = sorted(rows[rank], key=middle.__getitem__)
        tried.append(rows)
    return min(tried, key=lambda rows: _crossings(rows, links))


def _crossings(rows: list[list[_Slot]], links: list[_Link]) -> int:
    place = {slot: index for row in rows for index, slot in enumerate(row)}
    between = ([(place[upper], place[lower]) for upper, lower in links if upper in row] for row in rows)
    return sum((a - c) * (b - d) < 0 for pairs in between for (a, b), (c, d) in combinations(pairs, 2))


def _positions(rows: list[list[_Slot]], links: list[_Link], widths: dict[_Slot, float]) -> dict[_Slot, float]:
    """Draw each slot towards its neighbours, as far as the order and the gaps of its rank allow."""
    xs = {slot: 0.0 for row in rows for slot in row}
    neighbours = {slot: [a if b == slot else b for a, b in links if slot in (a, b)] for slot in xs}
    for row in (rows + rows[::-1]) * _SWEEPS:
        wanted = [fmean(xs[other] for other in neighbours[slot]) for slot in row]
        offsets = list(accumulate(((widths[a] + widths[b]) / 2 + _GAP for a, b in pairwise(row)), initial=0.0))
        slack = [x - offset for x, offset in zip(wanted, offsets, strict=True)]
        # Pushing overlaps to the right and to the left both keep the gaps, and so does the mean of the two.
        for index, slot in enumerate(row):
            xs[slot] = offsets[index] + (max(slack[: index + 1]) + min(slack[index:])) / 2
    return xs

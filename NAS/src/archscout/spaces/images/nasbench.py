"""The space of NAS-Bench-101 (Ying et al. 2019)."""

from itertools import compress
from operator import itemgetter

from archscout.networks.annotations import value_choice
from archscout.networks.symbols import Symbol, scope
from archscout.networks.units import LeadingChannels, Norm, Pool
from archscout.spaces.images.building import STACKS, add, concatenate, conv, edge_choice, pool, pooled_classifier, stem
from archscout.spaces.nasbench_cell import (
    INNER_NODES,
    OPERATIONS,
    OUTPUT,
    POSSIBLE_EDGES,
    Cell,
    Edge,
    broken_rule,
)
from archscout.spaces.settings import ImageSpaceSettings
from general_controller.decisions import Choices

_NORM = Norm(relu=True, momentum=0.997)
_CONV_SIZES = {"conv3x3": 3, "conv1x1": 1}

_EDGE_DECISIONS = [f"edge_{source}_{target}" for source, target in POSSIBLE_EDGES]
_OPERATION_DECISIONS = [f"node_{node}/op" for node in INNER_NODES]
_edge_answers = itemgetter(*_EDGE_DECISIONS)


def network(images: Symbol, settings: ImageSpaceSettings, classes: int) -> Symbol:
    # The wiring sets each node's width, so the whole cell is chosen before any of it is built.
    edges = tuple(compress(POSSIBLE_EDGES, map(edge_choice, _EDGE_DECISIONS)))
    cell = Cell(edges, tuple(value_choice(name, OPERATIONS) for name in _OPERATION_DECISIONS))
    x = stem(images, settings.width, settings, _NORM)
    for stack in range(STACKS):
        with scope(f"stack_{stack}"):
            for index in range(settings.layers):
                with scope(f"cell_{index}"):
                    x = _cell(x, cell, settings.width << stack)
            x = Pool("max", 2, 2)(x)
    return pooled_classifier(x, settings, classes)


def valid(choices: Choices) -> bool:
    return broken_rule(_edges(choices)) is None


def canonical(choices: Choices) -> Choices:
    return {"hash": Cell(_edges(choices), tuple(str(choices[name]) for name in _OPERATION_DECISIONS)).hash()}


def _edges(choices: Choices) -> tuple[Edge, ...]:
    return tuple(compress(POSSIBLE_EDGES, map("yes".__eq__, _edge_answers(choices))))


def _cell(x: Symbol, cell: Cell, width: int) -> Symbol:
    nodes: dict[int, Symbol] = {}
    for node, channels in sorted(cell.widths(width).items()):
        with scope(f"node_{node}"):
            terms = [
                _cut(nodes[source], channels) if source else _projected(x, channels) for source in cell.sources(node)
            ]
            nodes[node] = _operation(add(terms), cell.operation(node))
    with scope("output"):
        if not nodes:
            return _projected(x, width)
        joined = concatenate([nodes[source] for source in cell.sources(OUTPUT) if source])
        return add([joined, _projected(x, width)]) if (0, OUTPUT) in cell.edges else joined


def _projected(x: Symbol, width: int) -> Symbol:
    with scope("from_input"):
        return conv(x, width, norm=_NORM)


def _cut(x: Symbol, width: int) -> Symbol:
    return x if x.channels == width else LeadingChannels(width)(x)


def _operation(x: Symbol, name: str) -> Symbol:
    with scope(name):
        return conv(x, x.channels, _CONV_SIZES[name], norm=_NORM) if name in _CONV_SIZES else pool(x, "max")

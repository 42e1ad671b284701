"""The Flat and Hierarchical spaces (Liu et al. 2018). A motif is a graph whose edges are motifs one level down."""

from collections.abc import Callable, Sequence
from functools import partial

from archscout.networks.annotations import value_choice
from archscout.networks.symbols import Symbol, scope
from archscout.networks.units import Depthwise, Norm
from archscout.spaces.images.building import (
    STACKS,
    add,
    concatenate,
    conv,
    pool,
    pooled_classifier,
    separable,
    share_of_projection,
    stem,
)
from archscout.spaces.notations.motifs import CELL_NODES, FLAT_NODES, MOTIF_NODES, MOTIFS, PRIMITIVES, pairs
from archscout.spaces.settings import ImageSpaceSettings
from general_controller.decisions import Choices

# With an offset of 0, gradients grow by a fifth at each of these, and a path may cross more than a hundred.
_NORM = Norm(relu=True, lifted=True)

_NO_EDGE = "none"
_PRIMITIVES = tuple(PRIMITIVES.values())
_MOTIFS = tuple(f"motif_{number}" for number in MOTIFS)

# For each node after the first, the nodes that it reads and what lies on those edges.
_Wiring = list[dict[int, str]]


def flat(images: Symbol, settings: ImageSpaceSettings, classes: int) -> Symbol:
    wiring = _choose("cell", FLAT_NODES, _PRIMITIVES)
    return _network(images, settings, classes, partial(_motif, wiring, settings.form == "shareable"))


def hierarchical(images: Symbol, settings: ImageSpaceSettings, classes: int) -> Symbol:
    motifs = {name: _choose(name, MOTIF_NODES, _PRIMITIVES) for name in _MOTIFS}
    wiring, projected = _choose("cell", CELL_NODES, _MOTIFS), settings.form == "shareable"

    def cell(x: Symbol, width: int) -> Symbol:
        # Weights go by an edge's position, whichever motif lies on it.
        return _graph(wiring, projected, x, width, lambda name, node: _motif(motifs[name], projected, node, width))

    return _network(images, settings, classes, cell)


def canonical(choices: Choices) -> Choices:
    """Hierarchical's cell with its motifs written out, since their numbers and the unused ones have no effect."""
    return {
        name: [str(choices[inner]) for inner in choices if inner.startswith(f"{motif}/")]
        for name, motif in choices.items()
        if name.startswith("cell/")
    }


def _choose(graph: str, nodes: int, options: Sequence[str]) -> _Wiring:
    wiring: _Wiring = [{} for _ in range(1, nodes)]
    for source, target in pairs(nodes):
        offered = options if target == source + 1 else (*options, _NO_EDGE)
        if (chosen := value_choice(f"{graph}/edge_{source}_{target}", offered)) != _NO_EDGE:
            wiring[target - 1][source] = chosen
    return wiring


def _network(x: Symbol, settings: ImageSpaceSettings, classes: int, cell: Callable[[Symbol, int], Symbol]) -> Symbol:
    x = stem(x, settings.width, settings, _NORM)
    for index in range(STACKS * settings.layers):
        stack, place = divmod(index, settings.layers)
        width = settings.width << stack
        if index:
            with scope(f"before_cell_{index}"):
                x = separable(x, width, stride=1 if place else 2, norm=_NORM)
        with scope(f"cell_{index}"):
            x = cell(x, width)
    return pooled_classifier(x, settings, classes)


def _motif(wiring: _Wiring, projected: bool, x: Symbol, width: int) -> Symbol:
    last = _graph(wiring, projected, x, width, partial(_primitive, width))
    with scope("closing"):
        return last if projected else conv(last, x.channels, norm=_NORM)


def _graph(wiring: _Wiring, projected: bool, x: Symbol, width: int, edge: Callable[[str, Symbol], Symbol]) -> Symbol:
    nodes = [x]
    for target, sources in enumerate(wiring, 1):
        with scope(f"node_{target}"):
            parts = []
            for source, name in sources.items():
                with scope(f"from_{source}"):
                    part = edge(name, nodes[source])
                    parts.append(share_of_projection(part, width, "projection") if projected else part)
            nodes.append(_NORM(add(parts)) if projected else concatenate(parts))
    return nodes[-1]


def _primitive(width: int, name: str, x: Symbol) -> Symbol:
    with scope(name):
        match name:
            case "conv1":
                return conv(x, width, norm=_NORM)
            case "depthwise3":
                return _NORM(Depthwise(3)(x))
            case "sep3":
                return separable(x, width, norm=_NORM)
            case "id":
                return x
            case _:
                return pool(x, name)

"""The space of Genetic CNN (Xie and Yuille 2017)."""

from functools import cache
from itertools import permutations

from archscout.networks.symbols import Symbol, scope
from archscout.networks.units import Dense, Flatten, Pool
from archscout.spaces.images.building import add, classifier, conv, edge_choice, pool
from archscout.spaces.notations.genetic import STAGE_NODES
from archscout.spaces.settings import ImageSpaceSettings
from general_controller.decisions import Choices

_CONV_SIZE = 5
_HIDDEN_PER_CHANNEL = 16  # 1,024 at the published width

_Edges = tuple[tuple[int, int], ...]


def network(images: Symbol, settings: ImageSpaceSettings, classes: int) -> Symbol:
    x, shrink = images, settings.stem_stride
    if shrink > 1:
        with scope("stem"):
            x = Pool("average", shrink, shrink)(x)
    for stage, nodes in enumerate(STAGE_NODES):
        edges = tuple(edge for name, edge in _possible_edges(stage).items() if edge_choice(name))
        with scope(f"stage_{stage}"):
            x = _stage(pool(x, "max", 2) if stage else x, nodes, edges, settings.width << stage)
    with scope("head"):
        hidden = Dense(_HIDDEN_PER_CHANNEL * settings.width, relu=True)(Flatten()(x))
    return classifier(hidden, settings, classes)


def canonical(choices: Choices) -> Choices:
    """A stage's nodes are all alike, so their numbering has no effect."""
    return {
        f"stage_{stage}": _least_numbering(
            nodes, tuple(edge for name, edge in _possible_edges(stage).items() if choices[name] == "yes")
        )
        for stage, nodes in enumerate(STAGE_NODES)
    }


def _possible_edges(stage: int) -> dict[str, tuple[int, int]]:
    pairs = ((source, target) for target in range(2, STAGE_NODES[stage] + 1) for source in range(1, target))
    return {f"stage_{stage}/edge_{source}_{target}": (source, target) for source, target in pairs}


@cache
def _least_numbering(nodes: int, edges: _Edges) -> str:
    orders = permutations(range(nodes))
    return str(min(sorted((order[source - 1], order[target - 1]) for source, target in edges) for order in orders))


def _stage(x: Symbol, count: int, edges: _Edges, width: int) -> Symbol:
    nodes: dict[int, Symbol] = {}
    for node in range(1, count + 1):
        terms = [nodes[source] for source, target in edges if target == node]
        # The stage's input has another width than its nodes, so reading it takes another kernel.
        with scope(f"node_{node}" if terms else f"node_{node}_from_input"):
            nodes[node] = conv(add(terms or [x]), width, _CONV_SIZE)
    read = {source for source, _ in edges}
    with scope("output"):
        return conv(add([nodes[node] for node in nodes if node not in read]), width, _CONV_SIZE)

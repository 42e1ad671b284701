"""An architecture as nodes and edges, read from its notation. Where they go on the page is decided in `layouts/`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from archscout.spaces.architecture import Architecture
from archscout.spaces.nasbench_cell import OUTPUT
from archscout.spaces.notations import blocks, genetic, macro, motifs, nasbench
from archscout.spaces.pyramid import Pyramid
from archscout.spaces.settings import OPERATIONS, NetworkSettings


class Node(NamedTuple):
    name: str
    label: str
    operation: str | None = None
    number: str = ""  # what a layer's output is called


class Edge(NamedTuple):
    source: str
    target: str
    kind: Literal["input", "skip", "mix"] = "input"
    operation: str | None = None  # in a motif, operations lie on the edges

    @property
    def description(self) -> str:
        return f"{self.operation or self.kind}: {self.source} → {self.target}"


class Graph(NamedTuple):
    """Every edge leads to a later node."""

    title: str
    nodes: list[Node]
    edges: list[Edge]


def text_layers(architecture: Architecture) -> list[Graph]:
    window = architecture.within(NetworkSettings()).window
    nodes, edges = [Node("stem", "stem")], []
    # Going through the genes puts an input index that is outside the window right.
    for index, (back, operation, *skips) in enumerate(Pyramid.from_genes(architecture.genes, window).rows):
        layer = _layer(index, OPERATIONS[operation])
        edges.append(Edge(nodes[index - back].name, layer.name))
        edges += _skips(nodes[1:], skips, layer)
        nodes.append(layer)
    edges += [Edge(layer.name, "output", "mix") for layer in nodes[1:]]
    return [Graph("", [*nodes, Node("output", "output")], edges)]


def macro_layers(architecture: Architecture) -> list[Graph]:
    nodes, edges = [Node("stem", "stem", number="s")], []
    genes = iter(architecture.genes.tolist())
    for index, operation in enumerate(genes):
        layer, skips = _layer(index, macro.OPERATIONS[operation]), list(islice(genes, index))
        edges += [Edge(nodes[-1].name, layer.name), *_skips(nodes[:-1], skips, layer)]
        nodes.append(layer)
    return [Graph("", [*nodes, Node("output", "output")], [*edges, Edge(nodes[-1].name, "output")])]


def nasbench_cell(architecture: Architecture) -> list[Graph]:
    cell = nasbench.cell_of(architecture.genes.tolist())
    nodes = {
        0: Node("input", "input"),
        **{node: _operation(f"node_{node}", cell.operation(node)) for node in cell.inner_nodes},
        OUTPUT: Node("output", "output"),
    }
    skip = (0, OUTPUT) if cell.inner_nodes else None
    edges = [Edge(nodes[a].name, nodes[b].name, "skip" if (a, b) == skip else "input") for a, b in cell.edges]
    return [Graph("", list(nodes.values()), edges)]


def block_cells(architecture: Architecture) -> list[Graph]:
    genes = iter(architecture.genes.tolist())
    return [_block_cell(kind, offered, genes) for kind, offered in blocks.OPERATIONS[architecture.space].items()]


def genetic_stages(architecture: Architecture) -> list[Graph]:
    bits = iter(architecture.genes.tolist())
    return [_stage(stage, count, bits) for stage, count in enumerate(genetic.STAGE_NODES)]


def flat_cell(architecture: Architecture) -> list[Graph]:
    return [_motif("cell", motifs.FLAT_NODES, "".join(architecture.text().split()))]


def hierarchical_cell(architecture: Architecture) -> list[Graph]:
    """The cell, and then the motifs that it uses."""
    *groups, cell = architecture.text().split()
    used = [(number, group) for number, group in zip(motifs.MOTIFS, groups, strict=True) if number in cell]
    inner = [_motif(f"motif_{number}", motifs.MOTIF_NODES, group) for number, group in used]
    return [_motif("cell", motifs.CELL_NODES, cell), *inner]


def _operation(name: str, operation: str) -> Node:
    return Node(name, operation, operation)


def _layer(index: int, operation: str) -> Node:
    return Node(f"layer_{index}", operation, operation, str(index))


def _skips(earlier: Sequence[Node], bits: Sequence[int], layer: Node) -> list[Edge]:
    return [Edge(source.name, layer.name, "skip") for source, bit in zip(earlier, bits, strict=True) if bit]


def _block_cell(kind: str, offered: Sequence[str], genes: Iterator[int]) -> Graph:
    states = [Node("state_0", "0: last cell"), Node("state_1", "1: the cell before")]
    nodes, edges = list(states), []
    for block in range(blocks.BLOCKS):
        total = Node(f"state_{len(states)}", f"{len(states)}: add")
        for side in blocks.SIDES:
            source, term = states[next(genes)], _operation(f"block_{block}/{side}", offered[next(genes)])
            nodes.append(term)
            edges += [Edge(source.name, term.name), Edge(term.name, total.name)]
        nodes.append(total)
        states.append(total)
    return Graph(f"{kind} cell", [*nodes, Node("output", "output")], edges + _unread_to_output(states, edges))


def _stage(stage: int, count: int, bits: Iterator[int]) -> Graph:
    nodes = [Node(f"node_{number}", f"{number}: conv5", "conv5") for number in range(1, count + 1)]
    edges = []
    for index, node in enumerate(nodes):
        sources = [earlier.name for earlier in nodes[:index] if next(bits)]
        edges += [Edge(source, node.name) for source in sources or ["input"]]
    ends = Node("input", "input"), Node("output", "output: conv5", "conv5")
    return Graph(f"stage {stage}", [ends[0], *nodes, ends[1]], edges + _unread_to_output(nodes, edges))


def _unread_to_output(nodes: Sequence[Node], edges: Sequence[Edge]) -> list[Edge]:
    read = {edge.source for edge in edges}
    return [Edge(node.name, "output") for node in nodes if node.name not in read]


def _motif(title: str, count: int, characters: str) -> Graph:
    nodes = [Node(f"node_{number}", str(number)) for number in range(count)]
    edges = [
        Edge(nodes[source].name, nodes[target].name, operation=motifs.PRIMITIVES.get(character, f"motif_{character}"))
        for (source, target), character in zip(motifs.pairs(count), characters, strict=True)
        if character != "-"
    ]
    return Graph(title, nodes, edges)

"""A NAS-Bench-101 cell as a graph: its rules, its hash and the widths of its nodes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

Edge = tuple[int, int]

NODES = 7
OUTPUT = NODES - 1
INNER_NODES = range(1, OUTPUT)
POSSIBLE_EDGES = tuple(combinations(range(NODES), 2))
MOST_EDGES = 9
OPERATIONS = ("conv3x3", "conv1x1", "maxpool3x3")  # in the order that the hash numbers them


def broken_rule(edges: Sequence[Edge]) -> str | None:
    """Why these edges make no cell, if they do not."""
    if not 1 <= len(edges) <= MOST_EDGES:
        return f"It has {len(edges)} edges, but a cell has from 1 to {MOST_EDGES}."
    # With no cycles, every node is on a path if each inner one that is entered is also left.
    if dangling := ({source for source, _ in edges} ^ {target for _, target in edges}) - {0, OUTPUT}:
        return f"Node {min(dangling)} has an edge, but lies on no path from the input to the output."
    return None


@dataclass(frozen=True)
class Cell:
    """Node 0 is the input and node 6 the output. `operations` are those of nodes 1 to 5, in use or not."""

    edges: tuple[Edge, ...]
    operations: tuple[str, ...]

    @property
    def inner_nodes(self) -> list[int]:
        """Those in use."""
        return sorted({target for _, target in self.edges} - {OUTPUT})

    def operation(self, node: int) -> str:
        return self.operations[node - 1]

    def sources(self, node: int) -> list[int]:
        return [source for source, target in self.edges if target == node]

    def targets(self, node: int) -> list[int]:
        return [target for source, target in self.edges if source == node]

    def widths(self, total: int) -> dict[int, int]:
        """The channels of each inner node. Those that feed the output divide `total` among them."""
        feeding = [node for node in self.sources(OUTPUT) if node]
        widths = {node: total // len(feeding) + (rank < total % len(feeding)) for rank, node in enumerate(feeding)}
        for node in reversed(self.inner_nodes):
            if node not in widths:
                widths[node] = max(widths[target] for target in self.targets(node))
        return widths

    def hash(self) -> str:
        """The key of the cell in NAS-Bench-101. Renumbering the nodes does not change it."""
        labels = {0: -1, OUTPUT: -2} | {node: OPERATIONS.index(self.operation(node)) for node in self.inner_nodes}
        around = [(node, self.sources(node), self.targets(node)) for node in labels]
        hashes = {node: _md5(str((len(targets), len(sources), labels[node]))) for node, sources, targets in around}
        for _ in labels:
            hashes = {
                node: _md5(f"{_joined(hashes, sources)}|{_joined(hashes, targets)}|{hashes[node]}")
                for node, sources, targets in around
            }
        return _md5(str(sorted(hashes.values())))


def _joined(hashes: dict[int, str], nodes: list[int]) -> str:
    return "".join(sorted(map(hashes.__getitem__, nodes)))


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()

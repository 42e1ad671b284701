"""A Nasbench cell as its edges and then its inner nodes' operations: `01 03 12 23 conv3x3 conv3x3`."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

from archscout.spaces.nasbench_cell import (
    INNER_NODES,
    NODES,
    OPERATIONS,
    OUTPUT,
    POSSIBLE_EDGES,
    Cell,
    Edge,
    broken_rule,
)
from general_controller.decisions import ArchitectureError


def read(text: str) -> list[int]:
    words = re.findall(r"[^\s,;]+", text)
    edges = [(int(word[0]), int(word[1])) for word in words if re.fullmatch("[0-9]{2}", word)]
    return _genes(edges, [word for word in words if not re.fullmatch("[0-9]{2}", word)])


def read_matrix(matrix: Any, operations: Any) -> list[int]:
    """The form of NAS-Bench-101 itself, in which `operations` begin with "input" and end with "output"."""
    if not (isinstance(operations, list) and operations[:1] + operations[-1:] == ["input", "output"]):
        raise ArchitectureError('Its "ops" must be a list that begins with "input" and ends with "output".')
    nodes = len(operations)
    if not isinstance(matrix, list) or [isinstance(row, list) and len(row) for row in matrix] != [nodes] * nodes:
        raise ArchitectureError(f'It has {nodes} "ops", so its "matrix" needs {nodes} rows of {nodes} numbers.')
    if any(entry not in (0, 1) for row in matrix for entry in row):
        raise ArchitectureError('Its "matrix" has an entry that is neither 0 nor 1.')
    edges = [(source, target) for source, row in enumerate(matrix) for target, entry in enumerate(row) if entry]
    return _genes(edges, list(map(str, operations[1:-1])))


def write(genes: list[int]) -> str:
    cell = cell_of(genes)
    number = {node: index for index, node in enumerate([0, *cell.inner_nodes, OUTPUT])}
    edges = [f"{number[source]}{number[target]}" for source, target in cell.edges]
    return " ".join([*edges, *map(cell.operation, cell.inner_nodes)])


def cell_of(genes: Sequence[int]) -> Cell:
    operations = tuple(OPERATIONS[gene] for gene in genes[len(POSSIBLE_EDGES) :])
    return Cell(tuple(compress(POSSIBLE_EDGES, genes)), operations)


def _genes(edges: list[Edge], names: list[str]) -> list[int]:
    operations = [name.removesuffix("-bn-relu") for name in names]
    if unknown := [name for name in operations if name not in OPERATIONS]:
        raise ArchitectureError(
            f"{unknown[0][:40]!r} is neither an edge, as 01 is, nor one of {', '.join(OPERATIONS)}."
        )
    last = len(operations) + 1
    if last >= NODES:
        raise ArchitectureError(f"It has {last + 1} nodes, and the limit is {NODES}.")
    for source, target in edges:
        if source >= target:
            raise ArchitectureError(f"Edge {source}{target} must go from a lower node to a higher one.")
        if target > last:
            raise ArchitectureError(
                f"It has edge {source}{target}, but {last - 1} operations make node {last} the output."
            )
    placed = sorted({(source, OUTPUT if target == last else target) for source, target in edges})
    if rule := broken_rule(placed):
        raise ArchitectureError(rule)
    unused = [0] * (len(INNER_NODES) - len(operations))
    return [*(int(edge in placed) for edge in POSSIBLE_EDGES), *map(OPERATIONS.index, operations), *unused]

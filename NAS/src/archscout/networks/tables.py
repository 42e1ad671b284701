"""The weights of a stack as a few tables, so that an architecture's weights are just a choice of rows."""

import math
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.networks.annotations import Tensor
from archscout.networks.blocks import Block, Weights
from archscout.networks.stack import Stack, Wiring


class Tables(NamedTuple):
    """Something for each table: its values, its gradients or the rows in use.

    Outside `vectors`, a row holds the flattened weights of a block, then zeros.
    """

    vectors: Any  # a row for each word
    stem: Any  # one row for all the stem's blocks
    operations: Any  # a row for each operation of each layer
    joins: Any  # a row for each layer
    head: Any  # one row


def read_tables(stack: Stack) -> Tables:
    """The present weights of the stack's Keras layers."""
    vectors, operations = ops.convert_to_numpy(stack.embedding.embeddings), stack.operations
    return _tables(stack, vectors, operations, lambda block: block.own_weights.values())


def fresh_tables(stack: Stack, wiring: Wiring, vectors: NDArray[np.float32]) -> Tables:
    """New weights for one architecture alone: `operations` has just one row for each layer."""
    return _tables(stack, vectors, stack.chosen_operations(wiring), Block.fresh_weights)


def named_weights(stack: Stack, wiring: Wiring, used: Tables, moments: NDArray) -> dict[str, NDArray[np.float32]]:
    """What the fixed network holds after its stem, by layer and weight. `used` and `moments` have a row a layer."""
    blocks = [(stack.head, used.head[0], None)]
    for index, (layer, operation) in enumerate(zip(stack.layers, stack.chosen_operations(wiring), strict=True)):
        blocks.append((operation, used.operations[index], moments[index, 0]))
        if layer.join and wiring.skip_counts[index]:
            blocks.append((layer.join, used.joins[index], moments[index, 1]))
    named: dict[str, NDArray[np.float32]] = {}
    for block, row, averages in blocks:
        weights = dict(unflatten(block, row))
        if "scale" in weights and averages is not None:
            weights |= {"moving_mean": averages[0], "moving_variance": averages[1]}
        named |= {f"{block.name}/{name}": ops.convert_to_numpy(weight) for name, weight in weights.items()}
    return named


def rows_in_use(stack: Stack, wiring: Wiring, words: NDArray[np.int32], alone: bool = False) -> Tables:
    """The rows that one architecture and these words need: one of `operations` and one of `joins` for each layer."""
    layers = np.arange(len(stack.layers), dtype=np.int32)
    only_row = np.zeros(1, np.int32)
    # A layer without skips points at the first layer's join, which does not exist and so stays zero.
    joins = np.where(wiring.skip_counts > 0, layers, 0)
    operations = layers if alone else layers * len(stack.layers[0].operations) + wiring.operations
    return Tables(words, only_row, operations, joins, only_row)


def unflatten(block: Block, row: Tensor) -> Weights:
    shapes = {name: weight.shape for name, weight in block.own_weights.items()}
    pieces = cut(row, [math.prod(shape) for shape in shapes.values()])
    return {name: ops.reshape(piece, shape) for (name, shape), piece in zip(shapes.items(), pieces, strict=True)}


def cut(row: Tensor, sizes: list[int]) -> list[Tensor]:
    """The leading pieces of a row. One split, rather than slices, makes the gradient one concatenation."""
    return list(ops.split(row, list(accumulate(sizes))))[: len(sizes)] if sizes else []


def _tables(
    stack: Stack, vectors: NDArray[np.float32], operations: list[Block], read: Callable[[Block], Iterable[Tensor]]
) -> Tables:
    def table(rows: list[list[Block]], width: int = 0) -> NDArray[np.float32]:
        filled = np.zeros((len(rows), max(1, width, *(sum(block.size for block in row) for row in rows))), np.float32)
        for index, blocks in enumerate(rows):
            if weights := [ops.convert_to_numpy(weight).ravel() for block in blocks for weight in read(block)]:
                flat = np.concatenate(weights)
                filled[index, : len(flat)] = flat
        return filled

    return Tables(
        vectors=vectors,
        stem=table([stack.stem]),
        operations=table([[block] for block in operations], max(block.size for block in stack.operations)),
        joins=table([[layer.join] if layer.join else [] for layer in stack.layers]),
        head=table([[stack.head]]),
    )

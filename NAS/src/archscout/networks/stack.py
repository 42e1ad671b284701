"""Finds in a recorded graph the regular stack of layers that `loop.py` runs."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import keras
import numpy as np

from archscout.networks.annotations import Tensor, add
from archscout.networks.blocks import Block
from archscout.networks.graph import Graph, Step
from general_controller.decisions import DecisionSpace, Genes


class Wiring(NamedTuple):
    """An architecture as arrays, a row for each layer. State 0 is the stem's output, and state i + 1 is layer i's."""

    sources: Any  # the state that the layer reads
    operations: Any
    skip_counts: Any
    skips: Any  # (layers, layers): the states added to the operation's output come first


@dataclass(frozen=True)
class Layer:
    sources: list[int]  # the state behind each option of the input choice
    operations: list[Block]
    skips: list[int]  # the state behind each skip bit
    join: Block | None  # follows the sum of skips
    decisions: tuple[str, str, str]  # input, operation, skips


@dataclass(frozen=True)
class Stack:
    """An embedding, a stem, layers that each choose an input, an operation and skips, and a head over all layers."""

    embedding: keras.layers.Embedding
    stem: list[Block]
    layers: list[Layer]
    head: Block  # the loop hands it every state, the stem's too

    @classmethod
    def find(cls, graph: Graph) -> "Stack":
        _expect(not graph.unshareable, "layers that all keep one shape")
        head = _block_step(graph.output)
        outputs = head.inputs[:-1]
        states = {id(output): index for index, output in enumerate(outputs, 1)}
        # What the first layer reads is the stem's output.
        tensor = _choices_behind(outputs[0])[0].inputs[0]
        states[id(tensor)] = 0
        layers = [_read_layer(output, states) for output in outputs]
        stem: list[Block] = []
        while not isinstance(Step.making(tensor).operation, keras.layers.Embedding):
            step = _block_step(tensor)
            stem.insert(0, step.operation)
            tensor = step.inputs[0]
        kinds = {tuple(map(_kind, layer.operations)) for layer in layers}
        joins = {_kind(layer.join) for layer in layers if layer.join}
        _expect(len(kinds) == 1 and len(joins) <= 1, "the same candidates in every layer")
        return cls(Step.making(tensor).operation, stem, layers, head.operation)

    @property
    def operations(self) -> list[Block]:
        return [block for layer in self.layers for block in layer.operations]

    def chosen_operations(self, wiring: Wiring) -> list[Block]:
        return [layer.operations[index] for layer, index in zip(self.layers, wiring.operations, strict=True)]

    def wire(self, decisions: DecisionSpace, genes: Genes) -> Wiring:
        answers, depth = genes.tolist(), len(self.layers)
        sources, operations, skip_counts, skips = [], [], [], np.zeros((depth, depth), np.int32)
        for index, layer in enumerate(self.layers):
            (source,), (operation,), bits = (answers[decisions.slices[name]] for name in layer.decisions)
            taken = list(compress(layer.skips, bits))
            sources.append(layer.sources[source])
            operations.append(operation)
            skip_counts.append(len(taken))
            skips[index, : len(taken)] = taken
        return Wiring(*(np.asarray(part, np.int32) for part in (sources, operations, skip_counts, skips)))


def _read_layer(output: Tensor, states: dict[int, int]) -> Layer:
    source, operation, skip = _choices_behind(output)
    join, skipped = None, []
    if len(skip.inputs) > 1:
        join_step = _block_step(skip.inputs[1])
        total = _selection_step(join_step.inputs[0])
        _expect(total.operation.selection.merge is add and total.inputs[0] is skip.inputs[0], "skips that are added")
        join, skipped = join_step.operation, total.inputs[1:]
    _expect(all(id(tensor) in states for tensor in source.inputs + skipped), "layers that read only other layers")
    return Layer(
        sources=[states[id(tensor)] for tensor in source.inputs],
        operations=[_block_step(tensor).operation for tensor in operation.inputs],
        skips=[states[id(tensor)] for tensor in skipped],
        join=join,
        decisions=tuple(step.operation.selection.decision for step in (source, operation, skip)),
    )


def _choices_behind(output: Tensor) -> tuple[Step, Step, Step]:
    """The input, layer and skip choices that make a layer's output."""
    skip = _selection_step(output)
    operation = _selection_step(skip.inputs[0])
    read = [_block_step(candidate).inputs[0] for candidate in operation.inputs]
    _expect(all(tensor is read[0] for tensor in read), "candidates that read the same input")
    return _selection_step(read[0]), operation, skip


def _kind(block: Block) -> tuple[type, str]:
    return type(block), repr({key: value for key, value in block.get_config().items() if key != "name"})


def _block_step(tensor: Tensor) -> Step:
    step = Step.making(tensor)
    _expect(isinstance(step.operation, Block), f"a Block in place of {step.operation.name}")
    return step


def _selection_step(tensor: Tensor) -> Step:
    step = Step.making(tensor)
    _expect(step.selection is not None, "an input, a layer and a skip choice in every layer")
    return step


def _expect(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"This space cannot run as a stacked loop, which needs {what}.")

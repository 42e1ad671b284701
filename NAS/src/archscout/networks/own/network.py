"""One architecture of a recording, as a function of its weights."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import keras

from archscout.data.fingerprint import fingerprint
from archscout.networks.annotations import Tensor
from archscout.networks.backend import Work
from archscout.networks.graph import Graph, Step
from archscout.networks.own.calls import Call
from archscout.networks.own.recording import losing_masks_quietly
from archscout.networks.shared import walk
from general_controller.decisions import Choices

Values = Iterable[tuple[keras.Variable, Tensor]]  # to use in place of the variables' own


class Pass(NamedTuple):
    logits: Tensor
    losses: list[Tensor]  # that layers added
    latest: Callable[[keras.Variable], Tensor]  # a variable's value after the pass


class Network:
    """Its variables hold starting values, and never change. `work` is by a call's description."""

    def __init__(self, graph: Graph, calls: Mapping[Any, Call], choices: Choices, work: Mapping[str, Work]) -> None:
        self.graph, self.choices, self._by_node, self._work = graph, choices, calls, work
        self._steps = graph.live_steps(choices)
        self.calls = list(dict.fromkeys(calls[step.node] for _, step in self._steps if step.node in calls))

    @cached_property
    def trainable(self) -> dict[str, keras.Variable]:
        return {name: weight for call in self.calls for name, weight in call.trainable.items()}

    @cached_property
    def weights(self) -> list[keras.Variable]:
        """Trainable or not, in the order of their use."""
        return _distinct(call.weights for call in self.calls)

    @cached_property
    def seeds(self) -> list[keras.Variable]:
        return _distinct(call.seeds for call in self.calls)

    @cached_property
    def norms(self) -> list[keras.layers.BatchNormalization]:
        return _distinct(call.norms for call in self.calls)

    @property
    def parameters(self) -> int:
        return count_values(self.trainable.values())

    @property
    def multiply_adds(self) -> int:
        """For one example."""
        return sum(self.work_of(call).multiply_adds for call in self.calls)

    def work_of(self, call: Call) -> Work:
        return self._work[call.description]

    @property
    def digest(self) -> str:
        """The same for all choices that make the same calls on the same tensors."""
        digests = {id(self.graph.inputs): ""}
        numbers = {call: number for number, call in enumerate(self.calls)}
        for tensor, step in self._steps:
            sources = [digests[id(source)] for source in step.inputs]
            if step.selection:
                digests[id(tensor)] = fingerprint(sources) if len(sources) > 1 else sources[0]
            elif call := self._by_node.get(step.node):
                # The call's number tells a layer's output used twice from the outputs of two equal layers.
                output = list(map(id, step.node.outputs)).index(id(tensor))
                digests[id(tensor)] = fingerprint(call.description, numbers[call], output, sources)
        return digests[id(self.graph.output)]

    def run(self, x: Tensor, values: Values, training: Callable[[Call], bool] = lambda _: False) -> Pass:
        """`training` says which calls are made as in training."""
        tensors, losses = {id(self.graph.inputs): x}, []
        with keras.StatelessScope(values, collect_losses=True) as scope, losing_masks_quietly():

            def make(step: Step, tensors: dict[int, Tensor]) -> None:
                step.repeat(tensors, training(self._by_node[step.node]))
                # Called by itself, a layer first clears what it takes for its own losses of an earlier pass.
                losses.extend(scope.losses)
                scope.losses.clear()

            walk(self._steps, tensors, make)
        return Pass(tensors[id(self.graph.output)], losses, scope.get_current_value)


def count_values(variables: Iterable[keras.Variable]) -> int:
    return sum(math.prod(variable.shape) for variable in variables)


def _distinct(groups: Iterable[list[Any]]) -> list[Any]:
    return list({id(each): each for group in groups for each in group}.values())

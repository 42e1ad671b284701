"""The fixed network: a plain Keras model of one architecture, with weights of its own."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras

from archscout.networks.annotations import Builder, Selection, Tensor
from archscout.networks.graph import Declaration
from general_controller.decisions import ArchitectureError, Choices, Decision


def build_fixed(declare: Declaration, choices: Choices) -> keras.Model:
    return keras.Model(*follow(declare, choices))


def follow(declare: Declaration, choices: Choices) -> tuple[Any, Tensor]:
    """Run the declaration again and follow only the chosen branches, so that a choice is free to change shapes."""
    with _Follower(choices).listening():
        return declare()


def count_parameters(model: keras.Model) -> int:
    """Trainable weights, without embedding tables, whose size says more about the data than the network."""
    tables = {id(layer.embeddings) for layer in model.layers if isinstance(layer, keras.layers.Embedding)}
    return sum(math.prod(weight.shape) for weight in model.trainable_weights if id(weight) not in tables)


class _Follower(Builder):
    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self._choices = choices

    def decide(self, decision: Decision, candidates: Sequence[Tensor] = ()) -> None:
        super().decide(decision, candidates)
        if decision.name not in self._choices:
            raise ArchitectureError(
                f"The architecture makes no choice for {decision.name!r}. "
                "A choice that exists only some of the time must stand inside a candidate of a layer_choice."
            )

    def select(self, selection: Selection, branches: Sequence[Callable[[], Tensor]]) -> Tensor:
        return selection.merged([branches[index]() for index in selection.taken(self._choices)])

    def value(self, decision: Decision) -> int:
        return decision.options.index(self._choices[decision.name])

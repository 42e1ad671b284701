"""One architecture as its units in running order, with what it costs and its form in Keras."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from archscout.networks.graph import in_running_order
from archscout.networks.symbols import Symbol, Weight
from archscout.networks.units import Drop, Norm, WithAuxiliary

MOMENTS = "moving_mean", "moving_variance"  # of a normalisation, as Keras names them


@dataclass(frozen=True, eq=False)
class Program:
    """`heads` are logits, each with the weight of its loss. The first is the network's answer."""

    source: Symbol
    heads: tuple[tuple[Symbol, float], ...]

    @classmethod
    def ending_in(cls, source: Symbol, output: Symbol) -> "Program":
        if isinstance(output.made_by, WithAuxiliary):
            return cls(source, tuple(zip(output.inputs, (1.0, output.made_by.weight), strict=True)))
        return cls(source, ((output, 1.0),))

    @cached_property
    def for_prediction(self) -> "Program":
        """Without the auxiliary head."""
        return Program(self.source, self.heads[:1]) if len(self.heads) > 1 else self

    @cached_property
    def steps(self) -> list[Symbol]:
        """Every symbol that a head needs, each after its inputs."""
        steps = in_running_order([head for head, _ in self.heads], lambda symbol: symbol.inputs)
        steps.remove(self.source)
        if len(names := {symbol.name for symbol in steps}) < len(steps):
            repeated = next(name for name in names if sum(symbol.name == name for symbol in steps) > 1)
            raise ValueError(f"Two units are named {repeated!r}. Give each its own scope.")
        return steps

    @cached_property
    def weights_of(self) -> dict[Symbol, dict[str, Weight]]:
        """Each step's trainable weights by their full names, as in `stem.conv_0/kernel`."""
        own = {step: step.made_by.weights(*shapes_into(step)) for step in self.steps}
        return {step: {f"{step.name}/{name}": weight for name, weight in own[step].items()} for step in self.steps}

    @cached_property
    def weights(self) -> dict[str, Weight]:
        return {name: weight for own in self.weights_of.values() for name, weight in own.items()}

    @cached_property
    def untrained(self) -> set[Symbol]:
        """The symbols that no weight has a part in, and that so need no gradient."""
        found = {self.source}
        for step in self.steps:
            if not self.weights_of[step] and found.issuperset(step.inputs):
                found.add(step)
        return found

    @property
    def parameters(self) -> int:
        return _total(weight.shape for weight in self.weights.values())

    @property
    def multiply_adds(self) -> int:
        """For one example."""
        return sum(step.made_by.multiply_adds(*shapes_into(step)) for step in self.steps)

    @cached_property
    def activations(self) -> int:
        """How many numbers the steps make of one example."""
        return _total(step.shape for step in self.steps)

    def moments_of(self, step: Symbol) -> list[str]:
        return [f"{step.name}/{name}" for name in MOMENTS] if isinstance(step.made_by, Norm) else []

    def walk(self, images: Any, apply: Callable[[Symbol, list[Any]], Any], dropping: bool = False) -> Any:
        """The logits, where `apply(step, inputs)` gives a step's output. Each is let go once it has been read."""
        steps, values = self.for_prediction.steps, {self.source: images}
        last_reader = {source: step for step in steps for source in step.inputs}
        for step in steps:
            inputs = [values[source] for source in step.inputs]
            values[step] = apply(step, inputs) if dropping or not isinstance(step.made_by, Drop) else inputs[0]
            for source in {source for source in step.inputs if last_reader[source] is step}:
                del values[source]
        return values[self.heads[0][0]]

    def keras_model(self, weights: Mapping[str, NDArray[np.float32]] | None = None) -> keras.Model:
        """From standardised images to logits. `weights` include the moments."""

        def through_layers(step: Symbol, inputs: list[Any]) -> Any:
            x = inputs if len(inputs) > 1 else inputs[0]
            for layer in step.made_by.layers(step.name, *shapes_into(step)):
                x = layer(x)
            return x

        images = keras.Input(self.source.shape, name="images")
        model = keras.Model(images, self.walk(images, through_layers, dropping=True))
        if weights:
            for layer in model.layers:
                for weight in layer.weights:
                    weight.assign(weights[f"{layer.name}/{weight.name}"])
        return model


def shapes_into(step: Symbol) -> list[tuple[int, ...]]:
    return [source.shape for source in step.inputs]


def _total(shapes: Iterable[tuple[int, ...]]) -> int:
    return sum(map(math.prod, shapes))

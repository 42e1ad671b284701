"""The general shared network: any architecture of a graph, over the graph's one set of layers."""

from collections.abc import Callable, Iterable

import keras

from archscout.networks.annotations import Tensor
from archscout.networks.graph import Graph, Step
from general_controller.decisions import Choices


def build_shared(graph: Graph, choices: Choices) -> keras.Model:
    """A model of one architecture whose layers are the graph's own, so training it trains all that share them.

    It holds only the chosen layers, and its weights are in the same order as those of the fixed network.
    """
    if graph.unshareable:
        raise ValueError(f"This space cannot share weights: {graph.unshareable}.")
    values: dict[int, Tensor] = {id(tensor): tensor for tensor in keras.tree.flatten(graph.inputs)}
    walk(graph.live_steps(choices), values, Step.repeat)
    return keras.Model(graph.inputs, values[id(graph.output)])


def walk(
    steps: Iterable[tuple[Tensor, Step]], values: dict[int, Tensor], make: Callable[[Step, dict[int, Tensor]], None]
) -> None:
    """Add each step's tensor to `values`, which starts with the inputs. `make` does that for a layer or operation."""
    for tensor, step in steps:
        if step.selection:
            terms = [values[id(source)] for source in step.inputs]
            values[id(tensor)] = merged = step.selection.merged(terms)
            # A sum of tensors would lose Keras's mask.
            if (mask := getattr(terms[0], "_keras_mask", None)) is not None:
                merged._keras_mask = mask
        elif id(tensor) not in values:
            make(step, values)

"""Runs a recording on made-up examples, to count its work and to refuse what could not be trained or served."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.networks.annotations import Tensor
from archscout.networks.backend import Work, counting_work
from archscout.networks.graph import Graph, Step
from archscout.networks.own.calls import Call
from archscout.networks.own.recording import losing_masks_quietly
from archscout.networks.shared import walk

_TOLERANCE = 1e-4


class LayerError(Exception):
    """A layer that builds, but cannot be trained or served."""


def try_out(graph: Graph, calls: Mapping[Any, Call]) -> dict[str, Work]:
    """Make every call of every branch on one example, and give what each took by its description."""
    examples = np.random.default_rng(0).standard_normal((2, *graph.inputs.shape[1:]), np.float32)
    tensors, work = {id(graph.inputs): ops.convert_to_tensor(examples[:1])}, {}

    def make(step: Step, tensors: dict[int, Tensor]) -> None:
        if (call := calls.get(step.node)) is None or not step.inputs:
            raise LayerError("The network has an input of its own. Build it on the x that is passed in.")
        if step.node.arguments.kwargs.get("training"):
            raise LayerError(f"The layer {call.name} would behave as in training even to predict. Drop training=True.")
        with _calling(call) as scope, counting_work() as counted:
            step.repeat(tensors, True)
        moments = (weight for norm in call.norms for weight in (norm.moving_mean, norm.moving_variance))
        if scope.state_mapping.keys() - {*map(id, moments), *map(id, call.seeds)}:
            raise LayerError(
                f"The layer {call.name} keeps state from one batch to the next, which only BatchNormalization and a "
                "layer's own SeedGenerator may. Use another layer."
            )
        work[call.description] = counted

    walk(graph.steps, tensors, make)
    _require_logits(graph, tensors)
    _require_separate_examples(graph, calls, examples)
    return work


@contextmanager
def _calling(call: Call) -> Iterator[keras.StatelessScope]:
    try:
        with keras.StatelessScope() as scope, losing_masks_quietly():
            yield scope
    except Exception as error:
        raise LayerError(f"The layer {call.name} fails when it is called.") from error


def _require_logits(graph: Graph, tensors: dict[int, Tensor]) -> None:
    """Whatever a last layer is called, it gives probabilities if large random inputs all come out between 0 and 1."""
    rng, last = np.random.default_rng(0), [graph.output]
    for tensor in last:
        if (step := Step.making(tensor)).selection:
            last += step.inputs
        elif all("float" in source.dtype and source.shape[:1] == (None,) for source in step.inputs):
            large = {
                id(x): ops.array(rng.normal(0, 100, (16, *tensors[id(x)].shape[1:])), x.dtype) for x in step.inputs
            }
            with keras.StatelessScope():
                step.repeat(large, False)
            if np.min(answers := large[id(tensor)]) >= 0 and 0 < np.max(answers) <= 1:
                raise LayerError(
                    "It returns probabilities, but must return logits. Leave out the last softmax or sigmoid."
                )


def _require_separate_examples(graph: Graph, calls: Mapping[Any, Call], examples: NDArray[np.float32]) -> None:
    """In prediction, the first example must come out the same beside itself as beside the second."""

    def predict(step: Step, tensors: dict[int, Tensor]) -> None:
        with _calling(calls[step.node]):
            step.repeat(tensors, False)

    twins, strangers = ({id(graph.inputs): ops.convert_to_tensor(examples[rows])} for rows in ([0, 0], [0, 1]))
    for tensors in twins, strangers:
        walk(graph.steps, tensors, predict)
    for tensor, step in graph.steps:
        if step.node in calls and tensor.shape[:1] == (None,) and len(twins[id(tensor)]) == len(examples):
            one, other = (np.asarray(tensors[id(tensor)][0], float) for tensors in (twins, strangers))
            if not np.allclose(one, other, _TOLERANCE, _TOLERANCE, equal_nan=True):
                raise LayerError(
                    f"From the layer {calls[step.node].name} on, a prediction depends on the other examples in its "
                    "batch. Give each reduction an axis, and not the first."
                )

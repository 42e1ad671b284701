"""The calls of layers and operations in a recording: what each is, and the names that its weights are shared by."""

import json
import math
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

from archscout.data.fingerprint import fingerprint
from archscout.networks.graph import Graph, Step
from general_controller.decisions import Choices

# In a layer's config: what differs between equal layers, and what differs between layers of one kind.
_INCIDENTAL = {"name", "seed", "shared_object_id", "build_config"}
_SIZES = {"filters", "units", "num_heads", "key_dim", "value_dim", "rate", "dropout", "newshape", "target_shape"}
# These lay several parts side by side in the last axis, so that a leading slice of it is not a narrower whole.
_INTERLEAVING = "Flatten", "Reshape", "Concatenate", "RNN", "SimpleRNN", "GRU", "LSTM", "Bidirectional"


@dataclass(frozen=True, eq=False)
class Call:
    """`kind` is the same for a layer at any size, and `description` only for calls that compute the same."""

    step: Step
    stock: bool  # whether Keras's config says all that it does
    kind: str
    description: str
    trainable: dict[str, keras.Variable]
    weights: list[keras.Variable]  # trainable or not
    seeds: list[keras.Variable]
    norms: list[layers.BatchNormalization]  # those that learn their statistics

    @property
    def name(self) -> str:
        return type(self.step.operation).__name__

    @property
    def activations(self) -> int:
        """For one example."""
        return sum(math.prod(size or 1 for size in output.shape) for output in self.step.node.outputs)


def calls_of(graph: Graph, settled: Choices) -> dict[Any, Call]:
    """By Keras node, in running order. The layers are made ready to be trained and exported."""
    calls: dict[Any, Call] = {}
    names, interleaved = _WeightNames(), set[int]()
    for tensor, step in graph.steps:
        operation = step.operation
        reads_interleaved = any(id(source) in interleaved for source in step.inputs)
        makes_new_channels = any(weight.ndim > 1 for weight in getattr(operation, "weights", ()))
        interleaves = type(operation).__name__ in _INTERLEAVING
        if interleaves or (reads_interleaved and not makes_new_channels):
            interleaved.add(id(tensor))
        if step.selection or step.node in calls or tensor is graph.inputs:
            continue
        parts = operation._flatten_layers() if isinstance(operation, keras.Layer) else []
        _make_ready(parts)
        config = _config(step, parts)
        kind = fingerprint(type(operation).__qualname__, config and _without(_SIZES, config[0]))
        # What a layer does is unknown if its config does not say, so it may depend on anything that was settled.
        description = fingerprint(kind, config or (settled, len(calls)))
        weights = operation.weights if parts else []
        sliceable = bool(config) and not reads_interleaved and not interleaves
        calls[step.node] = Call(
            step,
            bool(config),
            kind,
            description,
            names.of(operation.trainable_weights if parts else [], kind, tensor is graph.output, sliceable),
            weights,
            [each for each in operation.variables if each.name == "seed_generator_state"] if parts else [],
            [part for part in parts if isinstance(part, layers.BatchNormalization) and part.trainable],
        )
    return calls


class _WeightNames:
    """A name says where the layer stands among the choices, its kind, and how many such weights precede it there."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}
        self._counts: Counter[str] = Counter()

    def of(self, weights: list[keras.Variable], kind: str, last: bool, sliceable: bool) -> dict[str, keras.Variable]:
        """Weights that are not `sliceable` are shared only at one shape."""
        for weight in weights:
            if id(weight) not in self._names:
                self._counts[stem := f"{weight.path.partition('/')[0]}/{kind[:8]}{'/last' * last}"] += 1
                size = weight.ndim if sliceable else tuple(weight.shape)
                self._names[id(weight)] = f"{stem}/{self._counts[stem]}/{size}"
        return {self._names[id(weight)]: weight for weight in weights}


def _make_ready(parts: list[keras.Layer]) -> None:
    for part in parts:
        if isinstance(part, layers.BatchNormalization):
            part.momentum = 0.0  # Its statistics are measured for each architecture, not averaged over training.
        if hasattr(part, "use_cudnn"):
            part.use_cudnn = False  # ONNX has no such operation.


def _config(step: Step, parts: list[keras.Layer]) -> list[Any] | None:
    """The operation's config and its arguments as plain data, unless it holds code of the user's."""
    stock = all(type(each).__module__.startswith("keras.") for each in (step.operation, *parts))
    if not stock or any(isinstance(part, keras.Model | layers.Lambda) for part in parts):
        return None
    arguments = step.node.arguments
    try:
        with warnings.catch_warnings(action="ignore"):
            text = json.dumps([step.operation.get_config(), arguments.args, arguments.kwargs], default=_plain)
    except (TypeError, ValueError, NotImplementedError):
        return None
    return None if '"function"' in text or '"__lambda__"' in text else _without(_INCIDENTAL, json.loads(text))


def _plain(value: Any) -> Any:
    if isinstance(value, keras.KerasTensor):
        return {"tensor": value.shape}
    if isinstance(value, slice) or value is Ellipsis:
        return repr(value)
    raise TypeError


def _without(keys: set[str], data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without(keys, value) for key, value in data.items() if key not in keys}
    return [_without(keys, each) for each in data] if isinstance(data, list) else data

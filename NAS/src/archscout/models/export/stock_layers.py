"""A text network in Keras's own layers, so that its file loads without archscout.

The blocks of the text space read packed rows. With one text in each row, and padding after it, each has a stock form.
"""

from functools import singledispatch
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

from archscout.networks.annotations import Tensor, add
from archscout.networks.blocks import NORM_EPSILON, Block
from archscout.spaces.gru import BidirectionalGru
from archscout.spaces.text_ops import (
    ATTENTION_HEADS,
    NEVER_CHOSEN,
    AveragePool,
    Convolution,
    MaxPool,
    MultiPathHead,
    Normalise,
    SelfAttention,
)
from archscout.spaces.trained import TrainedNetwork

_SHUT = 1e4  # whose sigmoid is 1 exactly


def stock_network(network: TrainedNetwork) -> keras.Model:
    """Maps ids, and a mask that is 1 at tokens and 0 at padding, to logits. The mask is (rows, length, 1)."""
    inputs = [keras.Input((None,), dtype="int32"), keras.Input((None, 1))]

    def call(operation: Any, *arguments: Any, **keywords: Any) -> Tensor:
        if isinstance(operation, Block):
            return _in_stock_layers(operation, arguments[0], inputs[1])
        return operation(*arguments, **keywords)

    cloned = keras.models.clone_model(network.keras_model(), inputs, lambda same: same, call)
    return keras.Model(inputs, cloned.outputs[0])  # A clone keeps its name, which another member may have too.


def called_with(weights: list[NDArray[Any]], layer: layers.Layer, x: Tensor) -> Tensor:
    """The layer's output. Only the call builds it, so the weights are set afterwards."""
    output = layer(x)
    layer.set_weights(weights)
    return output


@singledispatch
def _in_stock_layers(block: Block, x: Tensor, mask: Tensor) -> Tensor:
    raise NotImplementedError(f"{type(block).__name__} has no form in stock layers.")


@_in_stock_layers.register
def _convolution(block: Convolution, x: Tensor, mask: Tensor) -> Tensor:
    kernel, bias = _arrays(block, "kernel", "bias")
    by_tap = np.stack(np.split(kernel, block.span, axis=1))
    y = called_with([by_tap, bias], layers.Conv1D(block.width, block.span, padding="same"), x * mask)
    return layers.ReLU()(_normalised(block, y, mask))


@_in_stock_layers.register
def _average_pool(block: AveragePool, x: Tensor, mask: Tensor) -> Tensor:
    return layers.AveragePooling1D(3, 1)(layers.ZeroPadding1D(1)(x * mask)) * mask


@_in_stock_layers.register
def _max_pool(block: MaxPool, x: Tensor, mask: Tensor) -> Tensor:
    return layers.MaxPooling1D(3, 1, "same")(x + (1 - mask) * NEVER_CHOSEN) * mask


@_in_stock_layers.register
def _gru(block: BidirectionalGru, x: Tensor, mask: Tensor) -> Tensor:
    kernel, recurrent, *biases = _arrays(block, "kernel", "recurrent_kernel", "bias", "recurrent_bias")
    # One more input channel shuts the update gate at padding, so the backward direction reaches the text at zero.
    width = x.shape[-1]
    shutting = np.zeros_like(kernel[:, :1])
    shutting[..., :width] = _SHUT
    by_direction = np.concatenate([kernel, shutting], 1), recurrent, np.concatenate(biases, 1)
    both_ways = layers.Bidirectional(layers.GRU(width, return_sequences=True), "sum")
    weights = [each[direction] for direction in (0, 1) for each in by_direction]
    return called_with(weights, both_ways, ops.concatenate([x * mask, 1 - mask], -1)) * mask


@_in_stock_layers.register
def _attention(block: SelfAttention, x: Tensor, mask: Tensor) -> Tensor:
    projected = called_with(_arrays(block, "kernel", "bias"), layers.Dense(3 * x.shape[-1], "relu"), x)
    parts = ops.split(projected, 3 * ATTENTION_HEADS, axis=-1)
    not_padding = (1 - ops.swapaxes(mask, 1, 2)) * NEVER_CHOSEN
    heads = []
    for head in range(ATTENTION_HEADS):
        queries, keys, values = parts[head::ATTENTION_HEADS]
        scores = ops.matmul(queries * queries.shape[-1] ** -0.5, ops.swapaxes(keys, 1, 2))
        heads.append(ops.matmul(_softmax(scores + not_padding), values))
    return _normalised(block, ops.concatenate(heads, -1), mask)


@_in_stock_layers.register(Normalise)
def _normalised(block: Block, x: Tensor, mask: Tensor) -> Tensor:
    weights = [*_arrays(block, "scale", "offset"), block.moving_mean.numpy(), block.moving_variance.numpy()]
    return called_with(weights, layers.BatchNormalization(epsilon=NORM_EPSILON), x) * mask


@_in_stock_layers.register
def _head(block: MultiPathHead, x: Tensor, mask: Tensor) -> Tensor:
    shares = ops.convert_to_numpy(_softmax(block.own_weights["mix"]))
    mixed = add([output * share for output, share in zip(x, shares.tolist(), strict=True)])
    means = ops.sum(mixed * mask, axis=1) / ops.maximum(ops.sum(mask, axis=1), 1.0)
    return called_with(_arrays(block, "kernel", "bias"), layers.Dense(block.classes), means)


def _softmax(x: Tensor) -> Tensor:
    """Keras's own warns of an axis of size 1, as a text of one token has."""
    return ops.exp(x - ops.logsumexp(x, -1, keepdims=True))


def _arrays(block: Block, *names: str) -> list[NDArray[np.float32]]:
    return [block.own_weights[name].numpy() for name in names]

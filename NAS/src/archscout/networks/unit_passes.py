"""A unit's forward and backward pass in training. Some gradients are spelt out, where the automatic one is slow."""

from dataclasses import replace

import numpy as np
from keras import ops

from archscout.networks.annotations import Tensor
from archscout.networks.backend import vector_jacobian_product
from archscout.networks.symbols import Unit
from archscout.networks.units import NORM_EPSILON, Conv, Depthwise, LeadingChannels, Norm, Pair, Pool, Shift

_PLACES = 0, 1, 2  # every axis but the channels
_FAST_COLUMNS = 3  # oneDNN's gradient of a depthwise filter is ten times slower beyond this width


def forward_pass(unit: Unit, weights: list[Tensor], *inputs: Tensor) -> list[Tensor]:
    """Weights are float32 at any precision, and so is the arithmetic of a normalisation."""
    precision = inputs[0].dtype
    if isinstance(unit, Conv) and unit.size == unit.stride == (1, 1):
        return [_pointwise(weights[0], inputs[0])]
    if not isinstance(unit, Norm):
        return [unit.apply([ops.cast(weight, precision) for weight in weights], *inputs)]
    x, moments = ops.cast(inputs[0], "float32"), []
    if len(weights) == 2:
        mean = ops.mean(x, _PLACES)
        moments = [mean, ops.maximum(ops.mean(x * x, _PLACES) - mean * mean, 0.0)]
    return [ops.cast(unit.apply(weights + moments, x), precision), *moments]


def backward_pass(unit: Unit, weights: list[Tensor], *tensors: Tensor) -> list[Tensor]:
    """`tensors` are the inputs and the output's gradient. Gives the trainable weights' gradients, then the inputs'."""
    *inputs, upstream = tensors
    x = inputs[0]
    match unit:
        case Norm():
            return _norm_backward(unit, weights, x, upstream)
        case Conv(padding="same", dilation=1) if min(x.shape[1:3]) < max(unit.size):
            return _padding_first(unit, weights[0], x, upstream)
        case Depthwise() if unit.size > _FAST_COLUMNS:
            return [_filter_in_bands(unit, weights[0], x, upstream), _automatic(unit, weights, inputs, upstream)[1]]
        case Pool(kind="average", stride=1, padding="same") if unit.size % 2:
            return [_spread_evenly(unit.size, upstream)]
        # TensorFlow's own gradient of a slice moves one number at a time.
        case Shift():
            return [ops.pad(upstream, [(0, 0), (1, 0), (1, 0), (0, 0)])[:, :-1, :-1]]
        case LeadingChannels():
            return [ops.concatenate([upstream, ops.zeros_like(x[..., unit.width :])], -1)]
    return _automatic(unit, weights, inputs, upstream)


def backward_pass_to_weights(unit: Unit, weights: list[Tensor], *tensors: Tensor) -> list[Tensor]:
    return backward_pass(unit, weights, *tensors)[: 1 - len(tensors)]


def _automatic(unit: Unit, weights: list[Tensor], inputs: list[Tensor], upstream: Tensor) -> list[Tensor]:
    """What the gradients do not need of the forward pass is pruned, which for a convolution is all of it."""
    count = len(weights)
    return vector_jacobian_product(
        lambda *arrays: forward_pass(unit, list(arrays[:count]), *arrays[count:])[0], [*weights, *inputs], upstream
    )


def _norm_backward(unit: Norm, weights: list[Tensor], source: Tensor, upstream: Tensor) -> list[Tensor]:
    gamma, _, mean, variance = weights
    x, upstream = ops.cast(source, "float32"), ops.cast(upstream, "float32")
    if unit.relu:
        upstream = ops.where(unit.apply(weights, x) > 0, upstream, 0.0)
    inverse = ops.rsqrt(variance + NORM_EPSILON)
    places = ops.cast(ops.shape(x)[0], "float32") * (x.shape[1] * x.shape[2])
    to_beta = ops.sum(upstream, _PLACES)
    to_gamma = (ops.sum(upstream * x, _PLACES) - mean * to_beta) * inverse  # XLA would write `x - mean` to memory.
    to_x = (gamma * inverse) * (upstream - to_beta / places - (x - mean) * (inverse * to_gamma / places))
    return [to_gamma, to_beta, ops.cast(to_x, source.dtype)]


def _pointwise(kernel: Tensor, x: Tensor) -> Tensor:
    """As a matrix product, which in both directions takes up to a third less time than the convolution."""
    inputs, outputs = ops.shape(kernel)[2:]
    rows = ops.reshape(x, (-1, inputs)) @ ops.cast(ops.reshape(kernel, (inputs, outputs)), x.dtype)
    return ops.reshape(rows, (-1, *x.shape[1:3], outputs))


def _spread_evenly(size: int, upstream: Tensor) -> Tensor:
    """An average pool's gradient. oneDNN's takes three times as long unless the channels are a multiple of 16."""
    rows, columns = (np.convolve(np.ones(side), np.ones(size))[size // 2 :][:side] for side in upstream.shape[1:3])
    shares = ops.convert_to_tensor(1 / np.outer(rows, columns)[..., None], "float32")
    window = ops.ones((size, size, ops.shape(upstream)[-1], 1), upstream.dtype)
    return ops.depthwise_conv(upstream * ops.cast(shares, upstream.dtype), window, 1, "same")


def _padding_first(unit: Conv, kernel: Tensor, x: Tensor, upstream: Tensor) -> list[Tensor]:
    """oneDNN takes twenty times as long if it has to pad a map that is smaller than the filter."""
    valid = replace(unit, padding="valid")
    return vector_jacobian_product(
        lambda kernel, x: forward_pass(valid, [kernel], _padded(x, unit.size, unit.stride))[0], [kernel, x], upstream
    )


def _filter_in_bands(unit: Depthwise, kernel: Tensor, x: Tensor, upstream: Tensor) -> Tensor:
    """The filter's gradient, a few of its columns at a time."""
    padded, span = _padded(x, (unit.size,) * 2, (unit.stride,) * 2), (upstream.shape[2] - 1) * unit.stride

    def band(first: int) -> Tensor:
        columns = kernel[:, first : first + _FAST_COLUMNS]
        seen = padded[:, :, first : first + span + columns.shape[1]]
        return vector_jacobian_product(
            lambda part: ops.depthwise_conv(seen, ops.cast(part, x.dtype), unit.stride, "valid"), [columns], upstream
        )[0]

    return ops.concatenate([band(first) for first in range(0, unit.size, _FAST_COLUMNS)], 1)


def _padded(x: Tensor, size: Pair, stride: Pair) -> Tensor:
    """As "same" pads it."""
    totals = (max(k - 1 - (length - 1) % s, 0) for length, k, s in zip(x.shape[1:3], size, stride, strict=True))
    return ops.pad(x, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)])

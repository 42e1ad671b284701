"""Each kind of unit, compiled once forwards and once backwards, for any batch size and any number of channels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from keras import ops

from archscout.networks.annotations import Tensor
from archscout.networks.backend import compile_function, compile_kernel, is_being_traced, vector_jacobian_product
from archscout.networks.symbols import Unit
from archscout.networks.units import NORM_EPSILON, Add, Conv, Depthwise, LeadingChannels, Norm, Pair, Shift

# XLA makes one pass over memory of a normalisation's several, but compiles anew for each shape. Below this many
# numbers that does not pay. Convolutions are faster without it.
_WORTH_FUSING = 100_000
_FAST_COLUMNS = 3  # oneDNN's gradient of a depthwise filter is ten times slower beyond this width

_compiled: dict[tuple[object, ...], Callable[..., Sequence[Tensor]]] = {}


def forward(unit: Unit, weights: list[Tensor], inputs: list[Tensor]) -> Sequence[Tensor]:
    """The output. A `Norm` that is given no mean and variance takes the batch's own, and gives them too."""
    return _kernel(_forward, unit, weights, inputs)(*weights, *inputs)


def backward(
    unit: Unit, weights: list[Tensor], inputs: list[Tensor], upstream: Tensor, to_inputs: bool = True
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """The gradients of the trainable weights, and of the inputs. A `Norm`'s `weights` end with the batch's moments."""
    if isinstance(unit, Add):
        return [], [upstream] * len(inputs)
    function = _backward if to_inputs else _backward_to_weights
    gradients = _kernel(function, unit, weights, [*inputs, upstream])(*weights, *inputs, upstream)
    count = len(gradients) - len(inputs) * to_inputs
    return gradients[:count], gradients[count:]


def _kernel(
    function: Callable[..., Sequence[Tensor]], unit: Unit, weights: list[Tensor], tensors: list[Tensor]
) -> Callable[..., Sequence[Tensor]]:
    flat, is_norm = partial(_with_flat_arguments, partial(function, unit), len(weights)), isinstance(unit, Norm)
    if is_being_traced(tensors[0]):  # as part of a whole program, whose many steps repay any fusing
        return _compiled.setdefault((function, unit, len(weights)), compile_function(flat)) if is_norm else flat
    shape = tuple(tensors[0].shape)
    fused = is_norm and math.prod(shape) >= _WORTH_FUSING
    # TensorFlow needs the whole shape of a dilated filter.
    exact = [tuple(weights[0].shape)] if isinstance(unit, Conv) and unit.dilation > 1 else []
    key = function, unit, len(weights), len(tensors), shape[1:-1], tensors[0].dtype, fused, *exact
    if key not in _compiled:
        shapes = exact or [_open_shape(unit, weight) for weight in weights]
        shapes += [(None, *tensor.shape[1:-1], None) for tensor in tensors]
        _compiled[key] = compile_kernel(flat, shapes, [each.dtype for each in (*weights, *tensors)], fused)
    return _compiled[key]


def _open_shape(unit: Unit, weight: Tensor) -> tuple[int | None, ...]:
    if isinstance(unit, Conv | Depthwise):
        return (*weight.shape[:2], None, 1 if isinstance(unit, Depthwise) else None)
    return (None,) * len(weight.shape)


def _with_flat_arguments(function: Callable[..., Sequence[Tensor]], count: int, *arrays: Tensor) -> list[Tensor]:
    return list(function(list(arrays[:count]), *arrays[count:]))


def _forward(unit: Unit, weights: list[Tensor], *inputs: Tensor) -> list[Tensor]:
    """Weights are float32 at any precision, and so is the arithmetic of a normalisation."""
    precision = inputs[0].dtype
    if not isinstance(unit, Norm):
        return [unit.apply([ops.cast(weight, precision) for weight in weights], *inputs)]
    x, moments = ops.cast(inputs[0], "float32"), []
    if len(weights) == 2:
        mean = _over_places(ops.mean, x)
        moments = [mean, ops.maximum(_over_places(ops.mean, x * x) - mean * mean, 0.0)]
    return [ops.cast(unit.apply(weights + moments, x), precision), *moments]


def _backward(unit: Unit, weights: list[Tensor], *tensors: Tensor) -> list[Tensor]:
    *inputs, upstream = tensors
    if isinstance(unit, Norm):
        return _norm_backward(unit, weights, inputs[0], upstream)
    if isinstance(unit, Conv) and unit.size == unit.stride == (1, 1):
        return _pointwise_backward(weights[0], inputs[0], upstream)
    # TensorFlow's own gradient of a slice moves one number at a time.
    if isinstance(unit, Shift):
        return [ops.pad(upstream, [(0, 0), (1, 0), (1, 0), (0, 0)])[:, :-1, :-1]]
    if isinstance(unit, LeadingChannels):
        return [ops.concatenate([upstream, ops.zeros_like(inputs[0][..., unit.width :])], -1)]
    # oneDNN takes twenty times as long to pad a map that is smaller than the filter.
    pad_first = isinstance(unit, Conv) and unit.padding == "same" and min(inputs[0].shape[1:3]) < max(unit.size)

    def output(*arrays: Tensor) -> Tensor:
        own, sources = list(arrays[: len(weights)]), arrays[len(weights) :]
        if isinstance(unit, Conv) and pad_first and unit.dilation == 1:
            return _forward(replace(unit, padding="valid"), own, _padded(sources[0], unit.size, unit.stride))[0]
        return _forward(unit, own, *sources)[0]

    # What the gradients do not need of the forward pass is pruned, which for a convolution is all of it.
    gradients = vector_jacobian_product(output, [*weights, *inputs], upstream)
    if isinstance(unit, Depthwise) and unit.size > _FAST_COLUMNS:
        gradients[0] = _depthwise_gradient_in_bands(unit, weights[0], inputs[0], upstream)
    return gradients


def _backward_to_weights(unit: Unit, weights: list[Tensor], *tensors: Tensor) -> list[Tensor]:
    return _backward(unit, weights, *tensors)[: 1 - len(tensors)]


def _norm_backward(unit: Norm, weights: list[Tensor], source: Tensor, upstream: Tensor) -> list[Tensor]:
    gamma, _, mean, variance = weights
    x, upstream = ops.cast(source, "float32"), ops.cast(upstream, "float32")
    if unit.relu:
        upstream = ops.where(unit.apply(weights, x) > 0, upstream, 0.0)
    inverse = ops.rsqrt(variance + NORM_EPSILON)
    places = ops.cast(ops.shape(x)[0], "float32") * (x.shape[1] * x.shape[2])
    to_beta = _over_places(ops.sum, upstream)
    to_gamma = _over_places(ops.sum, upstream * (x - mean)) * inverse
    to_x = (gamma * inverse) * (upstream - to_beta / places - (x - mean) * (inverse * to_gamma / places))
    return [to_gamma, to_beta, ops.cast(to_x, source.dtype)]


def _pointwise_backward(kernel: Tensor, x: Tensor, upstream: Tensor) -> list[Tensor]:
    """As two matrix products, which take a third less time than the convolutions."""
    shape = ops.shape(x)
    return vector_jacobian_product(
        lambda kernel, x: ops.reshape(x, (-1, shape[3])) @ ops.cast(ops.reshape(kernel, (shape[3], -1)), x.dtype),
        [kernel, x],
        ops.reshape(upstream, (-1, ops.shape(upstream)[3])),
    )


def _depthwise_gradient_in_bands(unit: Depthwise, kernel: Tensor, x: Tensor, upstream: Tensor) -> Tensor:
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


def _over_places(reduce: Callable[..., Tensor], x: Tensor) -> Tensor:
    return reduce(x, (0, 1, 2))

"""Each kind of unit, compiled once forwards and once backwards, for any batch size and any number of channels."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from archscout.networks.annotations import Tensor
from archscout.networks.backend import compile_function, compile_kernel, is_being_traced
from archscout.networks.symbols import Unit
from archscout.networks.unit_passes import backward_pass, backward_pass_to_weights, forward_pass
from archscout.networks.units import Add, Conv, Depthwise, Norm

# XLA makes one pass over memory of a normalisation's several, but compiles anew for each shape. Below this many
# numbers that does not pay. Convolutions are faster without it.
_WORTH_FUSING = 100_000

_compiled: dict[tuple[object, ...], Callable[..., Sequence[Tensor]]] = {}


def forward(unit: Unit, weights: list[Tensor], inputs: list[Tensor]) -> Sequence[Tensor]:
    """The output. A `Norm` that is given no mean and variance takes the batch's own, and gives them too."""
    return _kernel(forward_pass, unit, weights, inputs)(*weights, *inputs)


def backward(
    unit: Unit, weights: list[Tensor], inputs: list[Tensor], upstream: Tensor, to_inputs: bool = True
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """The gradients of the trainable weights, and of the inputs. A `Norm`'s `weights` end with the batch's moments."""
    if isinstance(unit, Add):
        return [], [upstream] * len(inputs)
    function = backward_pass if to_inputs else backward_pass_to_weights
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

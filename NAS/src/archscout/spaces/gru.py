"""The bidirectional GRU of the text space."""

from typing import Any

import numpy as np
from keras import ops

from archscout.networks.annotations import Tensor
from archscout.networks.backend import scan
from archscout.networks.blocks import Block, Context, Weights, WeightSpec
from archscout.networks.gradients import product_gradients, pull_back
from archscout.spaces.text_ops import xavier


class BidirectionalGru(Block):
    """Sums the two directions, which run in one loop. The state is cleared where a new text starts.

    The gates are in Keras's order: update, reset, candidate.
    """

    reach = 1

    def __init__(self, memory: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.memory = memory

    def weight_specs(self, shape: tuple[int, ...]) -> dict[str, WeightSpec]:
        width = shape[-1]
        kernel, bias = (2, width, 3 * width), (2, 1, 3 * width)
        return {
            "kernel": WeightSpec(kernel, xavier(width, 3 * width)),
            "recurrent_kernel": WeightSpec(kernel, xavier(width, 3 * width)),
            "bias": WeightSpec(bias, self._first_bias),
            "recurrent_bias": WeightSpec(bias, "zeros"),
        }

    def _first_bias(self, shape: tuple[int, ...], dtype: Any = None) -> Tensor:
        """The units start out remembering from one token up to `memory` tokens (Tallec and Ollivier 2018).

        At zero bias every token halves the state, and no gradient comes back from more than a few tokens away.
        """
        bias, width = np.zeros(shape, np.float32), shape[-1] // 3
        bias[..., :width] = np.linspace(0, np.log(self.memory), width)
        return ops.convert_to_tensor(bias, dtype)

    def apply(self, weights: Weights, x: Tensor, context: Context) -> Tensor:
        inputs = _by_step(x, x)
        carried = _by_step(context.layout.same_text[-1], context.layout.same_text[1])
        arguments = (
            inputs,
            carried,
            *(weights[name] for name in ("kernel", "bias", "recurrent_kernel", "recurrent_bias")),
        )
        states = _by_step(*map(context.keep, _by_row(_forward(*map(ops.stop_gradient, arguments)))))
        forwards, backwards = _by_row(_with_gradient(ops.stop_gradient(states), *arguments))
        return context.dropout((forwards + backwards) * context.layout.mask, self.dropout)


def _by_step(forwards: Tensor, backwards: Tensor) -> Tensor:
    """Two (rows, length, n) tensors as (direction, step, rows, n), each in the order its direction reads."""
    return ops.transpose(ops.stack([forwards, ops.flip(backwards, 1)]), (0, 2, 1, 3))


def _by_row(x: Tensor) -> tuple[Tensor, Tensor]:
    forwards, backwards = ops.unstack(ops.transpose(x, (0, 2, 1, 3)), 2)
    return forwards, ops.flip(backwards, 1)


def _project(x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """Every step at once, each direction with its own weights."""
    _, steps, rows, width = ops.shape(x)
    return ops.reshape(ops.matmul(ops.reshape(x, (2, -1, width)), kernel) + bias, (2, steps, rows, kernel.shape[-1]))


def _cell(from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
    input_update, input_reset, input_candidate = ops.split(from_input, 3, axis=-1)
    state_update, state_reset, state_candidate = ops.split(from_state, 3, axis=-1)
    candidate = ops.tanh(input_candidate + ops.sigmoid(input_reset + state_reset) * state_candidate)
    return candidate + ops.sigmoid(input_update + state_update) * (state - candidate)


def _scan(step: Any, sequences: tuple[Tensor, ...], start: Tensor, reverse: bool = False) -> Tensor:
    by_time = [ops.transpose(sequence, (1, 0, 2, 3)) for sequence in sequences]
    return ops.transpose(scan(step, start, by_time, reverse), (1, 0, 2, 3))


def _forward(
    inputs: Tensor, carried: Tensor, kernel: Tensor, bias: Tensor, recurrent_kernel: Tensor, recurrent_bias: Tensor
) -> Tensor:
    def step(state: Tensor, now: list[Tensor]) -> tuple[Tensor, Tensor]:
        from_input, carry = now
        state = _cell(from_input, ops.matmul(state, recurrent_kernel) * carry + recurrent_bias, state * carry)
        return state, state

    return _scan(step, (_project(inputs, kernel, bias), carried), ops.zeros_like(inputs[:, 0]))


@ops.custom_gradient
def _with_gradient(states: Tensor, *arguments: Tensor) -> Any:
    """Gives the `states` that `_forward` made from `arguments` the gradient that `_backward` finds."""

    def gradient(upstream: Tensor) -> tuple[Tensor, ...]:
        d_inputs, *d_weights = _backward(upstream, states, *arguments)
        return ops.zeros_like(states), d_inputs, ops.zeros_like(arguments[1]), *d_weights

    return states, gradient


def _backward(
    upstream: Tensor,
    states: Tensor,
    inputs: Tensor,
    carried: Tensor,
    kernel: Tensor,
    bias: Tensor,
    recurrent_kernel: Tensor,
    recurrent_bias: Tensor,
) -> tuple[Tensor, ...]:
    """With the states known, the slopes of all steps come from one pass, and only a linear recurrence needs a loop."""
    previous = ops.pad(states, [(0, 0), (1, 0), (0, 0), (0, 0)])[:, :-1] * carried
    gates = _project(inputs, kernel, bias), _project(previous, recurrent_kernel, recurrent_bias)
    # Each unit of the cell depends on its own gates alone, so the gradient of the sum holds every slope.
    input_slope, state_slope, direct_slope = pull_back(_cell, (*gates, previous), 1.0)
    transposed = ops.transpose(recurrent_kernel, (0, 2, 1))

    def for_gates(total: Tensor, slope: Tensor) -> Tensor:
        return ops.concatenate([total] * 3, axis=-1) * slope

    def step(later: Tensor, now: list[Tensor]) -> tuple[Tensor, Tensor]:
        own, through_gates, direct, carry = now
        total = own + later
        return (ops.matmul(for_gates(total, through_gates), transposed) + total * direct) * carry, total

    totals = _scan(step, (upstream, state_slope, direct_slope, carried), ops.zeros_like(states[:, 0]), reverse=True)
    recurrent = _projection_gradients(previous, recurrent_kernel, for_gates(totals, state_slope))
    return *_projection_gradients(inputs, kernel, for_gates(totals, input_slope)), *recurrent[1:]


def _projection_gradients(x: Tensor, kernel: Tensor, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of `_project`'s three arguments."""
    flat, upstream = (ops.reshape(each, (2, -1, each.shape[-1])) for each in (x, upstream))
    d_x, d_kernel = product_gradients(flat, kernel, upstream)
    return ops.reshape(d_x, ops.shape(x)), d_kernel, ops.sum(upstream, 1, keepdims=True)

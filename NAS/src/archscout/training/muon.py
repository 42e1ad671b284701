"""Muon (Jordan et al. 2024), which evens out the directions of a filter's update."""

from typing import Any

import numpy as np

from archscout.networks.annotations import Tensor
from archscout.training.optimizer import TableState

_MOMENTUM = 0.8
# Each turn of this polynomial moves a matrix's singular values towards one.
_NEWTON_SCHULZ, _TURNS = (3.4445, -4.775, 2.0315), 3


def orthogonal_step(state: TableState, gradient: Tensor, rate: Tensor, xp: Any = np) -> TableState:
    """A normalisation undoes a filter's scale. So the filter keeps its norm, and `rate` is the step as a share of that.

    `xp` is NumPy or `keras.ops`.
    """
    momentum = _MOMENTUM * state.momentum + gradient
    matrix = xp.reshape(gradient + _MOMENTUM * momentum, (-1, gradient.shape[-1]))
    tall = matrix.shape[0] > matrix.shape[1]
    matrix = _with_norm(xp.transpose(matrix) if tall else matrix, 1.0, xp)
    first, second, third = _NEWTON_SCHULZ
    for _ in range(_TURNS):
        gram = matrix @ xp.transpose(matrix)
        matrix = first * matrix + (second * gram + third * (gram @ gram)) @ matrix
    norm = _norm(state.values, xp)
    step = _with_norm(xp.transpose(matrix) if tall else matrix, norm * rate, xp)
    values = state.values - xp.reshape(step, gradient.shape)
    return state._replace(values=_with_norm(values, norm, xp), momentum=momentum)


def _with_norm(array: Tensor, norm: Tensor, xp: Any) -> Tensor:
    return array * (norm / xp.maximum(_norm(array, xp), 1e-20))


def _norm(array: Tensor, xp: Any) -> Tensor:
    return xp.sqrt(xp.vdot(array, array))

"""Adam and Nesterov momentum, on just the weights that a step used. The others do not move, or age."""

from typing import Any, NamedTuple

import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.networks.annotations import Tensor
from archscout.networks.tables import Tables
from archscout.training.recipe import Recipe

_MOMENTUM, _SQUARES_DECAY, _EPSILON = 0.9, 0.999, 1e-3


class TableState(NamedTuple):
    values: Any
    momentum: Any
    squares: Any
    updates: Any  # (rows, 1): how often each row has been updated

    @classmethod
    def starting_at(cls, values: NDArray[np.float32]) -> "TableState":
        return cls(values, np.zeros_like(values), np.zeros_like(values), np.zeros_like(values[:, :1]))


def regularise_and_clip(gradients: Tables, weights: Tables, l2: Tensor, bound: float) -> tuple[Tables, Tensor]:
    """Add the gradient of l2 times the sum of squares, and bound the global norm. Also gives the norm before that."""
    totals = [gradient + 2 * l2 * weight for gradient, weight in zip(gradients, weights, strict=True)]
    norm = ops.sqrt(sum(ops.sum(ops.square(total)) for total in totals))
    scale = bound / ops.maximum(norm, bound)
    return Tables(*(total * scale for total in totals)), norm


def update_rows(table: TableState, rows: Tensor, gradient: Tensor, rate: Tensor, recipe: Recipe) -> TableState:
    """A row may be named twice only with the same gradient."""
    used = TableState(*(ops.take(part, rows, axis=0) for part in table))
    changed = moved(used, gradient, rate, recipe.optimizer == "adam", _EPSILON, ops)
    return TableState(*(ops.scatter_update(part, rows[:, None], new) for part, new in zip(table, changed, strict=True)))


def moved(state: TableState, gradient: Tensor, rate: Tensor, adam: bool, epsilon: float, xp: Any = np) -> TableState:
    """One step of Adam, or else of Nesterov momentum. `xp` is NumPy or `keras.ops`."""
    values, momentum, squares, updates = state
    updates = updates + 1
    if adam:
        momentum = _MOMENTUM * momentum + (1 - _MOMENTUM) * gradient
        squares = _SQUARES_DECAY * squares + (1 - _SQUARES_DECAY) * xp.square(gradient)
        correction = xp.sqrt(1 - xp.power(_SQUARES_DECAY, updates)) / (1 - xp.power(_MOMENTUM, updates))
        values = values - (rate * correction) * momentum / (xp.sqrt(squares) + epsilon)
    else:
        momentum = _MOMENTUM * momentum + gradient
        values = values - rate * (gradient + _MOMENTUM * momentum)
    return TableState(values, momentum, squares, updates)

"""Adam and Nesterov momentum on chosen rows of a table. Rows that a step did not use do not move, or age."""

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
    values, momentum, squares, updates = (ops.take(part, rows, axis=0) for part in table)
    updates = updates + 1
    if recipe.optimizer == "adam":
        momentum = _MOMENTUM * momentum + (1 - _MOMENTUM) * gradient
        squares = _SQUARES_DECAY * squares + (1 - _SQUARES_DECAY) * ops.square(gradient)
        correction = ops.sqrt(1 - ops.power(_SQUARES_DECAY, updates)) / (1 - ops.power(_MOMENTUM, updates))
        values = values - (rate * correction) * momentum / (ops.sqrt(squares) + _EPSILON)
    else:
        momentum = _MOMENTUM * momentum + gradient
        values = values - rate * (gradient + _MOMENTUM * momentum)
    changed = values, momentum, squares, updates
    return TableState(*(ops.scatter_update(part, rows[:, None], new) for part, new in zip(table, changed, strict=True)))

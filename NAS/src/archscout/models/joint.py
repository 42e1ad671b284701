"""Several models under one learned linear combination of their logits, which also calibrates them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

# The pull towards equal shares and temperature 1 weighs as much as this many validation rows.
_PRIOR_ROWS = 4.0
# Bounds on a weight's logarithm, which only keep the line search from overflowing.
_LOG_WEIGHT_RANGE = (-20.0, 10.0)


@dataclass(frozen=True)
class Mixture:
    shares: tuple[float, ...]  # not negative, and they sum to 1
    temperature: float

    @property
    def weights(self) -> tuple[float, ...]:
        """What each member's logits are multiplied by."""
        return tuple(share / self.temperature for share in self.shares)

    def logits(self, members: Sequence[NDArray[np.floating]]) -> NDArray[np.floating]:
        return np.asarray(sum(weight * member for weight, member in zip(self.weights, members, strict=True)))


def fit_mixture(
    members: Sequence[NDArray[np.floating]], labels: NDArray[np.integer], class_weights: NDArray[np.floating]
) -> Mixture:
    """The mixture with the least class-weighted log loss on these logits, each shaped (texts, classes).

    The loss is convex in the weights, share / temperature. A gamma prior on each keeps it above zero, and finite when
    the validation set is classified without a mistake.
    """
    stacked = np.array(members, np.float64)
    if not np.isfinite(stacked).all():
        raise ValueError("A member's logits are not finite.")
    rows = _row_weights(labels, class_weights)
    pull = _PRIOR_ROWS * float(rows @ rows)  # rows of unequal weight tell less than their number
    count, flat = len(stacked), stacked.reshape(len(stacked), -1)
    truth = np.arange(len(labels)), labels

    def loss_and_gradient(log_weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = np.exp(log_weights)
        log_probabilities = log_softmax((weights @ flat).reshape(stacked.shape[1:]), -1)
        errors = np.exp(log_probabilities)
        errors[truth] -= 1
        loss = -rows @ log_probabilities[truth] + pull * (weights.sum() - log_weights.mean())
        return loss, weights * (flat @ (errors * rows[:, None]).ravel()) + pull * (weights - 1 / count)

    equal = np.full(count, -np.log(count))
    weights = np.exp(minimize(loss_and_gradient, equal, jac=True, bounds=[_LOG_WEIGHT_RANGE] * count).x)
    return Mixture(tuple((weights / weights.sum()).tolist()), float(1 / weights.sum()))


def weighted_log_loss(
    logits: NDArray[np.floating], labels: NDArray[np.integer], class_weights: NDArray[np.floating]
) -> float:
    """The mean of the rows' losses, each weighted as its class is."""
    log_probabilities = log_softmax(np.asarray(logits, np.float64), -1)
    return float(-_row_weights(labels, class_weights) @ log_probabilities[np.arange(len(labels)), labels])


def _row_weights(labels: NDArray[np.integer], class_weights: NDArray[np.floating]) -> NDArray[np.float64]:
    weights = np.asarray(class_weights, np.float64)[labels]
    return weights / weights.sum()

"""Softmax regression under any Gaussian prior on the weights, solved by conjugate gradients over the examples."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

Matrix = NDArray[np.float32]  # (examples, classes)

_TOLERANCE = 0.01  # of the first gradient's length
_MOST_STEPS = 100
_MOST_TRIES = 20  # along one direction


def fit_coefficients(
    kernel: Callable[[Matrix], Matrix], offsets: NDArray, labels: NDArray[np.integer], weights: NDArray[np.float32]
) -> Matrix:
    """The `a` that minimises <a, kernel(a)> / 2 + the weighted log loss of the logits `offsets + kernel(a)`.

    `kernel` multiplies by the prior covariance of the logits, and is called once a step.
    """
    shape = len(labels), len(offsets)
    logits = np.zeros(shape, np.float32) + offsets.astype(np.float32)
    coefficients, direction, change, last_gradient = (np.zeros(shape, np.float32) for _ in range(4))
    first_size = last_size = 0.0
    for _ in range(_MOST_STEPS):
        gradient = softmax(logits, axis=1)
        gradient[np.arange(len(labels)), labels] -= 1
        gradient *= weights[:, None]
        gradient += coefficients
        image = kernel(gradient)
        size = float(np.vdot(gradient, image))
        first_size = first_size or size
        if size <= max(first_size * _TOLERANCE**2, 0):
            break
        # Polak and Ribiere's rule, with a fresh start where it turns negative.
        momentum = max(0.0, (size - float(np.vdot(last_gradient, image))) / last_size) if last_size else 0.0
        direction, change = momentum * direction - gradient, momentum * change - image
        last_gradient, last_size = gradient, size
        penalty = float(np.vdot(coefficients, change)), float(np.vdot(direction, change))
        step = _best_step(logits, change, labels, weights, *penalty)
        coefficients += step * direction
        logits += step * change
    return coefficients


def _best_step(
    logits: Matrix,
    change: Matrix,
    labels: NDArray[np.integer],
    weights: NDArray[np.float32],
    penalty_slope: float,
    penalty_curvature: float,
) -> float:
    """Newton's method along a line. It can cycle, so a guess near either end of the bracket halves it instead."""
    at_labels = change[np.arange(len(labels)), labels]
    step, low, high, first_slope = 0.0, -np.inf, np.inf, 0.0
    for _ in range(_MOST_TRIES):
        weighted = softmax(logits + step * change, axis=1) * change
        means = weighted.sum(1)
        slope = penalty_slope + step * penalty_curvature + float(weights @ (means - at_labels))
        curvature = penalty_curvature + float(weights @ (np.einsum("ij,ij->i", weighted, change) - means**2))
        first_slope = first_slope or slope
        if abs(slope) <= 0.05 * abs(first_slope) or curvature <= 0:
            break
        low, high = (step, high) if slope < 0 else (low, step)
        step -= slope / curvature
        if high - low < np.inf and not 0.1 < (step - low) / (high - low) < 0.9:
            step = (low + high) / 2
    return step

"""Scores of predicted classes against the true ones. Both are arrays of class numbers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Tally:
    """Counts for each class. Unlike a confusion matrix, they stay small with thousands of classes."""

    true: NDArray[np.int64]
    predicted: NDArray[np.int64]
    correct: NDArray[np.int64]

    @classmethod
    def of(cls, labels: ArrayLike, predicted: ArrayLike) -> "Tally":
        true, guessed = np.asarray(labels), np.asarray(predicted)
        if true.shape != guessed.shape or not true.size:
            raise ValueError(f"Each label needs one prediction, but got shapes {true.shape} and {guessed.shape}.")
        classes = int(max(true.max(), guessed.max())) + 1
        return cls(*(np.bincount(found, minlength=classes) for found in (true, guessed, true[true == guessed])))

    @property
    def occurring(self) -> NDArray[np.bool_]:
        return self.true + self.predicted > 0

    @property
    def precision(self) -> NDArray[np.float64]:
        return self.correct / np.maximum(self.predicted, 1)

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.correct / np.maximum(self.true, 1)

    @property
    def f1(self) -> NDArray[np.float64]:
        return 2 * self.correct / np.maximum(self.true + self.predicted, 1)


def accuracy(labels: ArrayLike, predicted: ArrayLike) -> float:
    tally = Tally.of(labels, predicted)
    return float(tally.correct.sum() / tally.true.sum())


def macro_f1(labels: ArrayLike, predicted: ArrayLike) -> float:
    """The mean F1 of the classes that occur in the labels or in the predictions."""
    tally = Tally.of(labels, predicted)
    return float(tally.f1[tally.occurring].mean())


METRICS: dict[str, Callable[[ArrayLike, ArrayLike], float]] = {"accuracy": accuracy, "macro-f1": macro_f1}

"""What every trainer is asked to do, and answers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from archscout.errors import SearchError


class DivergedError(SearchError):
    pass


class TrainingStep(NamedTuple):
    batch: Any  # has `examples`, and `work` in the unit that its bench counts
    wiring: Any  # the architecture, as its bench's `wire` gives it
    rate: float
    seed: Sequence[int]  # for dropout
    l2: float = 0.0
    dropout: float = 1.0  # a factor on every drop rate
    progress: float = 0.0  # of the training, for drop rates that grow


class StepResult(NamedTuple):
    loss: float
    correct: int
    examples: int


class Trainer(Protocol):
    def train(self, steps: Iterable[TrainingStep]) -> Iterator[StepResult]: ...

    def state(self) -> dict[str, NDArray]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


def check_finite(figure: float) -> None:
    if not math.isfinite(figure):
        raise DivergedError("Training diverged: the loss is no longer finite. Lower training.max_rate or grid.rate.")


def pooled_moments(*moments: ArrayLike) -> NDArray[np.float32]:
    """The mean and variance of batches taken together, from each one's own. They lie along the last axis but one."""
    means, variances = np.moveaxis(np.stack(moments), -2, 0)
    return np.stack([means.mean(0), variances.mean(0) + means.var(0)], -2)

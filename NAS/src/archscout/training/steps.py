"""What every trainer is asked to do, and answers."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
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


class RowBatch(NamedTuple):
    """`inputs(part)` makes the examples of a slice ready for the network, so that each lane prepares its own."""

    inputs: Callable[[slice], NDArray[Any]]
    labels: NDArray[np.int32]

    @property
    def examples(self) -> int:
        return len(self.labels)

    @property
    def work(self) -> float:
        return len(self.labels)


class StepResult(NamedTuple):
    loss: float
    correct: int
    examples: int


class Trainer(Protocol):
    def train(self, steps: Iterable[TrainingStep]) -> Iterator[StepResult]: ...

    def state(self) -> dict[str, NDArray]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


class RowTrainer(Trainer, Protocol):
    """It holds weights by name, and takes batches with one example in each row."""

    def start_anew(self, seed: int, /) -> None: ...

    def compile(self, batch: RowBatch, /) -> None: ...

    def moments(self, wiring: Any, sample: RowBatch, /) -> Any: ...

    def logits(self, wiring: Any, moments: Any, batch: RowBatch, /) -> NDArray[np.float32]: ...


def clipping_factor(loss: float, gradients: Iterable[NDArray[np.float32]], bound: float) -> float:
    """What brings the gradients' joint norm within `bound`. Divergence shows here."""
    norm = math.sqrt(sum(float(np.vdot(gradient, gradient)) for gradient in gradients))
    check_finite(loss + norm)
    return bound / max(norm, bound)


def check_finite(figure: float) -> None:
    if not math.isfinite(figure):
        raise DivergedError("Training diverged: the loss is no longer finite. Lower training.max_rate or grid.rate.")


def pooled_moments(*moments: ArrayLike) -> NDArray[np.float32]:
    """The mean and variance of batches taken together, from each one's own. They lie along the last axis but one."""
    means, variances = np.moveaxis(np.stack(moments), -2, 0)
    return np.stack([means.mean(0), variances.mean(0) + means.var(0)], -2)

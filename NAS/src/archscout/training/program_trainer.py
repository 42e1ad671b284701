"""Trains and runs programs on weights that are held by name, shared or of one architecture."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray
from scipy.special import log_softmax

from archscout.networks.annotations import Tensor
from archscout.networks.backend import gains_from_bfloat16
from archscout.networks.interpreter import Floats, draw_masks
from archscout.networks.program import Program
from archscout.training.named_weights import NamedWeights
from archscout.training.recipe import Recipe
from archscout.training.steps import RowBatch, StepResult, TrainingStep, pooled_moments


class ProgramTrainer(ABC):
    """What `HostTrainer` on a CPU and `DeviceTrainer` on an accelerator have in common."""

    _weights: NamedWeights

    def __init__(self, recipe: Recipe, class_weights: Floats | None) -> None:
        self._recipe, self._class_weights = recipe, class_weights
        self._precision = bfloat16 if recipe.precision_on(gains_from_bfloat16()) == "bfloat16" else np.float32
        self.start_anew(0)

    @abstractmethod
    def start_anew(self, seed: int, only: Program | None = None) -> None:
        """Name the `only` program that will be trained if its steps are many enough to repay compiling it whole."""

    @abstractmethod
    def train(self, steps: Iterable[TrainingStep]) -> Iterator[StepResult]: ...

    @abstractmethod
    def compile(self, batch: RowBatch) -> None:
        """Compile the only program, if there is one, for batches of this size. No weight changes."""

    def moments(self, program: Program, sample: RowBatch) -> dict[str, Floats]:
        """Each normalisation's mean and variance over these training images."""
        each = [found for _, found in self._predictions(program, {}, sample, equal_parts=True)]
        pooled: dict[str, Floats] = {}
        for names in filter(None, map(program.moments_of, program.for_prediction.steps)):
            both = pooled_moments(*(np.stack([found[name] for name in names]) for found in each))
            pooled.update(zip(names, both, strict=True))
        return pooled

    def logits(self, program: Program, moments: Mapping[str, Floats], batch: RowBatch) -> Floats:
        return np.concatenate([logits for logits, _ in self._predictions(program, moments, batch)])

    def named_weights(self, program: Program) -> dict[str, Floats]:
        return {name: np.array(view) for name, view in self._weights.take(program.weights).items()}

    def state(self) -> dict[str, NDArray]:
        return self._weights.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._weights.restore(state)

    @abstractmethod
    def _predictions(
        self, program: Program, moments: Mapping[str, Floats], batch: RowBatch, equal_parts: bool = False
    ) -> list[tuple[Floats, dict[str, Tensor]]]:
        """What `predict` gives for each part of the batch. `equal_parts` leaves out a last, short one."""

    def _targets(self, step: TrainingStep, part: slice) -> Floats:
        labels, (classes,) = step.batch.labels[part], step.wiring.heads[0][0].shape
        smoothing = self._recipe.label_smoothing
        targets = np.full((len(labels), classes), smoothing / classes, np.float32)
        targets[np.arange(len(labels)), labels] += 1 - smoothing
        targets *= (1 if self._class_weights is None else self._class_weights[labels, None]) / step.batch.examples
        return targets

    def _masks(self, step: TrainingStep, part: slice) -> dict[str, Floats]:
        rng = np.random.default_rng([*step.seed, part.start])
        return draw_masks(step.wiring, part.stop - part.start, rng, step.dropout, step.progress)


def judged(logits: Floats, targets: Floats, labels: NDArray[np.int32]) -> tuple[float, int]:
    """The loss, and the count of right answers."""
    with np.errstate(invalid="ignore", over="ignore"):  # Divergence is reported once, by the caller.
        return -float(np.vdot(targets, log_softmax(logits, -1))), int(np.sum(logits.argmax(-1) == labels))

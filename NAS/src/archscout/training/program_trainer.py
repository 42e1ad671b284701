"""Trains and runs programs on weights that are held by name, shared or of one architecture."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray
from scipy.special import log_softmax
from threadpoolctl import ThreadpoolController

from archscout.networks.annotations import Tensor
from archscout.networks.backend import gains_from_bfloat16, to_tensor
from archscout.networks.interpreter import Floats, Lesson, WholeProgram, draw_masks, find_gradients, predict
from archscout.networks.program import Program
from archscout.training.lanes import side_by_side
from archscout.training.named_weights import NamedWeights
from archscout.training.recipe import Recipe
from archscout.training.steps import RowBatch, StepResult, TrainingStep, clipping_factor, pooled_moments

# A lane keeps every activation of its images for the backward pass. Beyond this many, it takes them in turns.
_MOST_ACTIVATIONS = 250_000_000
_PREDICTED_AT_ONCE = 64

Result = TypeVar("Result")


class ProgramTrainer:
    """The lanes split each batch, and each normalises its own part. Sums are in a fixed order, so a seed repeats."""

    def __init__(self, recipe: Recipe, class_weights: Floats | None = None) -> None:
        self._recipe, self._class_weights = recipe, class_weights
        halved = recipe.precision == "bfloat16" or (recipe.precision == "auto" and gains_from_bfloat16())
        self._precision = bfloat16 if halved else np.float32
        self._weights = NamedWeights(recipe, 0)
        self._whole: WholeProgram | None = None
        self._thread_pools = ThreadpoolController()

    def start_anew(self, seed: int, only: Program | None = None) -> None:
        """Name the `only` program that will be trained if its steps are many enough to repay compiling it whole."""
        self._weights, self._whole = NamedWeights(self._recipe, seed), WholeProgram(only) if only else None

    def train(self, steps: Iterable[TrainingStep]) -> Iterator[StepResult]:
        # The lanes fill the cores, where NumPy's own threads would only spin.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            yield from map(self._take_step, steps)

    def compile(self, batch: RowBatch) -> None:
        """Compile the only program, if there is one, for batches of this size. No weight changes."""
        if self._whole:
            self._gradients_in_parts(TrainingStep(batch, self._whole.program, 0.0, [0]))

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

    def _predictions(
        self, program: Program, moments: Mapping[str, Floats], batch: RowBatch, equal_parts: bool = False
    ) -> list[tuple[Floats, dict[str, Tensor]]]:
        weights = self._tensors(program) | {name: to_tensor(moment) for name, moment in moments.items()}
        size = min(_PREDICTED_AT_ONCE, max(_MOST_ACTIVATIONS // program.activations, 1), batch.examples)
        starts = range(0, batch.examples - (size - 1) * equal_parts, size)
        parts = [slice(first, first + size) for first in starts]
        return self._in_lanes(lambda part: predict(program, weights, self._inputs(batch, part)), parts)

    def _gradients_in_parts(self, step: TrainingStep) -> tuple[float, int, dict[str, Floats]]:
        examples, lanes = step.batch.examples, self._recipe.lanes
        turns = math.ceil(step.wiring.activations * examples / lanes / _MOST_ACTIVATIONS)
        bounds = np.linspace(0, examples, min(lanes * turns, max(examples // 2, 1)) + 1).astype(int).tolist()
        of_part = partial(self._gradients, step, self._tensors(step.wiring))
        found = side_by_side((partial(of_part, part) for part in map(slice, bounds, bounds[1:])), lanes)
        loss, correct, gradients = next(found)
        for more_loss, more_correct, more in found:
            loss, correct = loss + more_loss, correct + more_correct
            gradients = {name: gradient + more[name] for name, gradient in gradients.items()}
        return loss, correct, gradients

    def _take_step(self, step: TrainingStep) -> StepResult:
        program, batch, lanes = step.wiring, step.batch, self._recipe.lanes
        loss, correct, gradients = self._gradients_in_parts(step)
        scale = clipping_factor(loss, gradients.values(), self._recipe.gradient_bound)

        def update(names: list[str]) -> None:
            for name in names:
                self._weights.update(name, program.weights[name], scale * gradients[name], step.rate, step.l2)

        by_size = sorted(gradients, key=lambda name: gradients[name].size)
        self._in_lanes(update, [by_size[lane::lanes] for lane in range(lanes)])
        return StepResult(loss, correct, batch.examples)

    def _gradients(
        self, step: TrainingStep, weights: Mapping[str, Tensor], part: slice
    ) -> tuple[float, int, dict[str, Floats]]:
        """This part's share of the batch's mean loss, its count of right answers, and its share of the gradients."""
        program, targets = step.wiring, self._targets(step, part)
        masks = {name: to_tensor(mask) for name, mask in self._masks(step, part).items()}
        lesson = Lesson(self._inputs(step.batch, part), to_tensor(targets), masks)
        find = self._whole.find_gradients if self._whole else partial(find_gradients, program)
        logits, *gradients = map(np.asarray, find(weights, lesson))
        return *judged(logits, targets, step.batch.labels[part]), dict(zip(program.weights, gradients, strict=True))

    def _inputs(self, batch: RowBatch, part: slice) -> Tensor:
        return to_tensor(batch.inputs(part).astype(self._precision, copy=False))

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

    def _tensors(self, program: Program) -> dict[str, Tensor]:
        return {name: to_tensor(view) for name, view in self._weights.take(program.weights).items()}

    def _in_lanes(self, job: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        return list(side_by_side((partial(job, item) for item in items), self._recipe.lanes))


def judged(logits: Floats, targets: Floats, labels: NDArray[np.int32]) -> tuple[float, int]:
    """The loss, and the count of right answers."""
    with np.errstate(invalid="ignore", over="ignore"):  # Divergence is reported once, by the caller.
        return -float(np.vdot(targets, log_softmax(logits, -1))), int(np.sum(logits.argmax(-1) == labels))

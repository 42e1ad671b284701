"""Trains and runs programs on weights that are held by name, shared or of one architecture."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray
from scipy.special import log_softmax
from threadpoolctl import ThreadpoolController

from archscout.networks.annotations import Tensor
from archscout.networks.backend import gains_from_bfloat16, to_tensor
from archscout.networks.interpreter import MOMENTS, Floats, Lesson, WholeProgram, draw_masks, find_gradients, predict
from archscout.networks.program import Program
from archscout.training.lanes import side_by_side
from archscout.training.named_weights import NamedWeights
from archscout.training.recipe import Recipe
from archscout.training.steps import StepResult, TrainingStep, check_finite, pooled_moments

# A lane keeps every activation of its images for the backward pass. Beyond this many, it takes them in turns.
_MOST_ACTIVATIONS = 250_000_000

Result = TypeVar("Result")


class ImageBatch(NamedTuple):
    """`images(part)` makes those of a slice, ready for the network, so that each lane prepares its own."""

    images: Callable[[slice], Floats]
    labels: NDArray[np.int32]

    @property
    def examples(self) -> int:
        return len(self.labels)

    @property
    def work(self) -> float:
        return len(self.labels)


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
        self._weights, self._whole = NamedWeights(self._recipe, seed), only and WholeProgram(only)

    def train(self, steps: Iterable[TrainingStep]) -> Iterator[StepResult]:
        # The lanes fill the cores, where NumPy's own threads would only spin.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            yield from map(self._take_step, steps)

    def moments(self, program: Program, samples: Sequence[Floats]) -> dict[str, Floats]:
        """Each normalisation's mean and variance over these batches of training images."""
        weights = self._tensors(program)
        each = self._in_lanes(lambda images: predict(program, weights, images.astype(self._precision))[1], samples)
        pooled: dict[str, Floats] = {}
        for layer in dict.fromkeys(name.partition("/")[0] for name in each[0]):
            names = [f"{layer}/{moment}" for moment in MOMENTS]
            both = pooled_moments(*(np.stack([found[name] for name in names]) for found in each))
            pooled.update(zip(names, both, strict=True))
        return pooled

    def logits(self, program: Program, moments: Mapping[str, Floats], batch: ImageBatch, at_once: int) -> Floats:
        weights = self._tensors(program) | {name: to_tensor(moment) for name, moment in moments.items()}
        parts = [slice(first, first + at_once) for first in range(0, batch.examples, at_once)]
        return np.concatenate(
            self._in_lanes(lambda part: predict(program, weights, batch.images(part).astype(self._precision))[0], parts)
        )

    def named_weights(self, program: Program) -> dict[str, Floats]:
        return {name: view.copy() for name, view in self._weights.take(program.weights).items()}

    def state(self) -> dict[str, NDArray]:
        return self._weights.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._weights.restore(state)

    def _take_step(self, step: TrainingStep) -> StepResult:
        program, batch, lanes = step.wiring, step.batch, self._recipe.lanes
        turns = math.ceil(program.activations * batch.examples / lanes / _MOST_ACTIVATIONS)
        bounds = np.linspace(0, batch.examples, min(lanes * turns, max(batch.examples // 2, 1)) + 1).astype(int)
        parts = map(slice, bounds[:-1].tolist(), bounds[1:].tolist())
        losses, correct, found = zip(
            *self._in_lanes(partial(self._gradients, step, self._tensors(program)), parts), strict=True
        )
        gradients = {name: sum((each[name] for each in found[1:]), found[0][name]) for name in program.weights}
        norm = math.sqrt(sum(float(np.vdot(gradient, gradient)) for gradient in gradients.values()))
        check_finite(sum(losses) + norm)
        scale = self._recipe.gradient_bound / max(norm, self._recipe.gradient_bound)

        def update(names: list[str]) -> None:
            for name in names:
                self._weights.update(name, program.weights[name], scale * gradients[name], step.rate, step.l2)

        by_size = sorted(gradients, key=lambda name: gradients[name].size)
        self._in_lanes(update, [by_size[lane::lanes] for lane in range(lanes)])
        return StepResult(sum(losses), sum(correct), batch.examples)

    def _gradients(
        self, step: TrainingStep, weights: Mapping[str, Tensor], part: slice
    ) -> tuple[float, int, dict[str, Floats]]:
        """This part's share of the batch's mean loss, its count of right answers, and its share of the gradients."""
        labels, (classes,) = step.batch.labels[part], step.wiring.heads[0][0].shape
        smoothing = self._recipe.label_smoothing
        targets = np.full((len(labels), classes), smoothing / classes, np.float32)
        targets[np.arange(len(labels)), labels] += 1 - smoothing
        targets *= (1 if self._class_weights is None else self._class_weights[labels, None]) / step.batch.examples
        program, rng = step.wiring, np.random.default_rng([*step.seed, part.start])
        images = step.batch.images(part).astype(self._precision, copy=False)
        masks = draw_masks(program, len(labels), rng, step.dropout, step.progress)
        find = self._whole.find_gradients if self._whole else partial(find_gradients, program)
        logits, *gradients = map(np.asarray, find(weights, Lesson(to_tensor(images), to_tensor(targets), masks)))
        with np.errstate(invalid="ignore", over="ignore"):  # Divergence is reported once, by the caller.
            loss = -float(np.vdot(targets, log_softmax(logits, -1)))
        return loss, int(np.sum(logits.argmax(-1) == labels)), dict(zip(program.weights, gradients, strict=True))

    def _tensors(self, program: Program) -> dict[str, Tensor]:
        return {name: to_tensor(view) for name, view in self._weights.take(program.weights).items()}

    def _in_lanes(self, job: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        return list(side_by_side((partial(job, item) for item in items), self._recipe.lanes))

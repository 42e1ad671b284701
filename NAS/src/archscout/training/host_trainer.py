"""Trains and runs programs on the CPU, in lanes, with the weights and the optimiser in NumPy."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from archscout.cores import usable_cores
from archscout.networks.annotations import Tensor
from archscout.networks.backend import keep_operations_on_one_core, to_tensor
from archscout.networks.interpreter import Floats, Lesson, WholeProgram, find_gradients, predict
from archscout.networks.program import Program
from archscout.training.lanes import side_by_side
from archscout.training.named_weights import NamedWeights
from archscout.training.program_trainer import ProgramTrainer, judged
from archscout.training.recipe import Recipe
from archscout.training.steps import RowBatch, StepResult, TrainingStep, clipping_factor

# A lane keeps every activation of its images for the backward pass. Beyond this many, it takes them in turns.
_MOST_ACTIVATIONS = 250_000_000
_PREDICTED_AT_ONCE = 32

Result = TypeVar("Result")


class HostTrainer(ProgramTrainer):
    """The lanes split each batch, and each normalises its own part. Sums are in a fixed order, so a seed repeats."""

    def __init__(self, recipe: Recipe, class_weights: Floats | None = None) -> None:
        super().__init__(recipe, class_weights)
        self._thread_pools = ThreadpoolController()
        if recipe.lanes >= usable_cores():  # Splitting an operation between busy cores only costs the handing over.
            keep_operations_on_one_core()

    def start_anew(self, seed: int, only: Program | None = None) -> None:
        self._weights, self._whole = NamedWeights(self._recipe, seed), WholeProgram(only) if only else None

    def train(self, steps: Iterable[TrainingStep]) -> Iterator[StepResult]:
        # The lanes fill the cores, where NumPy's own threads would only spin.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            yield from map(self._take_step, steps)

    def compile(self, batch: RowBatch) -> None:
        if self._whole:
            self._gradients_in_parts(TrainingStep(batch, self._whole.program, 0.0, [0]))

    def _predictions(
        self, program: Program, moments: Mapping[str, Floats], batch: RowBatch, equal_parts: bool = False
    ) -> list[tuple[Floats, dict[str, Tensor]]]:
        weights = self._tensors(program) | {name: to_tensor(moment) for name, moment in moments.items()}
        # A power of two, because each new size compiles the normalisations again.
        fitting = 2 ** int(math.log2(max(_MOST_ACTIVATIONS / program.activations, 1)))
        size = min(_PREDICTED_AT_ONCE, fitting, batch.examples)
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

    def _tensors(self, program: Program) -> dict[str, Tensor]:
        return {name: to_tensor(view) for name, view in self._weights.take(program.weights).items()}

    def _in_lanes(self, job: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        return list(side_by_side((partial(job, item) for item in items), self._recipe.lanes))

"""Trains one architecture from scratch."""

import math
import time
from collections.abc import Callable, Iterator
from itertools import chain, count

from archscout.evaluators.bench import DROPOUT_STREAM, Bench, Logits, Network, Split
from archscout.training.recipe import GridPoint
from archscout.training.steps import StepResult, TrainingStep
from general_controller.decisions import Genes

_WARM_UP_SHARE = 0.05


class Training:
    """The rate rises briefly, and then falls over `passes`, or sooner if `seconds` run out first.

    `likely_passes` is how many those seconds should do for, which tells what is worth compiling.
    It takes the bench's weights over, so only the latest training on a bench can go on.
    """

    def __init__(
        self,
        bench: Bench,
        genes: Genes,
        point: GridPoint,
        examples: Split,
        passes: float,
        seed: int,
        seconds: float = math.inf,
        likely_passes: float = math.inf,
    ) -> None:
        self._bench, self._genes, self._point, self._examples, self._seed = bench, genes, point, examples, seed
        self._wiring = bench.wire(genes)
        bench.hold_alone(self._wiring, seed, min(passes, likely_passes) * len(examples) / bench.recipe.batch_size)
        bench.compile()
        self._batches = chain.from_iterable(bench.one_pass(examples, seed, number) for number in count())
        self._work_in_a_pass = bench.work(examples)
        self._planned_passes, self._allowed_seconds = passes, seconds
        self._steps = 0
        self.work = self.seconds = 0.0

    @property
    def passes(self) -> float:
        return self.work / self._work_in_a_pass

    @property
    def progress(self) -> float:
        return max(self.passes / self._planned_passes, self.seconds / self._allowed_seconds)

    def advance(self, to: float = 1.0, unless: Callable[[], bool] | None = None) -> Iterator[StepResult]:
        """`unless` is asked before each step whether to stop."""
        return self._bench.trainer.train(self._steps_until(to, unless))

    def validation_logits(self) -> Logits:
        return self._bench.validation_logits(self._wiring, self._examples, self._seed)

    def network(self) -> Network:
        return self._bench.trained(self._wiring, self._genes, self._examples, self._seed)

    def _steps_until(self, end: float, unless: Callable[[], bool] | None) -> Iterator[TrainingStep]:
        point, began = self._point, time.monotonic() - self.seconds
        while (progress := self.progress) < end and not (unless and unless()):
            batch = next(self._batches)
            self._steps += 1
            self.work += batch.work
            rate = self._bench.recipe.falling_rate(point.rate, progress)
            rate *= min(1.0, self.progress / _WARM_UP_SHARE)
            seed = self._seed, DROPOUT_STREAM, self._steps
            yield TrainingStep(batch, self._wiring, rate, seed, point.l2, point.dropout, progress)
            self.seconds = time.monotonic() - began

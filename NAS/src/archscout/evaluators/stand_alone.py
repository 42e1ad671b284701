"""Trains one architecture from scratch."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from archscout.evaluators.bench import DROPOUT_STREAM, Bench, Logits, Network, Split
from archscout.evaluators.positions import Position, batches_from
from archscout.training.recipe import GridPoint
from archscout.training.steps import StepResult, TrainingStep
from general_controller.decisions import Genes

_WARM_UP_SHARE = 0.05
# Steps overlap, so the weights can be saved only in a pause, and a pause changes which updates the next step sees.
# Pauses therefore come at fixed steps, whether or not anything is saved.
_STEPS_BETWEEN_PAUSES = 128
_LOGITS = "logits at "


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
        self._position: Position = (0, 0)
        self._batches = batches_from(bench, examples, seed)
        self._work_in_a_pass = bench.work(examples)
        self._planned_passes, self._allowed_seconds = passes, seconds
        self._steps, self._goal = 0, 0.0
        self._logits: dict[float, Logits] = {}  # on validation, by the goal at which they were found
        self.work = self.seconds = 0.0

    @property
    def passes(self) -> float:
        return self.work / self._work_in_a_pass

    @property
    def progress(self) -> float:
        return max(self.passes / self._planned_passes, self.seconds / self._allowed_seconds)

    def advance(
        self, to: float = 1.0, unless: Callable[[], bool] | None = None, in_a_pause: Callable[[], None] = lambda: None
    ) -> Iterator[StepResult]:
        """`unless` is asked before each step whether to stop. `in_a_pause` may take the `state`."""
        self._goal, began = to, time.monotonic() - self.seconds
        while self.progress < to and not (unless and unless()):
            yield from self._bench.trainer.train(self._steps_until(to, unless, began))
            if self.progress < to and self._steps % _STEPS_BETWEEN_PAUSES == 0:
                in_a_pause()

    def validation_logits(self) -> Logits:
        """At the goal of the latest `advance`, even if the training was restored from further on."""
        if self._goal not in self._logits:
            self._logits[self._goal] = self._bench.validation_logits(self._wiring, self._examples, self._seed)
        return self._logits[self._goal]

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Plain facts, and arrays."""
        facts = {"steps": self._steps, "position": self._position, "work": self.work, "seconds": self.seconds}
        allowed = None if math.isinf(self._allowed_seconds) else self._allowed_seconds
        logits = {f"{_LOGITS}{goal!r}": each for goal, each in self._logits.items()}
        return facts | {"passes": self._planned_passes, "allowed": allowed}, self._bench.trainer.state() | logits

    def restore(self, facts: dict[str, Any], arrays: dict[str, Any]) -> None:
        """It keeps to the schedule that it began with, unless there is less time left now than that needs."""
        self._bench.trainer.restore(arrays)
        self._steps, self.work, self.seconds = facts["steps"], facts["work"], facts["seconds"]
        self._position = facts["position"][0], facts["position"][1]
        self._batches = batches_from(self._bench, self._examples, self._seed, self._position)
        self._planned_passes = facts["passes"]
        self._allowed_seconds = min(facts["allowed"] or math.inf, self.seconds + self._allowed_seconds)
        kept = (name for name in arrays if name.startswith(_LOGITS))
        self._logits = {float(name.removeprefix(_LOGITS)): arrays[name] for name in kept}

    def network(self) -> Network:
        return self._bench.trained(self._wiring, self._genes, self._examples, self._seed)

    def _steps_until(self, end: float, unless: Callable[[], bool] | None, began: float) -> Iterator[TrainingStep]:
        """It ends early at a pause."""
        point = self._point
        while (progress := self.progress) < end and not (unless and unless()):
            self._position, batch = next(self._batches)
            self._steps += 1
            self._logits.pop(end, None)
            self.work += batch.work
            rate = self._bench.recipe.falling_rate(point.rate, progress)
            rate *= min(1.0, self.progress / _WARM_UP_SHARE)
            seed = self._seed, DROPOUT_STREAM, self._steps
            yield TrainingStep(batch, self._wiring, rate, seed, point.l2, point.dropout, progress)
            self.seconds = time.monotonic() - began
            if self._steps % _STEPS_BETWEEN_PAUSES == 0:
                return

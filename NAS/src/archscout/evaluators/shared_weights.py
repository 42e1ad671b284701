"""Scores architectures on one set of weights that all of them share."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.evaluators.bench import DROPOUT_STREAM, Bench
from archscout.evaluators.positions import batches_from
from archscout.training.metrics import METRICS
from archscout.training.steps import StepResult, TrainingStep
from general_controller.decisions import Genes


class SharedWeights:
    def __init__(self, bench: Bench, seed: int, metric: str = "accuracy") -> None:
        self._bench, self._trainer, self._seed, self._metric = bench, bench.trainer, seed, METRICS[metric]
        self._train, self._validation = bench.prepared.train, bench.prepared.validation
        bench.hold_shared(seed)
        self._scored = bench.scored_rows(seed)
        self._steps = self._examples = 0
        self._batches = batches_from(bench, self._train, seed)
        self._position = (0, 0)

    @property
    def passes(self) -> float:
        return self._examples / len(self._train)

    def compile(self) -> None:
        self._bench.compile()

    def train(self, architectures: Iterable[Genes]) -> Iterator[StepResult]:
        """One step for each architecture. To stop early, end `architectures`: steps under way still finish."""
        return self._trainer.train(map(self._next_step, map(self._bench.wire, architectures)))

    def score(self, architectures: Iterable[Genes], examples: int | None = None, turn: int = 0) -> Iterator[float]:
        """Each architecture's metric on validation examples, with the shared weights.

        With `examples`, all are scored on the same part of that size. Each `turn` takes another part.
        """
        chosen: NDArray[np.int64] = self._scored
        if examples is not None and examples < len(chosen):
            chosen = chosen.take(np.arange(examples) + turn * examples, mode="wrap")
        for logits in self._bench.shared_logits(map(self._bench.wire, architectures), chosen, self._seed):
            yield self._metric(self._validation.labels[chosen], logits.argmax(-1))

    def state(self) -> dict[str, Any]:
        return {**self._trainer.state(), "counters": np.array([self._steps, self._examples, *self._position])}

    def restore(self, state: dict[str, Any]) -> None:
        self._trainer.restore(state)
        self._steps, self._examples, whole_passes, taken = state["counters"].tolist()
        self._position = whole_passes, taken
        self._batches = batches_from(self._bench, self._train, self._seed, self._position)

    def _next_step(self, wiring: Any) -> TrainingStep:
        self._position, batch = next(self._batches)
        recipe, seed = self._bench.recipe, (self._seed, DROPOUT_STREAM, self._steps)
        step = TrainingStep(batch, wiring, recipe.rate(self.passes), seed, recipe.l2)
        self._steps, self._examples = self._steps + 1, self._examples + batch.examples
        return step

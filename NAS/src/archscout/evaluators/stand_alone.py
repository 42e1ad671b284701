"""Trains one architecture from scratch."""

import math
import time
from collections.abc import Iterator
from itertools import chain, count

import keras
import numpy as np
from numpy.typing import NDArray

from archscout.data.corpus import EncodedTexts
from archscout.data.packing import Batch, join_windows
from archscout.evaluators.bench import DROPOUT_STREAM, Bench
from archscout.networks.tables import fresh_tables
from archscout.spaces.trained import TrainedNetwork
from archscout.training.recipe import GridPoint, cosine
from archscout.training.trainer import StepResult, TrainingStep
from general_controller.decisions import Genes

_WARM_UP_SHARE = 0.05
_STATISTICS_BATCHES = 12


class Training:
    """The rate rises briefly, and then falls along one cosine over `passes`, or sooner if `seconds` run out first.

    It takes the bench's weights over, so only the latest training on a bench can go on.
    """

    def __init__(
        self,
        bench: Bench,
        genes: Genes,
        point: GridPoint,
        texts: EncodedTexts,
        passes: float,
        seed: int,
        seconds: float = math.inf,
    ) -> None:
        self._bench, self._genes, self._point, self._texts, self._seed = bench, genes, point, texts, seed
        self._wiring = bench.wire(genes)
        keras.utils.set_random_seed(seed)
        bench.trainer.hold(fresh_tables(bench.stack, self._wiring, bench.corpus.vectors), alone=True)
        bench.compile()
        self._batches = chain.from_iterable(bench.one_pass(texts, seed, number) for number in count())
        self._tokens_in_a_pass = bench.windows.tokens(texts.lengths)
        self._planned_passes, self._allowed_seconds = passes, seconds
        self._steps = 0
        self.tokens = self.seconds = 0.0

    @property
    def passes(self) -> float:
        return self.tokens / self._tokens_in_a_pass

    @property
    def progress(self) -> float:
        return max(self.passes / self._planned_passes, self.seconds / self._allowed_seconds)

    def advance(self, to: float = 1.0) -> Iterator[StepResult]:
        return self._bench.trainer.train(self._steps_until(to))

    def validation_logits(self) -> NDArray[np.float32]:
        bench = self._bench
        moments = bench.trainer.settled_moments(self._wiring, self._samples())
        logits = list(bench.trainer.logits_with(self._wiring, moments, bench.validation))
        return join_windows(bench.validation, logits, len(bench.corpus.validation))

    def network(self) -> TrainedNetwork:
        bench, samples = self._bench, self._samples()
        moments = bench.trainer.settled_moments(self._wiring, samples)
        table = bench.trainer.stem_outputs(len(bench.corpus.vectors), moments, samples[0]).astype(np.float16)
        weights = bench.trainer.named_weights(self._wiring, moments)
        return TrainedNetwork(bench.network, self._genes, len(bench.corpus.label_names), table, weights)

    def _samples(self) -> list[Batch]:
        return self._bench.samples(self._texts, _STATISTICS_BATCHES, self._seed)

    def _steps_until(self, end: float) -> Iterator[TrainingStep]:
        point, began = self._point, time.monotonic() - self.seconds
        while (progress := self.progress) < end:
            batch = next(self._batches)
            self._steps += 1
            self.tokens += float(batch.sizes.sum())
            rate = cosine(point.rate, min(point.rate, self._bench.recipe.min_rate), progress)
            rate *= min(1.0, self.progress / _WARM_UP_SHARE)
            seed = self._seed, DROPOUT_STREAM, self._steps
            yield TrainingStep(batch, self._wiring, rate, seed, point.l2, point.dropout)
            self.seconds = time.monotonic() - began

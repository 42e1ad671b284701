"""The bench of the text space."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

import keras
import numpy as np
from numpy.typing import NDArray

from archscout.data.examples import random_part
from archscout.data.text.corpus import Corpus, EncodedTexts
from archscout.data.text.packing import Batch, BatchShape, Windows, join_windows, pack
from archscout.evaluators.bench import SCORING_STREAM, Bench, Logits, order_of_pass
from archscout.networks.stack import Stack, Wiring
from archscout.networks.tables import fresh_tables, read_tables
from archscout.spaces.settings import TextSpaceSettings
from archscout.spaces.text import text_space
from archscout.spaces.trained import TrainedNetwork
from archscout.training.recipe import Recipe
from archscout.training.steps import TrainingStep
from archscout.training.trainer import StackTrainer
from general_controller.decisions import Genes

# Enough for steady normalisation statistics, and few enough to stay in the processor's cache.
SCORING_TOKENS = 2048
_MOST_SCORED_TOKENS = 200_000
_STATISTICS_BATCHES = 12


class TextBench(Bench):
    prepared: Corpus
    trainer: StackTrainer

    def __init__(
        self,
        corpus: Corpus,
        network: TextSpaceSettings,
        recipe: Recipe,
        windows: Windows,
        seed: int = 0,
        class_weights: NDArray[np.float32] | None = None,
    ) -> None:
        self.prepared, self.network, self.recipe = corpus, network, recipe
        longest = int(max(corpus.refit.lengths.max(), corpus.validation.lengths.max()))
        self.windows = windows if longest > windows.length else Windows(longest, longest)
        self.shape = BatchShape.holding(recipe.batch_size, corpus.train, self.windows)
        self._scoring_shape = replace(self.shape, rows=math.ceil(SCORING_TOKENS / self.shape.length))
        keras.utils.set_random_seed(seed)
        # The vectors go straight into the trainer's tables, so the Keras layer needs none.
        table, classes = (2, corpus.vectors.shape[1]), len(corpus.label_names)
        self.space = text_space(network, classes=classes, table=table, texts_per_row=self.shape.texts_per_row)
        self.stack = Stack.find(self.space.graph)
        self.trainer = StackTrainer(self.stack, recipe, class_weights)

    def wire(self, genes: Genes) -> Wiring:
        return self.stack.wire(self.space.decisions, genes)

    def hold_shared(self, seed: int) -> None:
        self.trainer.hold(read_tables(self.stack)._replace(vectors=self.prepared.vectors))

    def hold_alone(self, wiring: Wiring, seed: int, steps: float) -> None:
        keras.utils.set_random_seed(seed)
        self.trainer.hold(fresh_tables(self.stack, wiring, self.prepared.vectors), alone=True)

    def compile(self) -> None:
        if not self.trainer.compiled:
            wiring, train = self.wire(np.zeros(self.space.decisions.size, np.int32)), self.prepared.train
            step = TrainingStep(next(pack(train, np.arange(1), self.shape)), wiring, 0.0, [0])
            self.trainer.compile(step, self.samples(train, 1, 0)[0])

    def one_pass(self, examples: EncodedTexts, seed: int, number: int) -> Iterator[Batch]:
        return pack(examples, order_of_pass(examples, seed, number), self.shape)

    def work(self, examples: EncodedTexts) -> float:
        return self.windows.tokens(examples.lengths)

    def scored_rows(self, seed: int) -> NDArray[np.int64]:
        rng = np.random.default_rng([seed, SCORING_STREAM])
        return random_part(self.prepared.validation.lengths, _MOST_SCORED_TOKENS, rng)

    def shared_logits(self, wirings: Iterable[Wiring], rows: NDArray[np.int64], seed: int) -> Iterator[Logits]:
        batches = self.for_scoring(self.prepared.validation, rows)
        (sample,) = self.samples(self.prepared.train, 1, seed)
        return (join_windows(batches, logits, len(rows)) for logits in self.trainer.logits(wirings, batches, sample))

    def validation_logits(self, wiring: Wiring, examples: EncodedTexts, seed: int) -> Logits:
        moments = self.trainer.settled_moments(wiring, self.samples(examples, _STATISTICS_BATCHES, seed))
        logits = list(self.trainer.logits_with(wiring, moments, self.validation))
        return join_windows(self.validation, logits, len(self.prepared.validation))

    def trained(self, wiring: Wiring, genes: Genes, examples: EncodedTexts, seed: int) -> TrainedNetwork:
        samples = self.samples(examples, _STATISTICS_BATCHES, seed)
        moments = self.trainer.settled_moments(wiring, samples)
        table = self.trainer.stem_outputs(len(self.prepared.vectors), moments, samples[0]).astype(np.float16)
        weights = self.trainer.named_weights(wiring, moments)
        return TrainedNetwork(self.network, genes, len(self.prepared.label_names), table, weights)

    def for_scoring(self, texts: EncodedTexts, order: NDArray[np.integer]) -> list[Batch]:
        return list(pack(texts, order, self._scoring_shape))

    @cached_property
    def validation(self) -> list[Batch]:
        return self.for_scoring(self.prepared.validation, np.arange(len(self.prepared.validation)))

    def samples(self, texts: EncodedTexts, count: int, seed: int) -> list[Batch]:
        """Batches for normalisation statistics. One window from anywhere in each text lets many texts in."""
        rng = np.random.default_rng([seed, SCORING_STREAM])
        chosen = rng.choice(len(texts), min(len(texts), (count + 2) * SCORING_TOKENS), replace=False)
        lengths = np.minimum(texts.lengths[chosen], self.windows.length)
        starts = texts.starts[chosen] + rng.integers(texts.lengths[chosen] - lengths + 1)
        pieces = EncodedTexts(texts.tokens, starts, lengths, texts.labels[chosen])
        return list(islice(pack(pieces, np.arange(len(chosen)), self._scoring_shape), count))

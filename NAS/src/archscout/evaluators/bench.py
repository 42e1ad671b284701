"""What shared and stand-alone training have in common: a space of one size, its compiled steps, and their batches."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

import keras
import numpy as np
from numpy.typing import NDArray

from archscout.data.corpus import Corpus, EncodedTexts
from archscout.data.packing import Batch, BatchShape, Windows, pack
from archscout.networks.stack import Stack, Wiring
from archscout.spaces.settings import TextSpaceSettings
from archscout.spaces.text import text_space
from archscout.training.recipe import Recipe
from archscout.training.trainer import StackTrainer, TrainingStep
from general_controller.decisions import Genes

ORDER_STREAM, DROPOUT_STREAM, SCORING_STREAM = range(3)

# Enough for steady normalisation statistics, and few enough to stay in the processor's cache.
SCORING_TOKENS = 2048


class Bench:
    """It trains one set of weights at a time."""

    def __init__(
        self,
        corpus: Corpus,
        network: TextSpaceSettings,
        recipe: Recipe,
        windows: Windows,
        seed: int = 0,
        class_weights: NDArray[np.float32] | None = None,
    ) -> None:
        self.corpus, self.network, self.recipe = corpus, network, recipe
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

    def compile(self) -> None:
        """Compile the steps now rather than at first use, so that they do not eat into a timed stretch."""
        wiring = self.wire(np.zeros(self.space.decisions.size, np.int32))
        batch = next(pack(self.corpus.train, np.arange(1), self.shape))
        self.trainer.compile(TrainingStep(batch, wiring, 0.0, [0]), self.samples(self.corpus.train, 1, 0)[0])

    def one_pass(self, texts: EncodedTexts, seed: int, number: int) -> Iterator[Batch]:
        return pack(texts, np.random.default_rng([seed, ORDER_STREAM, number]).permutation(len(texts)), self.shape)

    def for_scoring(self, texts: EncodedTexts, order: NDArray[np.integer]) -> list[Batch]:
        return list(pack(texts, order, self._scoring_shape))

    @cached_property
    def validation(self) -> list[Batch]:
        return self.for_scoring(self.corpus.validation, np.arange(len(self.corpus.validation)))

    def samples(self, texts: EncodedTexts, count: int, seed: int) -> list[Batch]:
        """Batches for normalisation statistics. One window from anywhere in each text lets many texts in."""
        rng = np.random.default_rng([seed, SCORING_STREAM])
        chosen = rng.choice(len(texts), min(len(texts), (count + 2) * SCORING_TOKENS), replace=False)
        lengths = np.minimum(texts.lengths[chosen], self.windows.length)
        starts = texts.starts[chosen] + rng.integers(texts.lengths[chosen] - lengths + 1)
        pieces = EncodedTexts(texts.tokens, starts, lengths, texts.labels[chosen])
        return list(islice(pack(pieces, np.arange(len(chosen)), self._scoring_shape), count))

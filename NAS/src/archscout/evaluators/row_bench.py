"""Benches on which each example is one row of a batch: an image, or a text padded to a fixed length."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import Pictures
from archscout.data.images.preprocessing import Standardisation
from archscout.data.text.corpus import EncodedTexts
from archscout.data.text.tokeniser import PADDING_ID
from archscout.evaluators.bench import AUGMENTATION_STREAM, SCORING_STREAM, Bench, Logits, Split, order_of_pass
from archscout.training.steps import RowBatch, RowTrainer

_MOST_SCORED_ROWS = 1000


class Feed(Protocol):
    def __call__(self, examples: Split, rows: NDArray[np.int64], seed: Sequence[int] | None) -> NDArray[Any]:
        """These examples as the trainer takes them. They get a `seed` in training, to be augmented with."""


@dataclass(frozen=True)
class ImageFeed:
    standardisation: Standardisation
    augmentation: Augmentation

    def __call__(self, examples: Pictures, rows: NDArray[np.int64], seed: Sequence[int] | None) -> NDArray[np.float32]:
        pixels = examples.take(rows)
        if seed:
            pixels = self.augmentation(pixels, np.random.default_rng(seed), self.standardisation.mean)
        return self.standardisation(pixels.astype(np.float32))


@dataclass(frozen=True)
class PaddedTextFeed:
    length: int

    def __call__(self, examples: EncodedTexts, rows: NDArray[np.int64], seed: Sequence[int] | None) -> NDArray[Any]:
        places = np.arange(self.length)
        ids = examples.tokens.take(examples.starts[rows, None] + places, mode="clip")
        return np.where(places < examples.lengths[rows, None], ids, PADDING_ID).astype(np.int32)


class RowBench(Bench):
    # Training examples for normalisation statistics: for a shared-weight score, for validation, and for the model.
    SHARED_SAMPLE, VALIDATION_SAMPLE, FINAL_SAMPLE = 128, 384, 2048

    trainer: RowTrainer
    _feed: Feed

    def hold_shared(self, seed: int) -> None:
        self.trainer.start_anew(seed)

    def compile(self) -> None:
        """Shared weights have nothing to compile ahead."""
        self.trainer.compile(next(self.one_pass(self.prepared.train, 0, 0)))

    def one_pass(self, examples: Split, seed: int, number: int) -> Iterator[RowBatch]:
        """The last batch is filled up from the start of the order, so that all have one size."""
        size = min(self.recipe.batch_size, len(examples))
        order = order_of_pass(examples, seed, number)
        for first in range(0, len(order), size):
            rows = order.take(np.arange(first, first + size), mode="wrap")
            augmented = partial(self._augmented, examples, rows, [seed, AUGMENTATION_STREAM, number, first])
            yield RowBatch(augmented, examples.labels[rows])

    def work(self, examples: Split) -> float:
        return len(examples)

    def scored_rows(self, seed: int) -> NDArray[np.int64]:
        rng = np.random.default_rng([seed, SCORING_STREAM])
        return rng.permutation(len(self.prepared.validation))[:_MOST_SCORED_ROWS]

    def shared_logits(self, wirings: Iterable[Any], rows: NDArray[np.int64], seed: int) -> Iterator[Logits]:
        sample = self._sample(self.prepared.train, self.SHARED_SAMPLE, seed)
        return (self._logits(wiring, sample, rows) for wiring in wirings)

    def validation_logits(self, wiring: Any, examples: Split, seed: int) -> Logits:
        sample = self._sample(examples, self.VALIDATION_SAMPLE, seed)
        return self._logits(wiring, sample, np.arange(len(self.prepared.validation)))

    def _logits(self, wiring: Any, sample: RowBatch, rows: NDArray[np.int64]) -> Logits:
        moments = self.trainer.moments(wiring, sample)
        return self.trainer.logits(wiring, moments, self._plain(self.prepared.validation, rows))

    def _sample(self, examples: Split, count: int, seed: int) -> RowBatch:
        """Unaugmented, like the examples that the statistics will serve."""
        return self._plain(examples, np.random.default_rng([seed, SCORING_STREAM]).permutation(len(examples))[:count])

    def _plain(self, examples: Split, rows: NDArray[np.int64]) -> RowBatch:
        return RowBatch(lambda part: self._feed(examples, rows[part], None), examples.labels[rows])

    def _augmented(self, examples: Split, rows: NDArray[np.int64], seed: list[int], part: slice) -> NDArray[Any]:
        return self._feed(examples, rows[part], [*seed, part.start])

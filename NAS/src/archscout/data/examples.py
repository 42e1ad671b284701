"""Labelled texts, before any tokeniser has seen them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Split = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class Examples:
    """Some rows of a store of texts. The texts are read when asked for, so that millions take little memory."""

    read_store: Callable[[], Iterable[Sequence[str]]]  # every text of the store, in order, a chunk at a time
    rows: NDArray[np.int64]  # ascending
    labels: NDArray[np.int32]
    sizes: NDArray[np.int32]  # in characters

    @classmethod
    def of(cls, texts: Sequence[str], labels: Sequence[int] | NDArray[np.integer]) -> "Examples":
        sizes = np.fromiter(map(len, texts), np.int32, len(texts))
        return cls(lambda: [texts], np.arange(len(texts)), np.asarray(labels, np.int32), sizes)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def characters(self) -> int:
        return int(self.sizes.sum())

    def chunks(self) -> Iterator[list[str]]:
        offset = 0
        for chunk in self.read_store():
            first, last = np.searchsorted(self.rows, [offset, offset + len(chunk)])
            if first < last:
                yield [chunk[row] for row in (self.rows[first:last] - offset).tolist()]
            offset += len(chunk)

    def texts(self) -> list[str]:
        return [text for chunk in self.chunks() for text in chunk]

    def select(self, chosen: NDArray[np.bool_] | NDArray[np.integer]) -> "Examples":
        """The chosen examples, in the order they have here."""
        kept = np.flatnonzero(chosen) if chosen.dtype == bool else np.sort(chosen)
        return replace(self, rows=self.rows[kept], labels=self.labels[kept], sizes=self.sizes[kept])

    def sample(self, characters: int, seed: int = 0) -> "Examples":
        """A random part of about this size, or all if they are no larger."""
        if self.characters <= characters:
            return self
        order = np.random.default_rng(seed).permutation(len(self))
        return self.select(order[: np.searchsorted(np.cumsum(self.sizes[order]), characters) + 1])

"""Labelled texts or images, as they are stored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Item = Any  # a text, or an image as a uint8 array (height, width, channels)


@dataclass(frozen=True)
class Examples:
    """Some rows of a store. The items are read when asked for, so that millions take little memory."""

    read_store: Callable[[], Iterable[Sequence[Item]]]  # every item of the store, in order, a chunk at a time
    rows: NDArray[np.int64]  # ascending
    labels: NDArray[np.int32]
    sizes: NDArray[np.int32]  # a text's characters, or an image's pixels

    @classmethod
    def of(cls, texts: Sequence[str], labels: Sequence[int] | NDArray[np.integer]) -> "Examples":
        sizes = np.fromiter(map(len, texts), np.int32, len(texts))
        return cls(lambda: [texts], np.arange(len(texts)), np.asarray(labels, np.int32), sizes)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    def chunks(self) -> Iterator[list[Item]]:
        offset = 0
        for chunk in self.read_store():
            first, last = np.searchsorted(self.rows, [offset, offset + len(chunk)])
            if first < last:
                yield [chunk[row] for row in (self.rows[first:last] - offset).tolist()]
            offset += len(chunk)

    def items(self) -> list[Item]:
        return [item for chunk in self.chunks() for item in chunk]

    def select(self, chosen: NDArray[np.bool_] | NDArray[np.integer]) -> "Examples":
        """The chosen examples, in the order they have here."""
        kept = np.flatnonzero(chosen) if chosen.dtype == bool else np.sort(chosen)
        return replace(self, rows=self.rows[kept], labels=self.labels[kept], sizes=self.sizes[kept])

    def sample(self, size: int) -> "Examples":
        """A random part of about this size, the same each time, or all if they are no larger."""
        return self if self.size <= size else self.select(random_part(self.sizes, size, np.random.default_rng(0)))


def random_part(sizes: NDArray[np.integer], total: float, rng: np.random.Generator) -> NDArray[np.int64]:
    """Shuffled row numbers, up to the one with which their sizes reach `total`."""
    order = rng.permutation(len(sizes))
    return order[: np.searchsorted(np.cumsum(sizes[order]), total) + 1]

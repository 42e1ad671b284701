"""Texts packed side by side into rows, so that almost no work is spent on padding. Long texts go in as windows."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from archscout.data.text.corpus import EncodedTexts

NO_LABEL = -1

# A batch is closed when this many texts have not fitted into it. They go first into the next.
_MOST_MISSES = 32
_TEXTS_AT_ONCE = 65_536


@dataclass(frozen=True)
class Windows:
    """The sliding window. Window j starts at token j * stride, and exists if it holds a token that no earlier one does.

    A network's logits for a text are the mean of its windows' logits, each weighted by its number of tokens.
    """

    length: int
    stride: int

    def counts(self, lengths: NDArray[np.integer]) -> NDArray[np.int64]:
        return 1 - (self.length - lengths.astype(np.int64)).clip(max=0) // self.stride

    def tokens(self, lengths: NDArray[np.integer]) -> int:
        """How many tokens the windows of these texts hold, overlaps included."""
        return int(lengths.sum() + (self.counts(lengths) - 1).sum() * (self.length - self.stride))

    def cut(self, lengths: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """For each window: the index of its text, where it starts in that, and its length."""
        counts = self.counts(lengths)
        texts = np.repeat(np.arange(len(lengths)), counts)
        offsets = _ranks(counts) * self.stride
        return texts, offsets, np.minimum(lengths[texts] - offsets, self.length)


class Batch(NamedTuple):
    """All but the first two are (rows, texts per row): a place for each window. A short text is one window."""

    ids: NDArray[np.int32]  # (rows, length); 0 is padding
    segments: NDArray[np.int32]  # (rows, length); numbers a row's windows from 1, and 0 is padding
    labels: NDArray[np.int32]  # at an example's first window, and NO_LABEL elsewhere
    firsts: NDArray[np.int32]  # the place, counted over all rows, of the example's first window
    sizes: NDArray[np.float32]  # the window's tokens; 0 at an empty place
    texts: NDArray[np.int32]  # the text's position in the order that was packed

    @property
    def examples(self) -> int:
        return int(np.count_nonzero(self.labels != NO_LABEL))

    @property
    def work(self) -> float:
        return float(self.sizes.sum())


@dataclass(frozen=True)
class BatchShape:
    rows: int
    length: int
    texts_per_row: int
    stride: int | None = None  # of windows as long as a row; None leaves no overlap

    @classmethod
    def holding(cls, batch_size: int, texts: "EncodedTexts", windows: Windows) -> "BatchShape":
        """The shape that holds about `batch_size` of these texts."""
        per_row = windows.length * len(texts) / windows.tokens(texts.lengths)
        # Rows of many more texts than usual are rare, and every place for a text costs a classification.
        most = min(windows.length, int(4 * per_row) + 3)
        return cls(max(2, round(min(batch_size, len(texts)) / per_row)), windows.length, most, windows.stride)

    @property
    def windows(self) -> Windows:
        return Windows(self.length, self.stride or self.length)


class _Example(NamedTuple):
    """A text, or as much of it as one batch can hold."""

    position: int
    offset: int
    length: int
    full_windows: int
    last_window: int  # its length


def pack(texts: "EncodedTexts", order: NDArray[np.integer], shape: BatchShape) -> Iterator[Batch]:
    """Batches that hold each text of `order` once, in nearly that order, with all its windows in one batch.

    A text too long for that becomes several examples. The last two batches share their examples equally, so that
    neither is too small for normalisation statistics.
    """
    held: deque[list[tuple[_Example, int, int]]] = deque()
    for placed in _deal(_examples(texts.lengths[order], shape), shape):
        held.append(placed)
        if len(held) > 2:
            yield _assemble(texts, order, held.popleft(), shape)
    last = [example for placed in held for example, _, _ in placed]
    for part in (last[::2], last[1::2]) if len(held) > 1 else (last,):
        for placed in _deal(part, shape):
            yield _assemble(texts, order, placed, shape)


def join_windows(batches: Iterable[Batch], logits: Sequence[NDArray[np.floating]], count: int) -> NDArray[np.float32]:
    """The logits of the `count` texts that were packed, in their order, from those of each batch's windows."""
    totals, tokens = np.zeros((count, logits[0].shape[-1]), np.float32), np.zeros(count, np.float32)
    for batch, of_windows in zip(batches, logits, strict=True):
        used = batch.sizes > 0
        np.add.at(totals, batch.texts[used], of_windows[used] * batch.sizes[used, None])
        np.add.at(tokens, batch.texts[used], batch.sizes[used])
    return totals / tokens[:, None]


def _examples(lengths: NDArray[np.int32], shape: BatchShape) -> Iterator[_Example]:
    windows = shape.windows
    batchfuls = Windows((shape.rows - 1) * windows.stride + windows.length, shape.rows * windows.stride)
    for begin in range(0, len(lengths), _TEXTS_AT_ONCE):
        texts, offsets, sizes = batchfuls.cut(lengths[begin : begin + _TEXTS_AT_ONCE])
        full = windows.counts(sizes) - 1
        columns = begin + texts, offsets, sizes, full, sizes - full * windows.stride
        yield from map(_Example, *(column.tolist() for column in columns))


def _deal(examples: Iterable[_Example], shape: BatchShape) -> Iterator[list[tuple[_Example, int, int]]]:
    """For each batch, its examples with the row of the first full window and the row of the last window.

    Full windows take new rows. The last goes by best fit, to the row with the least room that still takes it.
    """
    fresh, waiting = iter(examples), deque[_Example]()
    while True:
        placed, missed, counts = [], list[_Example](), [0] * shape.rows
        rows_with_room: list[list[int]] = [[] for _ in range(shape.length + 1)]
        rooms = used = 0  # bit n of `rooms` is set while some row has exactly n free places
        while len(missed) < _MOST_MISSES and (used < shape.rows or rooms > 1):
            if (example := waiting.popleft() if waiting else next(fresh, None)) is None:
                break
            length, first_row = example.last_window, used
            fitting = rooms >> length
            if used + example.full_windows + (not fitting) > shape.rows:
                missed.append(example)
                continue
            used += example.full_windows
            if fitting:
                room = length + (fitting & -fitting).bit_length() - 1
                row = rows_with_room[room].pop()
                if not rows_with_room[room]:
                    rooms ^= 1 << room
            else:
                room, row, used = shape.length, used, used + 1
            placed.append((example, first_row, row))
            counts[row] += 1
            if counts[row] < shape.texts_per_row:
                rows_with_room[room - length].append(row)
                rooms |= 1 << (room - length)
        if not placed:
            return
        waiting.extendleft(reversed(missed))
        yield placed


def _assemble(
    texts: "EncodedTexts", order: NDArray[np.integer], placed: list[tuple[_Example, int, int]], shape: BatchShape
) -> Batch:
    columns = np.array([(*example, *rows) for example, *rows in placed]).T
    positions, offsets, lengths, full_windows, _, first_rows, last_rows = columns
    example, within, sizes = shape.windows.cut(lengths)
    number = within // shape.windows.stride
    rows = np.where(number < full_windows[example], first_rows[example] + number, last_rows[example])

    by_row = np.argsort(rows, kind="stable")
    example, within, sizes, rows = example[by_row], within[by_row], sizes[by_row], rows[by_row]
    slots = _ranks(np.bincount(rows))
    tokens_before = np.cumsum(sizes) - sizes
    begins = rows * shape.length + tokens_before - tokens_before[np.arange(len(rows)) - slots]
    chosen = order[positions[example]]

    steps = _ranks(sizes)
    targets = steps + np.repeat(begins, sizes)
    ids, segments = np.zeros((2, shape.rows, shape.length), np.int32)
    ids.flat[targets] = texts.tokens[steps + np.repeat(texts.starts[chosen] + offsets[example] + within, sizes)]
    segments.flat[targets] = np.repeat(slots + 1, sizes)

    places, first = rows * shape.texts_per_row + slots, within == 0
    first_places = np.zeros(len(placed), np.int64)
    first_places[example[first]] = places[first]
    labels, firsts, window_sizes, of_text = np.zeros((4, shape.rows, shape.texts_per_row), np.int32)
    labels[:] = NO_LABEL
    labels.flat[places[first]] = texts.labels[chosen[first]]
    firsts.flat[places] = first_places[example]
    window_sizes.flat[places] = sizes
    of_text.flat[places] = positions[example]
    return Batch(ids, segments, labels, firsts, window_sizes.astype(np.float32), of_text)


def _ranks(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    """0 to count - 1 for each count, end to end."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)

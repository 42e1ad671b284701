"""The one part of prediction that depends on what a model reads: from a user's input to the ONNX file's."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from archscout.data.examples import Item
from archscout.data.readers import Chunk, Columns, Unlabelled

Batch = tuple[NDArray[np.intp], NDArray[Any]]  # the numbers of some items, and those items as the ONNX file's input


class Intake(Protocol):
    noun: str  # for one item, in messages
    stdin_line: str  # what a line of the standard input holds
    chunk_items: int  # how many are prepared together
    names_answers: bool  # whether a printed prediction repeats the input's cells

    def items(self, given: Any) -> Iterator[Item]:
        """The texts, or the prepared images, in what Python's `predict` was given."""

    def batches(self, items: Sequence[Item]) -> Iterator[Batch]:
        """Each item is in one of them."""

    def unlabelled(self, source: Path | None, columns: Columns) -> Unlabelled:
        """None is the standard input."""

    def labelled(self, data: str, columns: Columns) -> tuple[Iterator[Chunk], list[str]]:
        """Chunks, and notes that are complete once those have ended."""


def chunks_of(items: Iterable[Item], count: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, count)):
        yield chunk

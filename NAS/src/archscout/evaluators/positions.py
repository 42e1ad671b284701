"""An endless stream of training batches that can be taken up again at any place."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from archscout.evaluators.bench import Bench, Split

Position = tuple[int, int]  # the pass, and the batches taken from it


def batches_from(bench: Bench, examples: Split, seed: int, start: Position = (0, 0)) -> Iterator[tuple[Position, Any]]:
    """Each batch, with the position after it."""
    first_pass, taken = start
    for number in count(first_pass):
        numbered = enumerate(bench.one_pass(examples, seed, number), 1)
        for index, batch in islice(numbered, taken if number == first_pass else 0, None):
            yield (number, index), batch

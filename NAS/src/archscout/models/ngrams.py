"""A linear classifier over a text's tokens and pairs of adjacent tokens, which runs beside the networks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from archscout.data.text.corpus import EncodedTexts
from archscout.data.text.tokeniser import PADDING_ID

# Two primes whose product leaves room in an int32 for any id, so that no runtime has an overflow to interpret.
_LEFT_MODULUS, _LEFT_FACTOR = 46_337, 40_507
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class NgramModel:
    """A row of either table holds a weight for each class, then the feature's squared length.

    A text's logits are the sum of its rows' weights, over the root of the sum of their squared lengths, plus the bias.
    A row counts once, however often the text has it.
    """

    tokens: NDArray[np.float16]  # (words, classes + 1)
    pairs: NDArray[np.float16]  # (buckets, classes + 1)
    bias: NDArray[np.float32]

    def logits(self, texts: EncodedTexts) -> NDArray[np.floating]:
        sums = np.zeros((len(texts), len(self.bias) + 1), np.float32)
        for part in parts_of(texts, _CELLS_AT_ONCE // sums.shape[1]):
            found = table_rows(texts.select(part), len(self.pairs))
            for table, (rows, bounds) in zip((self.tokens, self.pairs), found, strict=True):
                sums[part] += np.add.reduceat(table.take(rows, axis=0).astype(np.float32), bounds[:-1])
        return sums[:, :-1] / np.sqrt(sums[:, -1:]) + self.bias

    def scaled(self, factor: float) -> "NgramModel":
        """The model whose logits are `factor` times these."""
        columns = np.append(np.full(len(self.bias), factor), 1).astype(np.float16)
        return NgramModel(self.tokens * columns, self.pairs * columns, self.bias * np.float32(columns[0]))

    def first(self, count: int) -> "NgramModel":
        """For a tokeniser cut to `count` ids."""
        return replace(self, tokens=self.tokens[:count])

    def arrays(self) -> dict[str, NDArray]:
        return dict(vars(self))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> "NgramModel":
        return cls(arrays["tokens"], arrays["pairs"], arrays["bias"])


def pair_bucket(left: Any, right: Any, buckets: int) -> Any:
    """For arrays or tensors of ids. A text's first token is paired with the padding id on its left."""
    return (left % _LEFT_MODULUS * _LEFT_FACTOR + right) % buckets


class TableRows(NamedTuple):
    """Text i has the distinct rows `rows[bounds[i] : bounds[i + 1]]`, at least one."""

    rows: NDArray[np.int32]
    bounds: NDArray[np.int32]


def table_rows(texts: EncodedTexts, buckets: int) -> tuple[TableRows, TableRows]:
    """What the texts look up in the table of tokens, and in the table of pairs."""
    firsts = np.cumsum(texts.lengths) - texts.lengths
    owners = np.repeat(np.arange(len(texts)), texts.lengths)
    ids = texts.tokens[np.arange(len(owners)) + (texts.starts - firsts)[owners]].astype(np.int32)
    previous = np.roll(ids, 1)
    previous[firsts] = PADDING_ID

    def distinct(rows: NDArray[np.int32]) -> TableRows:
        keys = np.sort(owners << 32 | rows)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        bounds = np.searchsorted(keys, np.arange(len(texts) + 1) << 32)
        return TableRows((keys & 0xFFFFFFFF).astype(np.int32), bounds.astype(np.int32))

    return distinct(ids), distinct(pair_bucket(previous, ids, buckets))


def parts_of(texts: EncodedTexts, tokens: int) -> Iterator[slice]:
    """Runs of whole texts with about this many tokens each."""
    ends, first = np.cumsum(texts.lengths), 0
    while first < len(texts):
        last = int(np.searchsorted(ends, ends[first] + tokens, side="right"))
        yield slice(first, last)
        first = last

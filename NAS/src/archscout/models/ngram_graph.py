"""The n-gram classifier as Keras operations, for export."""

from collections.abc import Callable

from keras import ops

from archscout.data.text.tokeniser import PADDING_ID
from archscout.models.ngrams import NgramModel, pair_bucket
from archscout.networks.annotations import Tensor

LookUp = Callable[[Tensor, Tensor], Tensor]  # from a table and rows of it, to float32 vectors

_NO_ROW = -1


def vectors(table: Tensor, rows: Tensor) -> Tensor:
    # Casting after the look-up keeps the table at 16 bits in the file.
    return ops.cast(ops.take(table, rows, axis=0), "float32")


def ngram_logits(model: NgramModel, ids: Tensor, look_up: LookUp = vectors) -> Tensor:
    """What `NgramModel.logits` gives, for ids shaped (texts, length) and padded at the end."""
    real = ops.not_equal(ids, PADDING_ID)
    pairs = pair_bucket(_shifted(ids, PADDING_ID), ids, len(model.pairs))
    sums = _sum_distinct(model.tokens, ids, real, look_up) + _sum_distinct(model.pairs, pairs, real, look_up)
    return sums[:, :-1] / ops.sqrt(sums[:, -1:]) + model.bias


def _sum_distinct(table: Tensor, rows: Tensor, real: Tensor, look_up: LookUp) -> Tensor:
    # Sorting puts repeats side by side, and the padding first.
    rows = ops.sort(ops.where(real, rows, _NO_ROW), axis=1)
    counted = ops.cast(ops.greater(rows, _shifted(rows, _NO_ROW)), "float32")
    found = look_up(table, ops.maximum(rows, 0))
    return ops.matmul(ops.expand_dims(counted, 1), found)[:, 0]


def _shifted(values: Tensor, first: int) -> Tensor:
    return ops.pad(values, [(0, 0), (1, 0)], constant_values=first)[:, :-1]

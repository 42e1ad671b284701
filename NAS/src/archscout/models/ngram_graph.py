"""The n-gram classifier as Keras operations, for export."""

from keras import ops

from archscout.data.tokeniser import PADDING_ID
from archscout.models.ngrams import NgramModel, pair_bucket
from archscout.networks.annotations import Tensor

_NO_ROW = -1


def ngram_logits(model: NgramModel, ids: Tensor) -> Tensor:
    """What `NgramModel.logits` gives, for ids shaped (texts, length) and padded at the end."""
    real = ops.not_equal(ids, PADDING_ID)
    pairs = pair_bucket(_shifted(ids, PADDING_ID), ids, len(model.pairs))
    sums = _sum_distinct(model.tokens, ids, real) + _sum_distinct(model.pairs, pairs, real)
    return sums[:, :-1] / ops.sqrt(sums[:, -1:]) + model.bias


def _sum_distinct(table: Tensor, rows: Tensor, real: Tensor) -> Tensor:
    # Sorting puts repeats side by side, and the padding first.
    rows = ops.sort(ops.where(real, rows, _NO_ROW), axis=1)
    counted = ops.cast(ops.greater(rows, _shifted(rows, _NO_ROW)), "float32")
    # Casting after the look-up keeps the table at 16 bits in the file.
    found = ops.cast(ops.take(table, ops.maximum(rows, 0), axis=0), "float32")
    return ops.matmul(ops.expand_dims(counted, 1), found)[:, 0]


def _shifted(values: Tensor, first: int) -> Tensor:
    return ops.concatenate([values[:, :1] * 0 + first, values[:, :-1]], axis=1)

"""The whole model as Keras operations: the sliding window, the networks, the n-grams and their mixture."""

from dataclasses import replace

import keras
from keras import ops

from archscout.data.packing import Windows
from archscout.models.ngram_graph import ngram_logits
from archscout.models.parts import Parts
from archscout.networks.annotations import Tensor
from archscout.spaces.trained import TrainedNetwork


class JointGraph:
    """Maps padded ids (batch, length) to `probabilities` and `member_logits`.

    The tables, named as in `Parts.tables`, are arguments. So an export is traced once, without their bulk, and then
    serves any cut of the vocabulary.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._bodies = [_after_embedding(network) for network in parts.networks]
        # Constants spare the converter from freezing variables, which is slow.
        self._constants = [(weight, weight.numpy()) for body in self._bodies for weight in body.variables]

    def __call__(self, ids: Tensor, **tables: Tensor) -> dict[str, Tensor]:
        parts = self._parts
        member_tables = [tables[name] for name in parts.tables]
        members = self._network_logits(ids, member_tables[: len(self._bodies)]) if self._bodies else []
        if parts.ngrams:
            members.append(ngram_logits(replace(parts.ngrams, tokens=member_tables[-1]), ids))
        logits = sum(weight * member for weight, member in zip(parts.mixture.weights, members, strict=True))
        return {"probabilities": ops.softmax(logits), "member_logits": ops.stack(members, axis=1)}

    def _network_logits(self, ids: Tensor, tables: list[Tensor]) -> list[Tensor]:
        rows, shares = _slide(ids, self._parts.windows)
        segments = ops.cast(rows > 0, "int32")
        by_text = (ops.shape(shares)[0], ops.shape(shares)[1], len(self._parts.label_names))
        members = []
        with keras.StatelessScope(self._constants):
            for body, table in zip(self._bodies, tables, strict=True):
                vectors = ops.cast(ops.take(table, rows, axis=0), "float32")
                members.append(ops.sum(ops.reshape(body([vectors, segments]), by_text) * shares, axis=1))
        return members


def _after_embedding(network: TrainedNetwork) -> keras.Model:
    """The network from looked-up vectors and segments on."""
    whole = network.first(1).keras_model()
    (embedding,) = (layer for layer in whole.layers if isinstance(layer, keras.layers.Embedding))
    return keras.Model([embedding.output, whole.inputs[1]], whole.outputs[0])


def _slide(ids: Tensor, windows: Windows) -> tuple[Tensor, Tensor]:
    """A row of ids for each window of each text, and each window's share of its text, (batch, windows, 1)."""
    length = ops.shape(ids)[1]
    width = ops.minimum(length, windows.length)
    starts = ops.expand_dims(ops.arange(0, length - width + windows.stride, windows.stride, dtype="int32"), 1)
    places = starts + ops.expand_dims(ops.arange(width, dtype="int32"), 0)
    # A place beyond the end reads one added column of padding.
    rows = ops.take(ops.pad(ids, [(0, 0), (0, 1)]), ops.minimum(places, length), axis=1)

    # A longer text in the batch makes more windows than this one has: those after the one that reaches its end.
    text_lengths = ops.reshape(ops.sum(ops.cast(ids > 0, "int32"), axis=1), (-1, 1, 1))
    exists = ops.logical_or(ops.equal(starts, 0), starts - windows.stride + windows.length < text_lengths)
    tokens = ops.sum(ops.cast(rows > 0, "float32"), axis=2, keepdims=True) * ops.cast(exists, "float32")
    return ops.reshape(rows, (-1, width)), tokens / ops.maximum(ops.sum(tokens, axis=1, keepdims=True), 1.0)

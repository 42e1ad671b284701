"""A text model as Keras operations: the sliding window, the networks and the n-grams."""

from dataclasses import replace

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.data.text.packing import Windows
from archscout.models.graph import Input, JointGraph
from archscout.models.ngram_graph import ngram_logits, vectors
from archscout.models.parts import TextParts
from archscout.models.probes import random_ids
from archscout.networks.annotations import Tensor
from archscout.spaces.own.trained import TrainedOwnNetwork
from archscout.spaces.trained import TrainedNetwork


class TextGraph(JointGraph[TextParts]):
    """It reads padded ids."""

    def __init__(self, parts: TextParts) -> None:
        super().__init__(parts, Input("ids", ("batch", "length"), "int32"))
        self._bodies = [_after_embedding(each) for each in parts.networks if isinstance(each, TrainedNetwork)]
        self._own = [each for each in parts.networks if isinstance(each, TrainedOwnNetwork)]
        # Constants spare the converter from freezing variables, which is slow.
        self._constants = [(weight, weight.numpy()) for body in self._bodies for weight in body.variables]

    def probe(self, kept: TextParts) -> NDArray[np.int32]:
        """Texts of one token, a few, and more than a window."""
        return random_ids([1, 5, kept.windows.length + 1], kept.max_length, kept.tokeniser.size)

    def _member_logits(self, batch: Tensor, tables: list[Tensor]) -> list[Tensor]:
        members = self._network_logits(batch, tables[: len(self._bodies)]) if self._bodies else []
        members += [_padded_logits(network, batch, table) for network, table in zip(self._own, tables, strict=False)]
        if ngrams := self.parts.ngrams:
            members.append(ngram_logits(replace(ngrams, tokens=tables[-1]), batch))
        return members

    def _network_logits(self, ids: Tensor, tables: list[Tensor]) -> list[Tensor]:
        rows, shares = _slide(ids, self.parts.windows)
        segments = ops.cast(rows > 0, "int32")
        by_text = (ops.shape(shares)[0], ops.shape(shares)[1], len(self.parts.label_names))
        members = []
        with keras.StatelessScope(self._constants):
            for body, table in zip(self._bodies, tables, strict=True):
                members.append(ops.sum(ops.reshape(body([vectors(table, rows), segments]), by_text) * shares, axis=1))
        return members


def _padded_logits(network: TrainedOwnNetwork, ids: Tensor, table: Tensor) -> Tensor:
    """A user's layers may read the padding, so every text gets as much of it as in training."""
    length = network.space.shape[0]
    rows = ops.reshape(ops.pad(ids, [(0, 0), (0, length)])[:, :length], (-1, length))
    return network.logits(vectors(table, rows))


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
    return ops.reshape(rows, (-1, width)), window_shares(ids, rows, starts, windows)


def window_shares(ids: Tensor, rows: Tensor, starts: Tensor, windows: Windows) -> Tensor:
    """`rows` are (batch, windows, width), and `starts` are (windows, 1)."""
    # A longer text in the batch makes more windows than this one has: those after the one that reaches its end.
    text_lengths = ops.reshape(ops.sum(ops.cast(ids > 0, "int32"), axis=1), (-1, 1, 1))
    exists = ops.logical_or(ops.equal(starts, 0), starts - windows.stride + windows.length < text_lengths)
    tokens = ops.sum(ops.cast(rows > 0, "float32"), axis=2, keepdims=True) * ops.cast(exists, "float32")
    return tokens / ops.maximum(ops.sum(tokens, axis=1, keepdims=True), 1.0)

"""The whole model as a functional Keras model of stock layers and operations, which loads in safe mode."""

from pathlib import Path
from typing import Any

import keras
from keras import ops
from numpy.typing import NDArray

from archscout.data.text.packing import Windows
from archscout.models.export.checking import Predictor
from archscout.models.export.stock_layers import called_with, stock_network
from archscout.models.ngram_graph import ngram_logits
from archscout.models.parts import ImageParts, Parts, TextParts
from archscout.models.text_graph import window_shares
from archscout.networks.annotations import Tensor, add


def write_keras(parts: Parts, path: Path) -> None:
    source, members = _text_members(parts) if isinstance(parts, TextParts) else _image_members(parts)
    logits = add([member * weight for member, weight in zip(members, parts.mixture.weights, strict=True)])
    keras.Model(source, keras.layers.Softmax(name="probabilities")(logits), name="classifier").save(path)


def open_keras(path: Path) -> Predictor:
    model = keras.saving.load_model(path)

    def predict(batch: NDArray[Any]) -> NDArray[Any]:
        with keras.device("cpu"):  # A GPU multiplies at lower precision.
            return ops.convert_to_numpy(model(batch))

    return predict


def _image_members(parts: ImageParts) -> tuple[Tensor, list[Tensor]]:
    images = keras.Input(parts.preprocessing.shape, dtype="uint8", name="images")
    standardised = parts.standardisation(ops.cast(images, "float32"), ops)
    return images, [network.keras_model()(standardised) for network in parts.networks]  # type: ignore[union-attr]


def _text_members(parts: TextParts) -> tuple[Tensor, list[Tensor]]:
    ids, members = keras.Input((None,), dtype="int32", name="ids"), []
    if parts.networks:
        rows, row_numbers, shares = _slide(ids, parts.windows)
        mask = ops.expand_dims(ops.cast(rows > 0, "float32"), -1)
        for network in parts.networks:
            by_row = stock_network(network)([rows, mask])  # type: ignore[arg-type]
            members.append(ops.sum(ops.take(by_row, row_numbers, axis=0) * shares, axis=1))
    if parts.ngrams:
        members.append(ngram_logits(parts.ngrams, ids, _embedded))
    return ids, members


def _embedded(table: NDArray[Any], rows: Tensor) -> Tensor:
    return ops.cast(
        called_with([table], keras.layers.Embedding(*table.shape, "zeros", dtype="float16"), rows), "float32"
    )


def _slide(ids: Tensor, windows: Windows) -> tuple[Tensor, Tensor, Tensor]:
    """A row of ids for each window, and for each text the numbers and the shares of its rows.

    A functional model cannot ask for a size that is open. So places are counted, and reshaping is done by look-ups.
    """
    numbers = _places(ids[0, :: windows.stride])
    starts = numbers * windows.stride
    inside = ops.expand_dims(_places(ids[0, : windows.length]), 0)
    padded = ops.pad(ids, [(0, 0), (0, windows.length)])
    place_of = _places(padded[:, 0])[:, None] * ops.sum(ops.ones_like(padded[0])) + starts[None, :]
    rows = ops.take(ops.reshape(padded, (-1,)), ops.reshape(place_of, (-1, 1)) + inside, axis=0)
    row_numbers = _places(ids[:, 0])[:, None] * ops.sum(ops.ones_like(starts)) + numbers[None, :]
    return rows, row_numbers, window_shares(ids, ops.take(rows, row_numbers, axis=0), starts[:, None], windows)


def _places(vector: Tensor) -> Tensor:
    """0, 1, 2 and so on, as many as it has items."""
    return ops.cumsum(ops.ones_like(vector), axis=0) - 1

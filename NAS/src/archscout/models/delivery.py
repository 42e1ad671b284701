"""Turning a trained model's parts into a model folder that is checked and within its size limit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from archscout.data.text.tokeniser import FEWEST_WORDS
from archscout.errors import SearchError, UserError
from archscout.files import replacing_folder
from archscout.models.folder import ONNX_FILE, Weights, folder_bytes, holds_model
from archscout.models.graph import JointGraph
from archscout.models.image_graph import ImageGraph
from archscout.models.onnx_file import convert, write_onnx
from archscout.models.parts import Parts, TextParts
from archscout.models.runtime import open_session
from archscout.models.text_graph import TextGraph
from archscout.tensorflow_process import on_tensorflow

# An ONNX file ends at 2 GiB, and this leaves room for the rest of it.
_MOST_ARRAY_BYTES = 1_800_000_000
# How far each output may be from Keras's, as a share of its largest value or of 1.
DELIVERY_TOLERANCE = 1e-3
_TOLERANCES: dict[Weights, dict[str, float]] = {
    "float": {"probabilities": DELIVERY_TOLERANCE, "member_logits": DELIVERY_TOLERANCE},
    "int8": {"member_logits": 0.1},
}


@dataclass(frozen=True)
class Delivered:
    bytes: int  # of the whole folder, measured
    words: int | None  # the token ids that were kept, if the model reads text
    weights: Weights = "float"


def deliver(parts: Parts, folder: Path, max_bytes: int | None = None) -> Delivered:
    """Write the model folder, in place of any earlier one.

    To meet `max_bytes`, the weights become int8. If that is not enough, a vocabulary's end is left out.
    """
    return on_tensorflow(_deliver, parts, folder, max_bytes)


def _deliver(parts: Parts, folder: Path, max_bytes: int | None) -> Delivered:
    if folder.exists() and not (folder.is_dir() and (holds_model(folder) or not any(folder.iterdir()))):
        raise UserError(f"{folder} exists and is not a model folder. Move it away, or choose another place.")
    _require_room(sum(weight.nbytes for network in parts.networks for weight in network.weights.values()))
    graph = graph_of(parts)
    converted = convert(graph)
    with replacing_folder(folder) as draft:

        def write(kept: Parts, weights: Weights) -> int:
            _require_room(_table_bytes(kept))
            write_onnx(converted, kept, draft / ONNX_FILE, weights)
            kept.write_beside_onnx(draft, weights)
            return folder_bytes(draft)

        weights: Weights = "float"
        hopeless = max_bytes and _table_bytes(parts) > min(max_bytes, _MOST_ARRAY_BYTES)
        size = 0 if hopeless else write(parts, "float")
        if max_bytes and (hopeless or size > max_bytes):
            weights = "int8"
            if isinstance(parts, TextParts):
                parts = _cut_to_fit(parts, partial(write, weights="int8"), max_bytes)
            # Checked as floats too, since the tolerance for rounding could hide a fault of the conversion.
            write(parts, "float")
            _check(draft, graph, parts, "float")
            size = write(parts, "int8")
        words = parts.tokeniser.size if isinstance(parts, TextParts) else None
        if size > (max_bytes or size):
            shrunk = f" and a vocabulary of only {words} tokens" if words else ""
            raise UserError(
                f"The model takes {size:,} bytes even with int8 weights{shrunk}, and the limit is {max_bytes:,}. "
                "Raise --max-size, or use fewer or narrower networks."
            )
        _check(draft, graph, parts, weights)
    return Delivered(size, words, weights)


def graph_of(parts: Parts) -> JointGraph[Any]:
    return TextGraph(parts) if isinstance(parts, TextParts) else ImageGraph(parts)


def _table_bytes(parts: Parts) -> int:
    return sum(table.nbytes for table in parts.tables.values())


def _require_room(array_bytes: int) -> None:
    if array_bytes > _MOST_ARRAY_BYTES:
        raise UserError("The model would not fit an ONNX file, whose limit is 2 GB. Give a --max-size below that.")


def _cut_to_fit(parts: TextParts, write: Callable[[Parts], int], max_bytes: int) -> TextParts:
    columns = sum(table.shape[1] for table in parts.tables.values())
    # A cell takes one byte in the end, but two on the way there.
    cells = min(max_bytes, _MOST_ARRAY_BYTES // 2)
    most = min(parts.tokeniser.size, max(cells // columns, FEWEST_WORDS))
    return parts.first(_most_words(lambda words: write(parts.first(words)), most, max_bytes))


def _most_words(measure: Callable[[int], int], most: int, max_bytes: int) -> int:
    """The largest count up to `most` that fits, or else the least. Size is nearly linear in it, so it interpolates."""
    too_many, too_large = most, measure(most)
    if too_large <= max_bytes:
        return most
    fitting = min(FEWEST_WORDS, most)
    if (size := measure(fitting)) > max_bytes:
        return fitting
    while too_many - fitting > 1:
        words = fitting + max(1, (max_bytes - size) * (too_many - fitting) // (too_large - size))
        if (measured := measure(words)) <= max_bytes:
            fitting, size = words, measured
        else:
            too_many, too_large = words, measured
    return fitting


def _check(folder: Path, graph: JointGraph[Any], parts: Parts, weights: Weights) -> None:
    """Compare the file with Keras."""
    batch = graph.probe(parts)
    expected = graph.outputs(batch, parts.tables)
    if not all(np.isfinite(values).all() for values in (*expected.values(), *parts.tables.values())):
        raise SearchError("The trained model has numbers that are not finite, so it was not delivered.")
    tolerances = _TOLERANCES[weights]
    exported = open_session(folder / ONNX_FILE).run([*tolerances], {graph.input.name: batch})
    for (name, tolerance), found in zip(tolerances.items(), exported, strict=True):
        if not (error := np.abs(found - expected[name]).max()) <= tolerance * max(1, np.abs(expected[name]).max()):
            cure = " Raise --max-size, so that its weights need not be int8." if weights == "int8" else ""
            raise SearchError(
                f"In ONNX the model's {name} differ from Keras's by {error:.2g}. It was not delivered.{cure}"
            )

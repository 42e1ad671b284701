"""Turning a trained model's parts into a model folder that is checked and within its size limit."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from archscout.data.tokeniser import FEWEST_WORDS
from archscout.errors import SearchError, UserError
from archscout.files import replacing_folder
from archscout.models.folder import ONNX_FILE, folder_bytes, holds_model
from archscout.models.graph import JointGraph
from archscout.models.image_graph import ImageGraph
from archscout.models.onnx_file import convert, write_onnx
from archscout.models.parts import Parts, TextParts
from archscout.models.runtime import open_session
from archscout.models.text_graph import TextGraph

# An ONNX file ends at 2 GiB, and this leaves room for the rest of it.
_MOST_ARRAY_BYTES = 1_800_000_000
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Delivered:
    bytes: int  # of the whole folder, measured
    words: int | None  # the token ids that were kept, if the model reads text


def deliver(parts: Parts, folder: Path, max_bytes: int | None = None) -> Delivered:
    """Write the model folder, in place of any earlier one. To meet `max_bytes`, a vocabulary's end is left out."""
    if folder.exists() and not (folder.is_dir() and (holds_model(folder) or not any(folder.iterdir()))):
        raise UserError(f"{folder} exists and is not a model folder. Move it away, or choose another place.")
    _require_room(sum(weight.nbytes for network in parts.networks for weight in network.weights.values()))
    graph = TextGraph(parts) if isinstance(parts, TextParts) else ImageGraph(parts)
    converted = convert(graph)
    with replacing_folder(folder) as draft:

        def write(kept: Parts) -> int:
            _require_room(sum(table.nbytes for table in kept.tables.values()))
            write_onnx(converted, kept, draft / ONNX_FILE)
            kept.write_beside_onnx(draft)
            return folder_bytes(draft)

        words = None
        if isinstance(parts, TextParts):
            words = _words_to_keep(parts, write, max_bytes)
            parts = parts.first(words)
        if (size := write(parts)) > (max_bytes or size):
            shrunk = f" even with a vocabulary of only {words} tokens" if words else ""
            raise UserError(
                f"The model takes {size:,} bytes{shrunk}, and the limit is {max_bytes:,}. "
                "Raise --max-size, or use fewer or narrower networks."
            )
        _check(draft, graph, parts)
    return Delivered(size, words)


def _require_room(array_bytes: int) -> None:
    if array_bytes > _MOST_ARRAY_BYTES:
        raise UserError("The model would not fit an ONNX file, whose limit is 2 GB. Give a --max-size below that.")


def _words_to_keep(parts: TextParts, write: Callable[[Parts], int], max_bytes: int | None) -> int:
    if max_bytes is None:
        return parts.tokeniser.size
    row_bytes = sum(table[0].nbytes for table in parts.tables.values())
    most = min(parts.tokeniser.size, max(max_bytes // row_bytes, FEWEST_WORDS))
    return _most_words(lambda words: write(parts.first(words)), most, max_bytes)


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


def _check(folder: Path, graph: JointGraph[Any], parts: Parts) -> None:
    """Compare the file with Keras."""
    batch = graph.probe(parts)
    with keras.device("cpu"):  # A GPU multiplies at lower precision.
        outputs = graph(**{graph.input.name: keras.ops.convert_to_tensor(batch)}, **parts.tables)
    expected = {name: keras.ops.convert_to_numpy(values) for name, values in outputs.items()}
    if not all(np.isfinite(values).all() for values in (*expected.values(), *parts.tables.values())):
        raise SearchError("The trained model has numbers that are not finite, so it was not delivered.")
    exported = open_session(folder / ONNX_FILE).run([*expected], {graph.input.name: batch})
    for (name, values), found in zip(expected.items(), exported, strict=True):
        if not (error := np.abs(found - values).max()) <= _TOLERANCE * max(1, np.abs(values).max()):
            raise SearchError(f"In ONNX the model's {name} differ from Keras's by {error:.2g}. It was not delivered.")

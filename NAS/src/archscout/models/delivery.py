"""Turning a trained model's parts into a model folder that is checked and within its size limit."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import keras
import numpy as np

from archscout.data.tokeniser import FEWEST_WORDS
from archscout.errors import SearchError, UserError
from archscout.models.folder import (
    ONNX_FILE,
    TOKENISER_FILE,
    Description,
    Member,
    checksums,
    folder_bytes,
    holds_model,
)
from archscout.models.graph import JointGraph
from archscout.models.onnx_file import convert, write_onnx
from archscout.models.parts import Parts
from archscout.models.runtime import open_session
from archscout.spaces.pyramid import Pyramid

# An ONNX file ends at 2 GiB, and this leaves room for the rest of it.
_MOST_TABLE_BYTES = 1_800_000_000
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Delivered:
    bytes: int  # of the whole folder, measured
    words: int  # the token ids that were kept


def deliver(parts: Parts, folder: Path, max_bytes: int | None = None) -> Delivered:
    """Write the model folder, in place of any earlier one. To meet `max_bytes`, the vocabulary's end is left out."""
    if folder.exists() and not (folder.is_dir() and (holds_model(folder) or not any(folder.iterdir()))):
        raise UserError(f"{folder} exists and is not a model folder. Move it away, or choose another place.")
    graph = JointGraph(parts)
    converted = convert(graph, parts)
    with _replacing_folder(folder) as draft:

        def write(words: int) -> int:
            kept = parts.first(words)
            write_onnx(converted, kept, draft / ONNX_FILE)
            kept.tokeniser.save(draft / TOKENISER_FILE)
            _describe(kept, draft).write(draft)
            return folder_bytes(draft)

        words = parts.tokeniser.size
        row_bytes = sum(table[0].nbytes for table in parts.tables.values())
        if max_bytes is not None:
            words = _most_words(write, min(words, max(max_bytes // row_bytes, FEWEST_WORDS)), max_bytes)
        if words * row_bytes > _MOST_TABLE_BYTES:
            raise UserError("The model would not fit an ONNX file, whose limit is 2 GB. Give a --max-size below that.")
        delivered = Delivered(write(words), words)
        _check(draft, graph, parts.first(words))
    return delivered


def _most_words(measure: Callable[[int], int], most: int, max_bytes: int) -> int:
    """The largest count up to `most` that fits. Size is nearly linear in it, so interpolating takes few measures."""
    too_many, too_large = most, measure(most)
    if too_large <= max_bytes:
        return most
    fitting = min(FEWEST_WORDS, most)
    if (size := measure(fitting)) > max_bytes:
        raise UserError(
            f"The model takes {size:,} bytes even with a vocabulary of only {fitting} tokens, and the limit is "
            f"{max_bytes:,}. Raise --max-size, or use fewer or narrower networks."
        )
    while too_many - fitting > 1:
        words = fitting + max(1, (max_bytes - size) * (too_many - fitting) // (too_large - size))
        if (measured := measure(words)) <= max_bytes:
            fitting, size = words, measured
        else:
            too_many, too_large = words, measured
    return fitting


def _describe(parts: Parts, folder: Path) -> Description:
    members = [
        Member(
            kind="network",
            share=share,
            details={
                "width": network.settings.width,
                "architecture": Pyramid.from_genes(network.genes, network.settings.window).text(),
            },
        )
        for network, share in zip(parts.networks, parts.mixture.shares, strict=False)
    ]
    if parts.ngrams:
        details = {"pair_buckets": len(parts.ngrams.pairs)}
        members.append(Member(kind="ngrams", share=parts.mixture.shares[-1], details=details))
    return Description(
        labels=parts.label_names,
        max_length=parts.max_length,
        # The encoding and the groups were the training file's own, and say nothing about later files.
        columns=replace(parts.columns, group=None, encoding=None),
        window=asdict(parts.windows),
        members=tuple(members),
        temperature=parts.mixture.temperature,
        crc32=checksums(folder),
    )


def _check(folder: Path, graph: JointGraph, parts: Parts) -> None:
    """Compare the file with Keras, on texts of one token, a few, and more than a window."""
    lengths = np.minimum([1, 5, parts.windows.length + 1], parts.max_length)
    ids = np.random.default_rng(0).integers(1, parts.tokeniser.size, (len(lengths), lengths.max()), np.int32)
    ids[np.arange(lengths.max()) >= lengths[:, None]] = 0
    with keras.device("cpu"):  # A GPU multiplies at lower precision.
        outputs = graph(keras.ops.convert_to_tensor(ids), **parts.tables)
    expected = {name: keras.ops.convert_to_numpy(values) for name, values in outputs.items()}
    if not all(np.isfinite(values).all() for values in (*expected.values(), *parts.tables.values())):
        raise SearchError("The trained model has numbers that are not finite, so it was not delivered.")
    session = open_session(folder / ONNX_FILE)
    for name, values in expected.items():
        (found,) = session.run([name], {"ids": ids})
        if not (error := np.abs(found - values).max()) <= _TOLERANCE * max(1, np.abs(values).max()):
            raise SearchError(f"In ONNX the model's {name} differ from Keras's by {error:.2g}. It was not delivered.")


@contextmanager
def _replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the place of `folder`. No reader meets a mixture of the two."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".draft-") as scratch:
        draft, earlier = Path(scratch, "draft"), Path(scratch, "earlier")
        draft.mkdir()
        yield draft
        for path in draft.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        try:
            if folder.exists():
                folder.rename(earlier)
            draft.rename(folder)
        finally:
            if earlier.exists() and not folder.exists():
                earlier.rename(folder)

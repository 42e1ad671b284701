"""Data sets as they are kept in the cache: read and split once, then opened at once by any process.

A store is two files. KEY.txt has every text in UTF-8, end to end, or KEY.pixels every image. KEY.npz says where each
lies, its label and its split. It is written last, so a store that has it is whole.
"""

import json
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
from numpy.typing import NDArray

from archscout.data.cache import MISSING_OR_DAMAGED, cache_folder, private_folder, sole_writer
from archscout.data.examples import Examples, Item
from archscout.data.images.preprocessing import Preprocessing
from archscout.data.images.stored import ImageWriter, StoredImages
from archscout.data.readers import Columns
from archscout.data.splits import Hashes, hash_texts
from archscout.files import replacing

# Part of every key. Raise it when the format changes, or the way any file is read or split.
VERSION = 1

_FOLDER = "datasets"
_CHUNK_BYTES = 1 << 20
_STRING_OVERHEAD_BYTES = 64


@dataclass(frozen=True)
class Layout:
    """What the stored items are. A row may be in no split."""

    labels: NDArray[np.int32]
    rows_of_split: dict[str, NDArray[np.int64]]
    label_names: tuple[str, ...]
    columns: Columns
    notes: list[str]


@dataclass(frozen=True)
class Store:
    key: str
    splits: dict[str, Examples]
    label_names: tuple[str, ...]
    columns: Columns
    notes: list[str]
    images: StoredImages | None


class Writer(Protocol):
    def __len__(self) -> int: ...

    def add(self, items: Sequence[Item]) -> Hashes:
        """The hashes are equal for duplicates."""

    def check(self) -> None:
        """Refuse all the items that could not be read. Until then, the hashes may lack theirs."""

    def extents(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Each item's bytes, and its size as `Examples` counts it."""


class TextWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._byte_counts = array("q")
        self._character_counts = array("i")

    def __len__(self) -> int:
        return len(self._byte_counts)

    def add(self, items: Sequence[str]) -> Hashes:
        encoded = [text.encode(errors="replace") for text in items]  # JSON can spell half of a surrogate pair.
        self._file.write(b"".join(encoded))
        self._byte_counts.extend(map(len, encoded))
        self._character_counts.extend(map(len, items))
        return hash_texts(items)

    def check(self) -> None:
        """Every text can be stored."""

    def extents(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        return np.asarray(self._byte_counts, np.int64), np.asarray(self._character_counts, np.int32)


def open_store(key: str, fill: Callable[[Writer], Layout], preprocessing: Preprocessing | None) -> Store:
    """`fill` is called only if the cache lacks a whole copy. Texts have no `preprocessing`."""
    items = cache_folder() / _FOLDER / f"{key}.{'pixels' if preprocessing else 'txt'}"
    index = items.with_suffix(".npz")
    with suppress(*MISSING_OR_DAMAGED):
        return _read(key, items, index, preprocessing)
    with private_folder(_FOLDER), sole_writer(index):
        with suppress(*MISSING_OR_DAMAGED):  # Another process may have made it meanwhile.
            return _read(key, items, index, preprocessing)
        _write(items, index, fill, preprocessing)
    return _read(key, items, index, preprocessing)


def _write(items: Path, index: Path, fill: Callable[[Writer], Layout], preprocessing: Preprocessing | None) -> None:
    with replacing(items) as draft, draft.open("wb") as file:
        draft.chmod(0o600)
        writer: Writer = ImageWriter(file, preprocessing) if preprocessing else TextWriter(file)
        layout = fill(writer)
    byte_counts, sizes = writer.extents()
    about = {
        "version": VERSION,
        "splits": list(layout.rows_of_split),
        "label_names": layout.label_names,
        "columns": asdict(layout.columns),
        "notes": layout.notes,
    }
    with replacing(index) as draft:
        np.savez(
            draft,
            about=np.frombuffer(json.dumps(about).encode(), np.uint8),
            offsets=np.concatenate([[0], np.cumsum(byte_counts)]),
            sizes=sizes,
            labels=layout.labels,
            allow_pickle=False,
            **layout.rows_of_split,
        )
        draft.chmod(0o600)


def _read(key: str, items: Path, index: Path, preprocessing: Preprocessing | None) -> Store:
    with index.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        about = json.loads(arrays["about"].tobytes())
        offsets, sizes, labels = arrays["offsets"], arrays["sizes"], arrays["labels"]
        rows_of_split = {split: arrays[split] for split in about["splits"]}
    if items.stat().st_size != offsets[-1]:
        raise ValueError(f"{items} is not whole.")
    images = StoredImages.open(items, preprocessing) if preprocessing else None

    def examples(rows: NDArray[np.int64]) -> Examples:
        if images:
            return images.examples(rows, labels[rows], sizes[rows])
        return Examples(partial(_read_texts, items, offsets, rows), np.arange(len(rows)), labels[rows], sizes[rows])

    splits = {split: examples(rows) for split, rows in rows_of_split.items()}
    text = about["columns"].pop("text")
    columns = Columns(text=text and tuple(text), **about["columns"])
    return Store(key, splits, tuple(about["label_names"]), columns, about["notes"], images)


def _read_texts(path: Path, offsets: NDArray[np.int64], rows: NDArray[np.int64]) -> Iterator[list[str]]:
    """Only these rows are read, so a small split of a large store is quick."""
    chunk_of_row = np.cumsum(offsets[rows + 1] - offsets[rows] + _STRING_OVERHEAD_BYTES) // _CHUNK_BYTES
    with path.open("rb") as file:
        for chunk in np.split(rows, np.flatnonzero(np.diff(chunk_of_row)) + 1):
            texts = []
            for start, end in zip(offsets[chunk].tolist(), offsets[chunk + 1].tolist(), strict=True):
                file.seek(start)
                texts.append(file.read(end - start).decode())
            yield texts

"""Texts tokenised once, in a folder of the cache that later runs and other processes map into memory."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from archscout.data.cache import MISSING_OR_DAMAGED, private_folder
from archscout.data.examples import Examples
from archscout.data.fingerprint import fingerprint
from archscout.data.progress import byte_progress
from archscout.data.text.tokeniser import Tokeniser
from archscout.data.text.vocabulary import Vocabulary
from archscout.files import replacing

# Raise this when the layout changes, or any rule that decides the ids or the table.
_VERSION = 1
_TOKENS, _ARRAYS = "tokens.bin", "arrays.npz"


@dataclass(frozen=True)
class Tokenised:
    """Whole texts, end to end. `hashes` are equal where both the text and the label are."""

    vocabulary: Vocabulary
    tokens: NDArray[np.integer]
    lengths: NDArray[np.int32]
    hashes: NDArray[np.int64]


@contextmanager
def cache_entry(*key: object) -> Iterator[Path]:
    """A folder that only this user may read, locked so that one process fills it while the others wait."""
    with private_folder("tokens") as parent:
        folder = parent / fingerprint(_VERSION, *key)
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / "lock"):
            yield folder


def write_tokens(folder: Path, vocabulary: Vocabulary, parts: Sequence[Examples]) -> Tokenised:
    lengths, hashes, characters = [], [], 0
    with (
        replacing(folder / _TOKENS) as draft,
        draft.open("wb") as file,
        byte_progress("Tokenising", sum(part.size for part in parts)) as report,
    ):
        for part in parts:
            done = 0
            for batch in part.chunks():
                ids, batch_lengths, _ = vocabulary.tokeniser.encode(batch)
                file.write(ids.astype(_id_type(len(vocabulary.table))).tobytes())
                lengths.append(batch_lengths)
                labels = part.labels[done : done + len(batch)].tolist()
                hashes.append(np.fromiter(map(hash, zip(batch, labels, strict=True)), np.int64))
                done += len(batch)
                report(characters := characters + sum(map(len, batch)))
    about = {"tokeniser": vocabulary.tokeniser.definition, "seen": vocabulary.seen, "notes": vocabulary.notes}
    # Written last, this file marks the entry as complete.
    with replacing(folder / _ARRAYS) as draft:
        np.savez(
            draft,
            about=np.frombuffer(json.dumps(about).encode(), np.uint8),
            table=vocabulary.table,
            lengths=np.concatenate(lengths),
            hashes=np.concatenate(hashes),
        )
    return _read(folder)


def read_tokens(folder: Path) -> Tokenised | None:
    """None if the entry is missing or damaged."""
    try:
        return _read(folder)
    except MISSING_OR_DAMAGED:
        return None


def _read(folder: Path) -> Tokenised:
    with (folder / _ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as stored:
        about, table = json.loads(stored["about"].tobytes()), stored["table"]
        lengths, hashes = stored["lengths"], stored["hashes"]
    tokens = np.memmap(folder / _TOKENS, _id_type(len(table)), "r", shape=int(lengths.sum()))
    vocabulary = Vocabulary(Tokeniser(about["tokeniser"]), table, about["seen"], about["notes"])
    # A plain view of the map is quicker to index.
    return Tokenised(vocabulary, np.asarray(tokens), lengths, hashes)


def _id_type(size: int) -> type[np.integer]:
    return np.uint16 if size <= 1 << 16 else np.int32

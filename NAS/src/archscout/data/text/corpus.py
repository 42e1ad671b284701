"""A data set as a network takes it: token ids, labels and a starting embedding table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from archscout.data.splits import share_of
from archscout.data.text.token_cache import cache_entry, read_tokens, write_tokens
from archscout.data.text.tokeniser import PADDING_ID, RESERVED_WORDS, Tokeniser
from archscout.data.text.vectors import Vectors, locate_vectors
from archscout.data.text.vocabulary import choose_vocabulary
from archscout.errors import UserError

if TYPE_CHECKING:
    from archscout.data.datasets import SearchData

_SAMPLE_CHARACTERS = 30_000_000
_PUBLISHED_BOUND = 0.25


@dataclass(frozen=True)
class EncodedTexts:
    """Text i is `tokens[starts[i] : starts[i] + lengths[i]]`, never empty. Texts may share tokens."""

    tokens: NDArray[np.integer]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int32]
    labels: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, chosen: NDArray[np.bool_] | NDArray[np.integer] | slice) -> "EncodedTexts":
        return EncodedTexts(self.tokens, self.starts[chosen], self.lengths[chosen], self.labels[chosen])


@dataclass(frozen=True)
class Corpus:
    """`notes` are sentences for the user about the tokens and the vectors."""

    name: str
    train: EncodedTexts
    validation: EncodedTexts
    refit: EncodedTexts  # the training texts, then those added once every choice is made
    label_names: tuple[str, ...]
    tokeniser: Tokeniser
    vectors: NDArray[np.float32]  # a row for each id
    seen: int  # the ids below it hold every token of the texts that the vocabulary was chosen on
    pretrained: bool
    vectors_name: str  # never "auto", and absolute if it is a path
    notes: list[str]


def fetch_vectors(data: "SearchData", vectors: str | None) -> None:
    """Do the downloads that `prepare_corpus` would."""
    locate_vectors(data, vectors)


def prepare_corpus(
    data: "SearchData",
    *,
    vectors: str | None,
    max_length: int,
    vocabulary: int = 50_000,
    min_count: int = 1,
    train_share: float = 1.0,
    validation_share: float = 1.0,
    repeats: bool = True,
    seed: int = 0,
) -> Corpus:
    """`vectors=None` is the data's default. `repeats=False` keeps one of each (text, label) in train and in refit."""
    for name, value, least in ("max_length", max_length, 1), ("vocabulary", vocabulary, len(RESERVED_WORDS) + 1):
        if value < least:
            raise UserError(f"{name} must be at least {least}, not {value}.")
    # Separate streams, so that changing one share leaves the other draws alone.
    train_rng, validation_rng, table_rng = np.random.default_rng(seed).spawn(3)
    train = data.train.select(share_of(len(data.train), train_share, train_rng))
    validation_rows = share_of(len(data.validation), validation_share, validation_rng)
    located = locate_vectors(data, vectors)

    # The stored texts are train and the addition, which together are the refit, then validation unless it is that.
    parts = [train, data.added_for_refit]
    if data.added_for_refit is not data.validation:
        parts.append(data.validation)
    drawn = (train_share, seed) if train_share < 1 else None
    with cache_entry(data.key, len(parts), drawn, located.stamp(), vocabulary, min_count) as folder:
        if (stored := read_tokens(folder)) is None:
            samples = [list(examples.sample(_SAMPLE_CHARACTERS).chunks()) for examples in (train, data.validation)]
            chosen = choose_vocabulary(
                located.source, *samples, pretokenised=data.pretokenised, size=vocabulary, min_count=min_count
            )
            stored = write_tokens(folder, chosen, parts)

    whole = stored.lengths
    labels = np.concatenate([part.labels for part in parts])
    texts = EncodedTexts(stored.tokens, np.cumsum(whole, dtype=np.int64) - whole, whole.clip(max=max_length), labels)
    refit_rows = np.arange(len(train) + len(data.added_for_refit))
    if not repeats:
        refit_rows = np.sort(np.unique(stored.hashes[refit_rows], return_index=True)[1])
    train_rows = refit_rows[refit_rows < len(train)]
    validation_rows += len(texts) - len(data.validation)

    notes = [*located.notes, *stored.vocabulary.notes]
    for split, rows in ("training", train_rows), ("validation", validation_rows):
        if lost := (whole[rows] - texts.lengths[rows]).sum():
            share = max(lost / whole[rows].sum(), 0.0001)
            notes.append(f"A maximum length of {max_length:,} cuts off {share:.2%} of {split} tokens.")
    return Corpus(
        name=data.name,
        train=texts.select(train_rows),
        validation=texts.select(validation_rows),
        refit=texts.select(refit_rows),
        label_names=data.label_names,
        tokeniser=stored.vocabulary.tokeniser,
        vectors=_starting_table(stored.vocabulary.table, located, table_rng),
        seen=stored.vocabulary.seen,
        pretrained=located.source is not None,
        vectors_name=located.name,
        notes=notes,
    )


def _starting_table(table: NDArray[np.float32], vectors: Vectors, rng: np.random.Generator) -> NDArray[np.float32]:
    """Rows without a vector start uniform: as published, or for other vectors with the spread of the rest."""
    missing = ~np.isfinite(table).all(axis=1)
    published = vectors.name in ("glove", "none") or missing.all()
    bound = _PUBLISHED_BOUND if published else 3**0.5 * float(table[~missing].std())
    table[missing] = rng.uniform(-bound, bound, (missing.sum(), table.shape[1]))
    table[PADDING_ID] = 0
    return table

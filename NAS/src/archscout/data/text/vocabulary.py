"""Which tokens get a row of the table, in order of usefulness, and their pretrained vectors."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from unicodedata import category

import numpy as np
from numpy.typing import NDArray

from archscout.data.text.glove import first_words, look_up
from archscout.data.text.hub import ModelFiles
from archscout.data.text.language import script_of
from archscout.data.text.pieces import Pieces
from archscout.data.text.tokeniser import RESERVED_WORDS, UNKNOWN_ID, Tokeniser
from archscout.data.text.words import WordRules, pretokenised_rules
from archscout.data.textfile import TextFile
from archscout.errors import UserError

Batches = Sequence[Sequence[str]]
_UNKNOWN = RESERVED_WORDS[UNKNOWN_ID]
_WIDTH_WITHOUT_VECTORS = 300
_LINES_PER_ROW = 4  # Of a file's first words, some cannot be tokens and some are in other scripts.
_LEAST_SCRIPT_SHARE = 0.001
_SYMBOL_SHARE = 0.1


@dataclass(frozen=True)
class Vocabulary:
    tokeniser: Tokeniser
    table: NDArray[np.float32]  # NaN in the rows that have no pretrained vector
    seen: int
    notes: list[str]


class _Subwords:
    """The tokens of a Hugging Face model."""

    def __init__(self, files: ModelFiles) -> None:
        self.name: str | None = files.name
        self.tokeniser, self._rows, self._table = files.read()
        self.listed: Sequence[str] = self.tokeniser.words[len(RESERVED_WORDS) :]

    def count(self, batches: Batches) -> Counter[str]:
        counts = np.zeros(self.tokeniser.size, np.int64)
        for batch in batches:
            counts += np.bincount(self.tokeniser.encode([text for text in batch if text])[0], minlength=len(counts))
        return +Counter(dict(zip(self.tokeniser.words, counts.tolist(), strict=True)))

    def vectors(self, wanted: Iterable[str]) -> dict[str, NDArray[np.floating]]:
        # All are given, because the parts of the wanted tokens get rows too.
        return {token: self._table[row] for token, row in self._rows.items()}


class _Words:
    """Whole words, with the vectors of a GloVe text file or without any."""

    def __init__(self, path: Path | None, train: Batches, pretokenised: bool, size: int) -> None:
        self.name = str(path) if path else None
        self._file = TextFile(path) if path else None
        listed = first_words(self._file, _LINES_PER_ROW * size) if self._file else []
        # Case is dropped where it could only make words unknown.
        uncased_text = all(text == text.lower() for batch in train for text in batch)
        if pretokenised:
            self._rules = pretokenised_rules(train, uncased_text)
        else:
            self._rules = WordRules(uncased_text or all(word == word.lower() for word in listed))
        self.tokeniser = self._rules.tokeniser()
        self.listed = list(compress(listed, self._rules.are_tokens(listed)))

    def count(self, batches: Batches) -> Counter[str]:
        return self._rules.count(batches)

    def vectors(self, wanted: Iterable[str]) -> dict[str, NDArray[np.floating]]:
        return look_up(self._file, wanted) if self._file else {}


def choose_vocabulary(
    vectors: ModelFiles | Path | None,
    train: Batches,
    validation: Batches,
    *,
    pretokenised: bool,
    size: int,
    min_count: int,
) -> Vocabulary:
    """Training tokens come first, then those of validation that have a vector, then others that have one."""
    source = _Subwords(vectors) if isinstance(vectors, ModelFiles) else _Words(vectors, train, pretokenised, size)
    pieces = Pieces(source.tokeniser)
    counts = source.count(train)
    unseen = [token for token, _ in source.count(validation).most_common() if token not in counts]
    unseen += _likely_first(source.listed, counts, pieces)[:size]
    found = source.vectors([*counts, *unseen])
    covered = [count for token, count in counts.items() if token in found and token != _UNKNOWN]
    if source.name and not covered:
        raise UserError(f"{source.name} has a vector for none of the data's words. Choose others, or --vectors none.")

    seen = [token for token, count in counts.most_common() if count >= min_count or token in found]
    tokens = pieces.with_parts(token for token in [*seen, *filter(found.__contains__, unseen)] if token != _UNKNOWN)
    tokeniser = source.tokeniser.with_words(tokens[: size - len(RESERVED_WORDS)])
    seen_rows = len(RESERVED_WORDS) + len(pieces.with_parts(token for token in seen if token != _UNKNOWN))

    notes = [
        f"Vectors from {source.name} cover {len(covered) / len(counts):.1%} of the distinct tokens in training "
        f"and {sum(covered) / counts.total():.1%} of their occurrences."
        if source.name
        else "No pretrained vectors: every word starts at random."
    ]
    if lost := set(seen).difference(tokeniser.words):
        share = sum(counts[token] for token in lost) / counts.total()
        notes.append(
            f"A vocabulary of {size:,} leaves out the {len(lost):,} rarest training tokens, {share:.2%} of the text."
        )
    return Vocabulary(tokeniser, _table(tokeniser.words, found), min(seen_rows, size), notes)


def _likely_first(listed: Sequence[str], counts: Counter[str], pieces: Pieces) -> list[str]:
    """The listed tokens in the scripts of the training text. Each script keeps its order and gets its share of rows.

    Without shares, a few Latin words in Chinese text would fill the table with European languages.
    """
    letters: Counter[str] = Counter()
    for token, count in counts.items():
        for script in filter(None, map(script_of, "" if token == _UNKNOWN else pieces.text(token))):
            letters[script] += count
    shares = {script: count / letters.total() for script, count in letters.most_common()}
    shares = {script: share for script, share in shares.items() if share >= _LEAST_SCRIPT_SHARE} or {"": 1.0}
    main = next(iter(shares))
    shares["symbols"] = _SYMBOL_SHARE

    taken: defaultdict[str, int] = defaultdict(int)
    turns = {}
    for token in listed:
        text = pieces.text(token)
        is_symbol = len(text) == 1 and category(text) == "So"
        scripts = {"symbols"} if is_symbol else set(map(script_of, text)) - {""} or {main}
        if token not in counts and scripts <= shares.keys():
            script = min(sorted(scripts), key=shares.__getitem__)
            taken[script] += 1
            turns[token] = taken[script] / shares[script]
    return sorted(turns, key=turns.__getitem__)


def _table(words: Sequence[str], found: dict[str, NDArray[np.floating]]) -> NDArray[np.float32]:
    width = len(next(iter(found.values()))) if found else _WIDTH_WITHOUT_VECTORS
    table = np.full((len(words), width), np.nan, np.float32)
    for row, word in enumerate(words):
        if word in found:
            table[row] = found[word]
    return table

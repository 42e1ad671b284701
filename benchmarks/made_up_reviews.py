"""A file laid out like Amazon's reviews, of any size: a class, a title and a review, in made-up words."""

from itertools import count, islice, product
from pathlib import Path

import numpy as np

SYLLABLES = [consonant + vowel for consonant in "fgkprtwz" for vowel in "aeiou"]
WORDS, DRAWS = 200_000, 1 << 22
TITLE_WORDS, FEWEST_WORDS, MEAN_WORDS = 4, 15, 80  # a row then has about 430 characters
# Each class has its own cue words. A few of a row's words are cues, and most of those are its own class's.
FIRST_CUE, CUES_IN_A_CLASS, CUE_SHARE, TRUE_CUE_SHARE = 2_000, 100, 0.06, 0.85
ROWS_AT_ONCE = 5_000

MARKS = '"1","', '"2","', '","', '"\n'
FIRST_OPENING, TITLE_END, ROW_END = WORDS, WORDS + 2, WORDS + 3


def spellings_and_draws() -> tuple[np.ndarray, np.ndarray]:
    # The commonest words are the shortest, as in a real language.
    words = ("".join(word) + " " for length in count(1) for word in product(SYLLABLES, repeat=length))
    spellings = np.array([*islice(words, WORDS), *MARKS], "S")
    # Zipf's law as a table to draw from evenly, which is many times faster than drawing by weight.
    shares = np.cumsum(1 / np.arange(1, WORDS + 1))
    return spellings, np.searchsorted(shares, np.linspace(0, shares[-1], DRAWS, endpoint=False)).astype(np.int32)


def write_reviews(path: Path, rows: int, seed: int) -> None:
    rng, (spellings, draws) = np.random.default_rng(seed), spellings_and_draws()
    with path.open("wb") as file:
        for done in range(0, rows, ROWS_AT_ONCE):
            ids = draw_rows(min(ROWS_AT_ONCE, rows - done), draws, rng)
            file.write(spellings.take(ids).tobytes().translate(None, b"\0"))


def draw_rows(rows: int, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The numbers of the rows' words and marks, end to end."""
    labels = rng.integers(2, size=rows)
    lengths = 3 + FEWEST_WORDS + rng.gamma(2, (MEAN_WORDS - FEWEST_WORDS) / 2, rows).astype(np.int64)
    ends = np.cumsum(lengths)
    ids = draws[rng.integers(len(draws), size=ends[-1])]

    places = np.flatnonzero(rng.random(len(ids)) < CUE_SHARE)
    classes = np.repeat(labels, lengths)[places] ^ (rng.random(len(places)) > TRUE_CUE_SHARE)
    ids[places] = FIRST_CUE + 2 * rng.integers(CUES_IN_A_CLASS, size=len(places)) + classes

    starts = ends - lengths
    ids[starts], ids[starts + 1 + TITLE_WORDS], ids[ends - 1] = FIRST_OPENING + labels, TITLE_END, ROW_END
    return ids

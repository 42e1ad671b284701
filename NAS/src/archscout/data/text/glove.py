"""The GloVe text format: on each line a word, then its numbers."""

import re
from collections.abc import Iterable, Set
from contextlib import closing
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from archscout.data.limits import MOST_VECTOR_WIDTH
from archscout.data.textfile import TextFile
from archscout.errors import UserError

# Not \S, because words may hold no-break and other Unicode spaces.
_FIELD = re.compile(r"[^ \t\n]+")
_HEADER = re.compile(r"\s*[0-9]+\s+([1-9][0-9]{0,17})\s*")
_TREEBANK_ESCAPES = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "\\/": "/",
    "\\*": "*",
}


def first_words(file: TextFile, count: int) -> list[str]:
    """The distinct words that begin the first lines. Published files are in order of falling frequency."""
    with closing(file.numbered_lines()) as lines:
        words = (_FIELD.search(line) for _, line in islice(lines, count))
        return list(dict.fromkeys(word[0] for word in words if word))


def look_up(file: TextFile, words: Iterable[str]) -> dict[str, NDArray[np.floating]]:
    """Each word is tried as typed, then without treebank escapes, then lower-cased, then capitalised."""
    spellings = {word: _spellings(word) for word in words}
    in_file = _read(file, set(chain.from_iterable(spellings.values())))
    best = {word: next(filter(in_file.__contains__, options), None) for word, options in spellings.items()}
    return {word: in_file[spelling] for word, spelling in best.items() if spelling}


def _spellings(word: str) -> tuple[str, ...]:
    unescaped = word
    for escape, character in _TREEBANK_ESCAPES.items():
        unescaped = unescaped.replace(escape, character)
    return word, unescaped, unescaped.lower(), unescaped.capitalize()


def _read(file: TextFile, wanted: Set[str]) -> dict[str, NDArray[np.float32]]:
    """The vectors of the wanted words. Other lines are passed over unparsed, and a repeated word keeps its first."""
    found: dict[str, NDArray[np.float32]] = {}
    with closing(file.numbered_lines()) as lines, np.errstate(over="ignore"):
        if (first := next(lines, None)) is None:
            raise UserError(f"{file} is empty. Give a GloVe text file: on each line a word, then its numbers.")
        first_number, first_line = first
        header = _HEADER.fullmatch(first_line)
        width = int(header[1]) if header else _width_of(first_line)
        if not width:
            raise file.error(first_number, "expected a word, then numbers like -0.25, all separated by spaces.")
        if width > MOST_VECTOR_WIDTH:
            raise file.error(first_number, f"the vectors are wider than the limit of {MOST_VECTOR_WIDTH:,} numbers.")
        for number, line in lines if header else chain([first], lines):
            word = _FIELD.search(line)
            if not word or word[0] not in wanted or word[0] in found:
                continue
            fields = line[word.end() :].split()
            if len(fields) > width and not _is_number(fields[0]):
                continue  # A longer entry that starts with this word, such as ". . ." in glove.840B.
            if len(fields) != width:
                problem = f"{word[0]!r} has {len(fields)} numbers, but line {first_number} sets the width to {width}."
                raise file.error(number, f"{problem} Correct or remove the line that is wrong.")
            if (vector := _finite_vector(fields)) is None:
                culprit = next(field for field in fields if _finite_vector([field]) is None)
                raise file.error(number, f"{culprit[:40]!r} is not a finite number. Correct or remove the line.")
            found[word[0]] = vector
    return found


def _width_of(line: str) -> int:
    after_first = _FIELD.findall(line)[1:]
    return next((len(after_first) - index for index, field in enumerate(after_first) if _is_number(field)), 0)


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _finite_vector(fields: list[str]) -> NDArray[np.float32] | None:
    try:
        vector = np.array(fields, np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None

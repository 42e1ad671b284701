"""Splitting text into whole words, for GloVe and for no pretrained vectors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from archscout.data.text.pieces import BYTE_OF
from archscout.data.text.tokeniser import RESERVED_WORDS, Tokeniser

# The expressions have no look-around, which would be slower and fails on very long words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[\w&&[^{_UNSPACED}]]+"
_CLITIC = r"(?i:n't|'(?:s|d|m|ll|re|ve))\b"
_WORD = "|".join(
    (
        f"^{_CLITIC}$",
        r"(?:[A-Za-z]\.){2,}",  # U.S.
        r"\d+(?:[.,:]\d+)+",  # 1,000.5
        rf"{_LETTERS}(?:[-']{_LETTERS})*",
        r"\.{2,}|-{2,}",
        r"\S",
    )
)


@dataclass(frozen=True)
class WordRules:
    """`whole` is for pretokenised text: words that the rules would split, kept when they stand between spaces."""

    lower_case: bool = False
    pretokenised: bool = False
    whole: tuple[str, ...] = ()

    def tokeniser(self, words: Sequence[str] = ()) -> Tokeniser:
        return self._around(models.WordLevel()).with_words(words)

    def count(self, batches: Iterable[Sequence[str]]) -> Counter[str]:
        """The words of these texts, exactly as `tokeniser` splits them."""
        # tokenizers gives out ids only, so the words are spelled by a model with ids for a byte and for a last byte.
        first, last = len(RESERVED_WORDS), len(RESERVED_WORDS) + 256
        letters = sorted(BYTE_OF, key=BYTE_OF.__getitem__)
        speller = self._around(models.BPE({}, [], end_of_word_suffix="</w>", byte_level=True))
        speller = speller.with_words([*letters, *(f"{letter}</w>" for letter in letters)])
        counts: Counter[str] = Counter()
        for batch in batches:
            ids, _, _ = speller.encode(batch)
            ids = ids[ids >= first]
            spelled = np.insert((ids - first).astype(np.uint8), np.flatnonzero(ids >= last) + 1, ord(" "))
            counts.update(spelled.tobytes().decode().split(" ")[:-1])
        return counts

    def are_tokens(self, words: Sequence[str]) -> list[bool]:
        """Whether each of these distinct words, standing alone, is neither split nor changed."""
        ids, lengths, _ = self.tokeniser(words).encode(words)
        own_ids = len(RESERVED_WORDS) + np.arange(len(words))
        return ((lengths == 1) & (ids[np.cumsum(lengths) - 1] == own_ids)).tolist()

    def _around(self, model: models.Model) -> Tokeniser:
        tokenizer = Tokenizer(model)
        tidying = [] if self.pretokenised else [normalizers.NFC(), normalizers.Replace("\u2019", "'")]
        tokenizer.normalizer = normalizers.Sequence(tidying + [normalizers.Lowercase()] * self.lower_case)
        whole = f"^(?:{'|'.join(map(_escaped, self.whole))})$|" if self.whole else ""
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [
                *[pre_tokenizers.CharDelimiterSplit(" ")] * self.pretokenised,
                pre_tokenizers.Split(Regex(whole + _CLITIC), "isolated"),
                pre_tokenizers.Split(Regex(whole + _WORD), "removed", invert=True),
            ]
        )
        return Tokeniser(tokenizer.to_str())


def pretokenised_rules(batches: Iterable[Sequence[str]], lower_case: bool) -> WordRules:
    """Rules that split these texts at ASCII spaces only, and still split raw text well."""
    words = sorted({word for batch in batches for text in batch for word in text.split(" ")} - {""})
    regular = WordRules(pretokenised=True).are_tokens(words)
    return WordRules(lower_case, True, tuple(word for word, fits in zip(words, regular, strict=True) if not fits))


def _escaped(word: str) -> str:
    return "".join(f"\\{character}" if character in r"\.+*?()|[]{}^$" else character for character in word)

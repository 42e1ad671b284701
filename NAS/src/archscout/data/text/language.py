"""Which scripts a text is written in, and whether it is English."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH = "the of and to is it that for with was this you are on have be not but they my at from he she we what how"
# Common words that are no English word, abbreviation or part of a name. Accents give away many other languages.
_FOREIGN = (
    "les une est et dans pour pas sur avec qui ce je il vous nous mais sont du au"  # French
    " und ist nicht das ein eine ich mit auf sehr sich auch zu dem wie"  # German
    " que por una para muy pero como es en lo se su mi uma muito mas foi"  # Spanish, Portuguese
    " che sono molto della questo anche gli ho"  # Italian
    " het een niet zijn voor ik dat ook maar"  # Dutch
    " och att det inte jag ikke og jeg som har"  # Swedish, Danish, Norwegian
    " nie jest jak od ja ei oli mutta az egy nem este nu cu bir ve bu"  # central and eastern Europe, Turkish
    " yang tidak ini itu untuk dengan saya ang mga ng sa kwa katika ni hai nahi"  # Indonesian, Tagalog, Swahili, Hindi
)
_LEAST_SHARE = 0.05


@cache
def script_of(character: str) -> str:
    """LATIN, CJK, CYRILLIC and so on for a letter or its mark, and an empty name for anything else."""
    category = unicodedata.category(character)
    name = unicodedata.name(character, "").partition(" ")[0]
    return name if category[0] in "LM" and category != "Lm" and name not in ("COMBINING", "VARIATION") else ""


def is_english(texts: Iterable[str]) -> bool:
    """True unless there is a good sign of another language, so that jargon, names and slang count as English."""
    text = unicodedata.normalize("NFKC", " ".join(texts))
    letters: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if script := script_of(character):
            letters[script] += count
    if letters.total() - letters["LATIN"] > _LEAST_SHARE * letters.total():
        return False
    words = Counter(_WORD.findall(text.lower() if text.isupper() else text))
    english = sum(words[word] for word in _ENGLISH.split())
    foreign = sum(words[word] for word in set(_FOREIGN.split()))
    # A capitalised word with an accent may be a name, and a lone letter a symbol.
    foreign += sum(count for word, count in words.items() if len(word) > 1 and word.islower() and not word.isascii())
    return foreign <= max(_LEAST_SHARE * words.total(), english / 4)

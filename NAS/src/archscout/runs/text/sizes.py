"""Estimates of a model's size, so that `--max-size` shapes the model before anything is trained.

They assume int8 weights. Those cost next to no accuracy, so they are the first thing that a limit takes.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from archscout.data.text.corpus import Corpus
from archscout.data.text.tokeniser import FEWEST_WORDS
from archscout.errors import UserError
from archscout.models.quantise import int8_table_bytes
from archscout.runs.settings import Settings

_GRAPH_BYTES_PER_LAYER, _NGRAM_GRAPH_BYTES = 5000, 10_000
_BYTES_PER_PARAMETER = 1.2  # with the scales, and the vectors that stay float32
_NGRAM_PAIRS_SHARE = 0.1
_MOST_NGRAM_SHARE = 0.6
_AMPLE, _NARROW, _NARROWEST = 32, 16, 8
# Tokens that training never saw still have pretrained vectors. Up to this many for each seen one, they are worth more
# than another network, or than width beyond the ample.
_UNSEEN_PER_SEEN = 1
_TINY_VOCABULARY = 3000  # worse than the narrowest network


class NetworkSize(NamedTuple):
    layers: int
    width: int
    parameters: int  # after the stem


def estimated_bytes(networks: Sequence[NetworkSize], words: int, buckets: int | None, corpus: Corpus) -> int:
    tokeniser = len(corpus.tokeniser.first(words).definition.encode())
    ngrams = _ngram_bytes(words, buckets, len(corpus.label_names)) if buckets else 0
    each = (
        int8_table_bytes(words, width) + int(_BYTES_PER_PARAMETER * parameters) + _GRAPH_BYTES_PER_LAYER * layers
        for layers, width, parameters in networks
    )
    return tokeniser + ngrams + sum(each)


def _ngram_bytes(words: int, buckets: int, classes: int) -> int:
    return int8_table_bytes(words + buckets, classes + 1) + _NGRAM_GRAPH_BYTES


def fitting_sizes(settings: Settings, corpus: Corpus, may_narrow: bool) -> dict[str, Any]:
    """Settings under which a typical model fits.

    Networks give way first, then width down to the ample, unseen tokens, the rest of the width, and seen tokens.
    """
    limit, retrain, classes = settings.max_bytes, settings.retrain, len(corpus.label_names)
    assert limit
    buckets = max(16, min(retrain.ngram_buckets, int(_NGRAM_PAIRS_SHARE * limit / (classes + 1))))
    # With many classes the n-grams' table is wider than a network's, and would leave no room for one.
    crowding = classes >= _NARROW and _ngram_bytes(corpus.seen, buckets, classes) > _MOST_NGRAM_SHARE * limit
    ngrams = retrain.ngrams and not crowding
    layers, widest = settings.network.layers, settings.grid.width[0]
    counts = [len(settings.architectures)] if settings.architectures else range(retrain.joint, 0, -1)

    def size(count: int, width: int, words: int) -> int:
        typical = NetworkSize(layers, width, 4 * layers * width**2 + width * classes)
        return estimated_bytes([typical] * count, words, buckets if ngrams else None, corpus)

    def most_words(width: int) -> int:
        words = range(FEWEST_WORDS, max(corpus.seen, FEWEST_WORDS) + 1, 50)
        return words[max(1, bisect_right(words, limit, key=partial(size, counts[-1], width))) - 1]

    def shapes() -> Iterator[tuple[int, int, int]]:
        widths = [widest, *(width for width in (64, _AMPLE, _NARROW) if width < widest and may_narrow)]
        ample = [width for width in widths if width >= min(_AMPLE, widest)]
        with_unseen = min(corpus.tokeniser.size, (1 + _UNSEEN_PER_SEEN) * corpus.seen)
        yield from ((count, width, with_unseen) for width in ample for count in counts)
        yield from ((counts[-1], width, corpus.seen) for width in widths[len(ample) - 1 :])
        width = widths[-1]
        if may_narrow and most_words(width) < _TINY_VOCABULARY:
            width = min(width, _NARROWEST)
        yield counts[-1], width, min(most_words(width), corpus.seen)

    for count, width, words in shapes():
        if size(count, width, words) <= limit:
            fitting = {"retrain.joint": count, "retrain.ngrams": ngrams, "retrain.ngram_buckets": buckets}
            narrowed = {"network.width": width} if may_narrow else {}
            return fitting | narrowed | ({"corpus.vocabulary": words} if words < corpus.seen else {})
    cure = "Raise --max-size" if may_narrow else f"Raise --max-size, or give a --width below {width}"
    raise UserError(f"The smallest model for this data would take about {size(count, width, words):,} bytes. {cure}.")

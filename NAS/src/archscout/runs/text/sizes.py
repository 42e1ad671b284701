"""Estimates of a model's size, so that `--max-size` shapes the model before anything is trained."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from archscout.data.corpus import Corpus
from archscout.data.tokeniser import FEWEST_WORDS
from archscout.errors import UserError
from archscout.models.ngrams import ngram_bytes
from archscout.runs.settings import Settings

_GRAPH_BYTES_PER_LAYER = 5000
_NGRAM_PAIRS_SHARE = 0.2
_MOST_NGRAM_SHARE = 0.6
_NARROW, _NARROWEST = 16, 8
_TINY_VOCABULARY = 3000  # worse than the narrowest network


class NetworkSize(NamedTuple):
    layers: int
    width: int
    parameters: int  # after the stem


def estimated_bytes(networks: Sequence[NetworkSize], words: int, buckets: int | None, corpus: Corpus) -> int:
    tokeniser = len(corpus.tokeniser.first(words).definition.encode())
    ngrams = ngram_bytes(words, buckets, len(corpus.label_names)) if buckets else 0
    each = (
        2 * words * width + 4 * parameters + _GRAPH_BYTES_PER_LAYER * layers for layers, width, parameters in networks
    )
    return tokeniser + ngrams + sum(each)


def fitting_sizes(settings: Settings, corpus: Corpus, may_narrow: bool) -> dict[str, Any]:
    """Settings under which a typical model fits. Networks give way first, then width, then the vocabulary."""
    limit, retrain, classes = settings.max_bytes, settings.retrain, len(corpus.label_names)
    assert limit
    buckets = max(16, min(retrain.ngram_buckets, int(_NGRAM_PAIRS_SHARE * limit / (2 * (classes + 1)))))
    # With many classes the n-grams' table is wider than a network's, and would leave no room for one.
    crowding = classes >= _NARROW and ngram_bytes(corpus.seen, buckets, classes) > _MOST_NGRAM_SHARE * limit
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
        widths = [widest, *(width for width in (64, 32, _NARROW) if width < widest and may_narrow)]
        yield from ((count, width, corpus.seen) for width in widths for count in counts)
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

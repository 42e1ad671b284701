"""Estimates of a model's size, so that `--max-size` shapes the model before anything is trained."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from archscout.data.corpus import Corpus
from archscout.data.tokeniser import FEWEST_WORDS
from archscout.errors import UserError
from archscout.models.ngrams import ngram_bytes
from archscout.runs.settings import Settings

_GRAPH_BYTES_PER_LAYER = 5000
_NGRAM_PAIRS_SHARE = 0.2
_NARROWEST = 8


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
    layers, widest = settings.network.layers, settings.network.width
    given = len(settings.architectures or ())

    def size(count: int, width: int, words: int) -> int:
        typical = NetworkSize(layers, width, 4 * layers * width**2 + width * classes)
        return estimated_bytes([typical] * count, words, buckets if retrain.ngrams else None, corpus)

    widths = [widest, *(width for width in (64, 32, 16, _NARROWEST) if width < widest and may_narrow)]
    counts = [given] if given else range(retrain.joint, 0, -1)
    shapes = [(count, width, corpus.seen) for width in widths if width > _NARROWEST for count in counts]
    for width in widths[-2:]:
        words = range(FEWEST_WORDS, max(corpus.seen, FEWEST_WORDS) + 1, 50)
        fitting = bisect_right(words, limit, key=lambda count: size(counts[-1], width, count))
        # A narrower network is better than a tiny vocabulary.
        if fitting and (width == widths[-1] or words[fitting - 1] > 3000):
            shapes.append((counts[-1], width, words[fitting - 1]))
    for count, width, words_kept in shapes:
        if size(count, width, words_kept) <= limit:
            cut = {"corpus.vocabulary": words_kept} if words_kept < corpus.seen else {}
            return {"network.width": width, "retrain.joint": count, "retrain.ngram_buckets": buckets, **cut}
    least = size(counts[-1], widths[-1], FEWEST_WORDS)
    raise UserError(f"The smallest model for this data would take about {least:,} bytes. Raise --max-size.")

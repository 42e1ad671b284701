"""Chooses the n-gram classifier's settings on validation, within a time and about a gigabyte, and fits it."""

import math
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.data.text.corpus import Corpus, EncodedTexts
from archscout.models.joint import fit_mixture, weighted_log_loss
from archscout.models.ngram_regression import Directions, NgramRegression
from archscout.models.ngrams import NgramModel

_START = {"strength": 3.0, "vectors": 0.8, "sharing": 0.9}
# From the start, each setting in turn moves along one of its paths for as long as validation improves.
_PATHS: dict[str, list[tuple[float, ...]]] = {
    "strength": [(10.0, 30.0, 100.0), (1.0, 0.3)],
    "vectors": [(2.0, 5.0), (0.3,)],
    "sharing": [(0.5, 0.0)],
}
_MOST_TOKENS = 12_000_000
_MOST_LOGITS = 10_000_000  # texts times classes
_TIMED_TOKENS, _TIMED_CLASSES = 60_000, 50  # with more classes, fewer tokens are timed
_FEWEST_FITS = 4  # more data is worth more than more settings, so the sample is sized for only this many


def tune_ngrams(
    corpus: Corpus, class_weights: NDArray, buckets: int, seconds: float | None
) -> tuple[dict[str, Any], NgramModel]:
    """The settings for `fit_ngrams`, and the calibrated model that they give on the training texts.

    `seconds` covers this call and one `fit_ngrams`. Of the settings, `tokens` is the most that a fit reads, and `rows`
    is how many training texts that came to.
    """
    deadline = monotonic() + (math.inf if seconds is None else seconds)
    directions, classes = Directions(corpus), len(corpus.label_names)

    def regression_on(texts: EncodedTexts) -> NgramRegression:
        return NgramRegression(corpus, directions, texts, class_weights, buckets)

    tokens = _MOST_TOKENS
    if seconds is not None:
        fewest = _TIMED_TOKENS * _TIMED_CLASSES // max(classes, _TIMED_CLASSES)
        timed, began = _sample(corpus.train, fewest, classes), monotonic()
        regression_on(timed).fit(**_START)
        affordable = timed.lengths.sum() * (deadline - monotonic()) / (monotonic() - began) / _FEWEST_FITS
        tokens = int(np.clip(affordable, fewest, _MOST_TOKENS))

    began = monotonic()
    train = _sample(corpus.train, tokens, classes)
    validation = _sample(corpus.validation, tokens // 2, 4 * classes)  # calibration holds its logits in many copies
    regression = regression_on(train)

    def attempt(settings: dict[str, float]) -> tuple[float, float, NgramModel]:
        model = regression.fit(**settings)
        logits = model.logits(validation)
        scale = 1 / fit_mixture([logits], validation.labels, class_weights).temperature
        return weighted_log_loss(logits * scale, validation.labels, class_weights), scale, model

    settings = _START
    loss, scale, model = attempt(settings)
    # Room for the attempt that is begun last, and for the refit.
    deadline -= 2.5 * (monotonic() - began)
    for name, paths in _PATHS.items():
        for path in paths if regression.heeds(name) else ():
            for value in path:
                if monotonic() > deadline or (tried := attempt(settings | {name: value}))[0] >= loss:
                    break
                settings, (loss, scale, model) = settings | {name: value}, tried
            if settings[name] != _START[name]:
                break
    chosen = {"prior": settings, "scale": scale, "buckets": buckets, "tokens": tokens, "rows": len(train)}
    return chosen, model.scaled(scale)


def fit_ngrams(corpus: Corpus, texts: EncodedTexts, class_weights: NDArray, chosen: dict[str, Any]) -> NgramModel:
    sample = _sample(texts, chosen["tokens"], len(corpus.label_names))
    regression = NgramRegression(corpus, Directions(corpus), sample, class_weights, chosen["buckets"])
    return regression.fit(**chosen["prior"]).scaled(chosen["scale"])


def _sample(texts: EncodedTexts, tokens: int, logits_each: int) -> EncodedTexts:
    """All the texts, or a random part within the limits, to which one text is added of any class that it lacks."""
    most = _MOST_LOGITS // logits_each
    if len(texts) <= most and texts.lengths.sum() <= tokens:
        return texts
    order = np.random.default_rng(0).permutation(len(texts))
    count = np.searchsorted(np.cumsum(texts.lengths[order[:most]]), tokens, side="right")
    one_of_each = np.full(texts.labels.max() + 1, len(texts))
    np.minimum.at(one_of_each, texts.labels[order], np.arange(len(texts)))
    places = np.union1d(np.arange(count), one_of_each[one_of_each < len(texts)])
    return texts.select(np.sort(order[places]))

"""What a user would otherwise train. For text, a linear SVM on the TF-IDF of words, pairs and character n-grams."""

import math
import warnings
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.svm import LinearSVC

from archscout.data.datasets import SearchData
from archscout.data.examples import Examples
from archscout.training.metrics import accuracy, macro_f1

_C_VALUES = (0.5, 0.15, 1.5, 0.05)  # the likeliest first: it wins a tie, and time may run out
_MOST_CHARACTERS = 6_000_000
_MOST_WEIGHTS = 20_000_000  # features times classes; the rarest features are left out beyond it
_TIMED_CHARACTERS, _TIMED_CLASSES = 100_000, 20
_FITS = len(_C_VALUES) + 2  # the refit is larger, and counts twice
_SCORES_AT_ONCE = 5_000_000

_BUCKETS = 2**20
_HASHING = {"n_features": _BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_WORDS = HashingVectorizer(token_pattern=rf"[^\W{_UNSPACED}]{{2,}}|[{_UNSPACED}]", ngram_range=(1, 2), **_HASHING)
_CHARACTERS = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **_HASHING)


class Baseline(Protocol):
    """It is tuned on validation, then fitted again with the examples added for the refit.

    It learns from a random sample where `seconds` or a gigabyte of memory would not do for all: `rows_used` of
    `rows_available`. `validation_predictions` come from before the refit. `seconds_per_size` is for `predict`.
    """

    name: str
    rows_used: int
    rows_available: int
    validation_predictions: NDArray[np.int32]
    seconds_per_size: float

    def predict(self, examples: Examples) -> NDArray[np.int32]: ...


class TfidfBaseline:
    name = "TF-IDF linear baseline"

    def __init__(self, data: SearchData, balanced: bool, seconds: float | None) -> None:
        deadline = monotonic() + (math.inf if seconds is None else seconds)
        train, added = _affordable(data, balanced, deadline)
        validation = data.validation.sample(max(train.size // 2, _TIMED_CHARACTERS))
        counts, validation_counts = _count(train.items()), _count(validation.items())

        tfidf, score = _Tfidf(counts, len(data.label_names)), macro_f1 if balanced else accuracy
        features, validation_features = tfidf(counts), tfidf(validation_counts)
        best_score = -math.inf
        for c in _C_VALUES:
            began = monotonic()
            svm = _fit(features, train.labels, c, balanced)
            predicted = svm.predict(validation_features)
            if (scored := score(validation.labels, predicted)) > best_score:
                best_score, best_c, self._tfidf, self._svm = scored, c, tfidf, svm
                self.validation_predictions: NDArray[np.int32] = predicted
            # Another value, and the refit.
            if monotonic() + 3 * (monotonic() - began) > deadline:
                break
        del features, svm
        if len(validation) < len(data.validation):
            self.validation_predictions = self.predict(data.validation)

        counted = data.added_for_refit is data.validation and len(added) == len(validation) == len(data.validation)
        counts = sparse.vstack([counts, validation_counts if counted else _count(added.items())])
        self._tfidf = _Tfidf(counts, len(data.label_names))
        self._svm = _fit(self._tfidf(counts), np.concatenate([train.labels, added.labels]), best_c, balanced)
        self.rows_used = len(train) + len(added)
        self.rows_available = len(data.train) + len(data.added_for_refit)
        self.seconds_per_size = seconds_per_size(self.predict, train.sample(_TIMED_CHARACTERS))

    def predict(self, examples: Examples) -> NDArray[np.int32]:
        predicted = np.empty(len(examples), np.int32)
        rows_at_once, done = _SCORES_AT_ONCE // len(self._svm.classes_), 0
        for texts in examples.chunks():
            for first in range(0, len(texts), rows_at_once):
                part = texts[first : first + rows_at_once]
                predicted[done : done + len(part)] = self._svm.predict(self._tfidf(_count(part)))
                done += len(part)
        return predicted


class _Tfidf:
    """Turns counts into features. The words and the characters of a text each get length one."""

    def __init__(self, counts: sparse.csr_matrix, classes: int) -> None:
        frequency = np.bincount(counts.indices, minlength=2 * _BUCKETS)
        self._blocks = []
        for first in 0, _BUCKETS:
            # Texts without a single word still need a column.
            seen = first + np.union1d(np.flatnonzero(frequency[first : first + _BUCKETS]), [0])
            kept = np.sort(seen[np.argsort(-frequency[seen], kind="stable")[: _MOST_WEIGHTS // classes // 2]])
            self._blocks.append((kept, TfidfTransformer(sublinear_tf=True).fit(counts[:, kept])))

    def __call__(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        return sparse.hstack([idf.transform(counts[:, kept], copy=False) for kept, idf in self._blocks])


def _count(texts: Sequence[str]) -> sparse.csr_matrix:
    """Word n-grams in the first `_BUCKETS` columns, and character n-grams in the rest."""
    if not texts:
        return sparse.csr_matrix((0, 2 * _BUCKETS), dtype=np.float32)
    # Character n-grams stay within a word, so each distinct word is cut up only once.
    numbers = {"": 0}
    used = [numbers.setdefault(word, len(numbers)) for text in texts for word in text.split()]
    bounds = np.cumsum([0, *(len(text.split()) for text in texts)])
    uses = sparse.csr_matrix((np.ones(len(used), np.float32), used, bounds), (len(texts), len(numbers)))
    return sparse.hstack([_WORDS.transform(texts), uses @ _CHARACTERS.transform(numbers)])


def _fit(
    features: sparse.csr_matrix, labels: NDArray[np.int32], c: float, balanced: bool
) -> LinearSVC | DummyClassifier:
    if labels.min() == labels.max():
        return DummyClassifier().fit(features, labels)
    # The tolerance is LIBLINEAR's own default for this solver.
    svm = LinearSVC(C=c, dual=True, tol=0.1, class_weight="balanced" if balanced else None, random_state=0)
    with warnings.catch_warnings():
        # Remarks on many classes with few examples, or on slow convergence, give the user nothing to act on.
        warnings.simplefilter("ignore", UserWarning)
        return svm.fit(features, labels)


def _affordable(data: SearchData, balanced: bool, deadline: float) -> tuple[Examples, Examples]:
    """The same share of the training examples and of those added for the refit, in memory."""
    parts = data.train, data.added_for_refit
    # A pass over a large store is slow, so any smaller sample is drawn from this one.
    train, added = (Examples.of(part.items(), part.labels) for part in shrunk(*parts, _MOST_CHARACTERS))
    if deadline == math.inf:
        return train, added
    classes = len(data.label_names)
    timed, began = train.sample(_TIMED_CHARACTERS), monotonic()
    counts = _count(timed.items())
    features, counted = _Tfidf(counts, classes)(counts), monotonic()
    # The SVM fits one class after another, so a few tell the time for all.
    _fit(features, timed.labels % _TIMED_CLASSES, _C_VALUES[0], balanced)
    fitting = (monotonic() - counted) * max(classes / _TIMED_CLASSES, 1)
    counting, fitting = (taken / max(timed.size, 1) for taken in (counted - began, fitting))
    left = deadline - monotonic() - counting * data.validation.size
    return shrunk(train, added, max(left / (counting + _FITS * fitting), timed.size))


def shrunk(train: Examples, added: Examples, size: float) -> tuple[Examples, Examples]:
    """The same share of each, of about this size together."""
    share = size / max(train.size + added.size, 1)
    return train.sample(math.ceil(share * train.size)), added.sample(math.ceil(share * added.size))


def seconds_per_size(work: Callable[[Examples], object], examples: Examples) -> float:
    began = monotonic()
    work(examples)
    return (monotonic() - began) / max(examples.size, 1)

"""The n-gram classifier's weights for one set of texts: softmax regression, with a prior that suits little data.

The prior lets a feature move a class's logit further when it is rare (idf) and when its counts lean towards or away
from that class (naive Bayes). Tokens with like pretrained vectors get like weights, even those that no text has, and
so do classes with like texts, such as four stars and five. All of it folds into the two tables.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from archscout.data.text.corpus import Corpus, EncodedTexts
from archscout.models.ngrams import NgramModel, parts_of, table_rows
from archscout.models.softmax_regression import fit_coefficients

Floats = NDArray[np.float32]

_MOST_RELATED_CLASSES = 256  # relating them takes time in the square of their number
_MOST_WEIGHTS = 20_000_000  # features times classes; the rarest features are left out beyond it
_BIAS_VARIANCE = 0.03
_ROWS_AT_ONCE = 8_192
_TOKENS_AT_ONCE = 500_000


class Directions:
    """The corpus's vectors, centred, whitened and of length one, without a second copy of their table."""

    def __init__(self, corpus: Corpus) -> None:
        self._vectors = corpus.vectors if corpus.pretrained else corpus.vectors[:, :0]
        sample = self._vectors[:: 1 + len(self._vectors) // _ROWS_AT_ONCE]
        self._mean = sample.mean(0)
        variances, axes = np.linalg.eigh((sample - self._mean).T @ (sample - self._mean))
        # The added tenth keeps the weakest axes from being blown up.
        self._whiten = axes / np.sqrt(variances + 0.1 * variances.sum() / max(len(variances), 1) + 1e-12)
        self._lengths = np.empty((len(self._vectors), 1), np.float32)
        for ids in self.blocks():
            self._lengths[ids, 0] = np.linalg.norm(self._centred(ids) @ self._whiten, axis=1) + 1e-12

    def blocks(self) -> Iterator[slice]:
        words = len(self._vectors)
        return (slice(first, min(first + _ROWS_AT_ONCE, words)) for first in range(0, words, _ROWS_AT_ONCE))

    def of(self, ids: NDArray[np.integer]) -> Floats:
        return self._centred(ids) @ self._whiten / self._lengths[ids]

    def times(self, ids: slice, matrix: Floats) -> Floats:
        """`of(ids) @ matrix`, far sooner for a narrow matrix."""
        return self._centred(ids) @ (self._whiten @ matrix) / self._lengths[ids]

    def _centred(self, ids: NDArray[np.integer] | slice) -> Floats:
        return self._vectors[ids] - self._mean


class NgramRegression:
    """Holds what the fits with different settings share."""

    def __init__(
        self, corpus: Corpus, directions: Directions, texts: EncodedTexts, class_weights: NDArray, buckets: int
    ) -> None:
        self._words, self._directions, self._labels = corpus.tokeniser.size, directions, texts.labels
        classes = len(corpus.label_names)
        weights = np.asarray(class_weights, np.float32)[texts.labels]
        self._weights = weights / weights.mean()
        self._offsets = np.log((np.bincount(texts.labels, self._weights, classes) + 0.5) / len(texts) * classes)

        found = _presence(texts, self._words, buckets)
        frequency = found.sum(0)
        self._squares = (1 + np.log((1 + len(texts)) / (1 + frequency))) ** 2
        self._squares[self._words :] *= frequency[self._words :] > 0
        lengths = np.sqrt(found @ self._squares)
        commonest = np.argsort(-frequency, kind="stable")[: min(np.count_nonzero(frequency), _MOST_WEIGHTS // classes)]
        self._kept = np.sort(commonest)
        self._features = found[:, self._kept]
        del found

        members = (texts.labels[:, None] == np.arange(classes)).astype(np.float32)
        squares, mass = self._squares[self._kept], (frequency * self._squares)[self._kept]
        leaning = _leaning(self._features.T @ members)
        # Scaled so that the leaning and the vectors leave the size of a typical text's logits as it was.
        self._spread = np.sqrt(leaning * (squares / np.average(leaning.mean(1), weights=mass))[:, None])
        tokens = self._kept[self._kept < self._words]
        self._vector_variance = float(mass[: len(tokens)].sum() / max(frequency[tokens].sum(), 1))
        self._vectors = directions.of(tokens)
        self._features.data /= np.repeat(lengths, np.diff(self._features.indptr))
        self._likeness = self._class_likeness(members, squares) if 2 < classes <= _MOST_RELATED_CLASSES else None

    def heeds(self, setting: str) -> bool:
        """Whether this argument of `fit` makes any difference here."""
        return {"vectors": self._vectors.size > 0, "sharing": self._likeness is not None}.get(setting, True)

    def fit(self, strength: float, vectors: float, sharing: float) -> NgramModel:
        """`strength` weighs the data against the prior, and `vectors` the pretrained vectors against the counts.

        `sharing`, from 0 to 1, is how far like classes share their weights.
        """
        classes, tokens = len(self._offsets), len(self._vectors)

        def related(values: Floats) -> Floats:
            if self._likeness is None:
                return values
            return values @ ((1 - sharing) * np.eye(classes, dtype=np.float32) + sharing * self._likeness)

        def parameters(coefficients: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            """The weights of the features and of the vectors' axes, the bias, and the texts' logits."""
            # The features are centred, here and in the bias, which makes for far fewer steps.
            sums = self._features.T @ (coefficients - coefficients.mean(0))
            axes = related(self._vectors.T @ sums[:tokens]) * (vectors * self._vector_variance)
            sums *= self._spread
            weights = related(sums)
            weights *= self._spread
            weights[:tokens] += self._vectors @ axes
            logits = self._features @ weights
            bias = _BIAS_VARIANCE * coefficients.sum(0) - logits.mean(0, np.float64).astype(np.float32)
            return weights, axes, bias, logits + bias

        best = fit_coefficients(lambda a: parameters(a)[-1], self._offsets, self._labels, strength * self._weights)
        weights, axes, bias, _ = parameters(best)
        table = np.zeros((len(self._squares), classes + 1), np.float16)
        for ids in self._directions.blocks():
            table[ids, :-1] = self._directions.times(ids, axes)
        table[self._kept, :-1] = weights
        table[:, -1] = self._squares
        return NgramModel(table[: self._words], table[self._words :], (bias + self._offsets).astype(np.float32))

    def _class_likeness(self, members: Floats, squares: Floats) -> Floats:
        """A correlation matrix, from how much the texts of one class resemble those of another."""
        centred = members - members.mean(0)
        sums = (self._features.T @ centred) * np.sqrt(squares)[:, None]
        # Each text's resemblance to itself says nothing, and is taken out.
        own = self._features.power(2) @ squares
        covariance = _positive_part(sums.T @ sums - (centred * own[:, None]).T @ centred)
        deviations = np.sqrt(np.diag(covariance)) + 1e-6
        likeness = covariance / deviations / deviations[:, None]
        np.fill_diagonal(likeness, 1)
        return likeness.astype(np.float32)


def _presence(texts: EncodedTexts, words: int, buckets: int) -> sparse.csr_array:
    """Ones at each text's tokens and, after those columns, its pairs."""

    def of(part: EncodedTexts) -> sparse.csr_array:
        return sparse.hstack(
            [
                sparse.csr_array((np.ones(len(rows), np.float32), rows, bounds), (len(part), width))
                for (rows, bounds), width in zip(table_rows(part, buckets), (words, buckets), strict=True)
            ]
        )

    return sparse.vstack([of(texts.select(part)) for part in parts_of(texts, _TOKENS_AT_ONCE)])


def _leaning(counts: Floats) -> Floats:
    """How far each class's share of a feature is from its share of all features, as the size of a log ratio."""
    classes = counts.shape[1]
    shares = (counts.sum(0) + 1) / (counts.sum() + classes)
    ratios = (counts / shares + classes) / (counts.sum(1, keepdims=True) + classes)
    return np.abs(np.log(ratios)) + 1e-3


def _positive_part(matrix: Floats) -> NDArray[np.float64]:
    values, axes = np.linalg.eigh(matrix.astype(np.float64))
    return axes * np.maximum(values, 0) @ axes.T

"""A linear classifier on classic image features: the baseline of an image run, and the test of mirroring."""

import math
from time import monotonic

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from archscout.data.datasets import SearchData
from archscout.data.examples import Examples
from archscout.evaluators.baseline import seconds_per_size, shrunk
from archscout.evaluators.image_features import features_of
from archscout.training.metrics import accuracy, macro_f1

_PENALTIES = (1000.0, 100.0, 10_000.0, 10.0)  # the likeliest first: it wins a tie
_MOST_IMAGES, _MOST_PIXELS, _MOST_SCORES = 50_000, 200_000_000, 20_000_000  # scores are images times classes
_TIMED_IMAGES = 500
_WORK_PER_FEATURES = 3  # the features and all fits, as a multiple of the time for the features alone

_MIRROR_IMAGES, _MIRROR_PIXELS = 3000, 25_000_000
_FEWEST_PER_CLASS = 10
_FOLDS = 3
# In standard errors. A loss is looked for in every class, so chance alone must seldom reach it.
_CLEAR_GAP, _CLEAR_LOSS = 2.5, 3.5


class ImageBaseline:
    """Ridge regression on the classes. See `Baseline`."""

    name = "linear baseline on pixels and oriented gradients"

    def __init__(self, data: SearchData, balanced: bool, seconds: float | None) -> None:
        deadline = monotonic() + (math.inf if seconds is None else seconds)
        self._classes, pixels = len(data.label_names), int(data.train.sizes[0])
        self._at_once = max(1, min(_MOST_IMAGES, _MOST_SCORES // self._classes))
        timed = data.train.sample(_TIMED_IMAGES * pixels)
        affordable = (deadline - monotonic()) / (_WORK_PER_FEATURES * seconds_per_size(features_of, timed))
        size = min(max(affordable - data.validation.size, timed.size), self._at_once * pixels, _MOST_PIXELS)
        train, added = shrunk(data.train, data.added_for_refit, size)
        validation = data.validation.sample(max(train.size // 2, timed.size))

        features, validation_features = features_of(train), features_of(validation)
        score = macro_f1 if balanced else accuracy
        tried = {penalty: _fit(features, train.labels, self._classes, penalty, balanced) for penalty in _PENALTIES}
        penalty = max(tried, key=lambda each: score(validation.labels, _classify(tried[each], validation_features)))
        self._model = tried[penalty]
        self.validation_predictions = self.predict(data.validation)

        if len(added):
            features = np.concatenate([features, features_of(added)])
            self._model = _fit(features, np.concatenate([train.labels, added.labels]), self._classes, penalty, balanced)
        self.rows_used = len(train) + len(added)
        self.rows_available = len(data.train) + len(data.added_for_refit)
        self.seconds_per_size = seconds_per_size(self.predict, timed)

    def predict(self, examples: Examples) -> NDArray[np.int32]:
        parts = np.array_split(np.arange(len(examples)), math.ceil(len(examples) / self._at_once))
        return np.concatenate([_classify(self._model, features_of(examples.select(part))) for part in parts])


def mirroring_is_safe(data: SearchData) -> bool:
    """Whether a left-right mirror image keeps its label, judged on the training split. When in doubt, no.

    A classifier that never saw a mirror image must tell every two classes apart on mirror images, and must not get any
    class right less often than on the originals. Two classes that it confuses anyway might mirror each other.
    """
    classes, train = len(data.label_names), data.train
    per_class = min(_MIRROR_IMAGES, _MIRROR_PIXELS // int(train.sizes[0])) // classes
    if min(per_class, np.bincount(train.labels, minlength=classes).min()) < _FEWEST_PER_CLASS:
        return False
    rng = np.random.default_rng(0)
    drawn = [rng.permutation(np.flatnonzero(train.labels == label))[:per_class] for label in range(classes)]
    examples = train.select(np.concatenate(drawn))
    labels, originals, mirrors = examples.labels, features_of(examples), features_of(examples, mirrored=True)

    # Each image is scored by a classifier that did not learn from it. Every fold has a like part of each class.
    folds = np.argsort(np.argsort(labels, kind="stable")) % _FOLDS
    scores, mirror_scores = np.empty((2, len(labels), classes))
    for held in (folds == fold for fold in range(_FOLDS)):
        model = _fit(originals[~held], labels[~held], classes, _PENALTIES[0], balanced=True)
        scores[held], mirror_scores[held] = model.predict(originals[held]), model.predict(mirrors[held])
    change = (mirror_scores.argmax(1) == labels).astype(int) - (scores.argmax(1) == labels)
    groups = [change, *(change[labels == label] for label in range(classes))]
    loses = any(-group.sum() > _CLEAR_LOSS * math.sqrt(np.count_nonzero(group)) for group in groups)
    return not loses and _tells_all_apart(mirror_scores, labels)


def _tells_all_apart(scores: NDArray[np.float64], labels: NDArray[np.int32]) -> bool:
    """Welch's test for each two classes: one's score leads the other's clearly more on its own images."""
    classes = scores.shape[1]
    leads = [scores[labels == label, label, None] - scores[labels == label] for label in range(classes)]
    means = np.array([lead.mean(0) for lead in leads])
    variances = np.array([lead.var(0, ddof=1) / len(lead) for lead in leads])
    clear = means + means.T > _CLEAR_GAP * np.sqrt(variances + variances.T)
    return bool(clear[np.triu_indices(classes, 1)].all())


def _fit(
    features: NDArray[np.float32], labels: NDArray[np.int32], classes: int, penalty: float, balanced: bool
) -> Pipeline:
    targets = (labels[:, None] == np.arange(classes)).astype(np.float32)
    weights = compute_sample_weight("balanced", labels) if balanced else None
    return make_pipeline(StandardScaler(), Ridge(penalty)).fit(features, targets, ridge__sample_weight=weights)


def _classify(model: Pipeline, features: NDArray[np.float32]) -> NDArray[np.int32]:
    return model.predict(features).argmax(1).astype(np.int32)

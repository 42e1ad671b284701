"""The TF-IDF baseline."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union

from archscout.data.examples import Examples
from archscout.evaluators import baseline
from archscout.evaluators.baseline import TfidfBaseline

ENGLISH = ("wonderful", "dreadful", "average"), ["the ", "film ", "was ", "quite ", "a "]
CHINESE = ("好", "差", "平"), list("这部电影真的很")


def examples_of(labels, language=ENGLISH, seed=0):
    rng, (keywords, fillers) = np.random.default_rng(seed), language
    return Examples.of(["".join(rng.choice(fillers, 5)) + keywords[label] for label in labels], labels)


def data_of(train, validation, added=None):
    added = validation if added is None else added
    return SimpleNamespace(label_names=("a", "b", "c"), train=train, validation=validation, added_for_refit=added)


def test_the_features_are_those_of_scikit_learns_vectorisers():
    texts = ["A fine, fine film", "not  a FINE\nfilm at all", "", "café au lait"]
    settings = {"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 5)}
    expected = make_union(*(TfidfVectorizer(sublinear_tf=True, **each) for each in settings)).fit_transform(texts)
    counts = baseline._count(texts)
    features = baseline._Tfidf(counts, 2)(counts)
    np.testing.assert_allclose((features @ features.T).toarray(), (expected @ expected.T).toarray(), atol=1e-5)


@pytest.mark.parametrize("language", [ENGLISH, CHINESE])
def test_it_learns_and_predicts_in_order_across_chunks(language, monkeypatch):
    labels = np.arange(90) % 3
    fitted = TfidfBaseline(data_of(examples_of(labels, language), examples_of(labels[:30], language, 1)), False, None)
    assert fitted.validation_predictions.tolist() == labels[:30].tolist()
    assert fitted.rows_used == fitted.rows_available == 120

    monkeypatch.setattr(baseline, "_SCORES_AT_ONCE", 60)
    test = examples_of(labels, language, 2)
    texts = test.items()
    predicted = fitted.predict(replace(test, read_store=lambda: [texts[:50], texts[50:]]))
    assert predicted.dtype == np.int32
    assert predicted.tolist() == labels.tolist()


def test_only_the_refit_sees_the_added_examples():
    data = data_of(examples_of([0, 1] * 10), examples_of([0, 1, 2]), added=examples_of([2] * 10))
    fitted = TfidfBaseline(data, False, None)
    assert 2 not in fitted.validation_predictions
    assert fitted.predict(data.validation).tolist() == [0, 1, 2]


@pytest.mark.parametrize("seconds", [None, 0])
@pytest.mark.parametrize(("texts", "labels"), [(["", " "], [0, 1]), (["", ""], [0, 1]), (["a"], [2])])
def test_empty_texts_and_tiny_data(texts, labels, seconds):
    examples = Examples.of(texts, labels)
    fitted = TfidfBaseline(data_of(examples, examples), False, seconds)
    assert set(fitted.predict(Examples.of(["", "new words"], [0, 0]))) <= set(labels)
    assert len(fitted.predict(Examples.of([], []))) == 0


@pytest.mark.parametrize(("balanced", "expected"), [(False, 0), (True, 1)])
def test_balance_decides_a_doubtful_text(balanced, expected):
    examples = Examples.of(["clear"] * 80 + ["doubt"] * 35, [0] * 100 + [1] * 15)
    fitted = TfidfBaseline(data_of(examples, examples), balanced, None)
    assert fitted.predict(Examples.of(["doubt"], [0])).tolist() == [expected]


@pytest.mark.parametrize(("limit", "seconds"), [("_MOST_CHARACTERS", None), ("_TIMED_CHARACTERS", 0)])
def test_large_data_is_sampled_but_all_of_validation_is_predicted(limit, seconds, monkeypatch):
    monkeypatch.setattr(baseline, limit, 3000)
    labels = np.arange(600) // 200
    fitted = TfidfBaseline(data_of(examples_of(labels), examples_of(labels, seed=1)), False, seconds)
    assert 50 < fitted.rows_used < 150
    assert fitted.rows_available == 1200
    assert fitted.validation_predictions.tolist() == labels.tolist()

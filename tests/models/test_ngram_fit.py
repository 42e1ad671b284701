"""Fitting the n-gram classifier."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from archscout.models import ngram_fit, ngram_regression, softmax_regression
from archscout.models.ngram_fit import fit_ngrams, tune_ngrams
from texts import encoded

WORDS, BUCKETS = 60, 512


def corpus_of(train, validation, classes, vectors=None):
    return SimpleNamespace(
        train=train,
        validation=validation,
        label_names=tuple(map(str, range(classes))),
        tokeniser=SimpleNamespace(size=WORDS),
        vectors=np.zeros((WORDS, 4), np.float32) if vectors is None else vectors,
        pretrained=vectors is not None,
    )


def keyword_texts(labels, keywords=None, seed=0):
    """Each text has its keyword, by default 2 + its label, among four words that mean nothing."""
    rng = np.random.default_rng(seed)
    keywords = np.add(labels, 2) if keywords is None else keywords
    return encoded([rng.permutation([keyword, *rng.integers(40, WORDS, 4)]) for keyword in keywords], labels)


def tuned(corpus, class_weights=None, seconds=None):
    weights = np.ones(len(corpus.label_names)) if class_weights is None else np.array(class_weights)
    return tune_ngrams(corpus, weights, BUCKETS, seconds)


def accuracy(model, texts):
    return np.mean(model.logits(texts).argmax(1) == texts.labels)


def test_the_solver_agrees_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(softmax_regression, "_TOLERANCE", 1e-4)
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(80, 6)).astype(np.float32), rng.integers(3, size=80)
    weights = rng.uniform(0.1, 3, 80).astype(np.float32)
    found = softmax_regression.fit_coefficients(lambda a: features @ (features.T @ a), np.zeros(3), labels, weights)
    expected = LogisticRegression(fit_intercept=False, tol=1e-6).fit(features, labels, weights).coef_
    np.testing.assert_allclose(found.T @ features, expected, atol=1e-3)


def test_the_solver_converges_where_newtons_steps_would_cycle():
    labels = np.arange(300)
    found = softmax_regression.fit_coefficients(lambda a: 100 * a, np.zeros(300), labels, np.ones(300, np.float32))
    np.testing.assert_allclose(found, np.eye(300) - softmax(100 * found, axis=1), atol=0.02)


@pytest.mark.parametrize("classes", [2, 5])
def test_stored_settings_give_the_same_model_again(classes):
    labels = np.arange(200) % classes
    corpus = corpus_of(keyword_texts(labels), keyword_texts(labels, seed=1), classes)
    chosen, model = tuned(corpus)
    again = fit_ngrams(corpus, corpus.train, np.ones(classes), json.loads(json.dumps(chosen)))
    assert accuracy(model, corpus.validation) == 1
    assert model.tokens.dtype == model.pairs.dtype == np.float16
    assert model.logits(corpus.validation).shape == (200, classes)
    np.testing.assert_array_equal(again.logits(corpus.validation), model.logits(corpus.validation))


def test_pairs_tell_word_order():
    texts = encoded([[2, 3], [3, 2]] * 20, [0, 1] * 20)
    assert accuracy(tuned(corpus_of(texts, texts, 2))[1], texts) == 1


def test_a_word_unseen_in_training_is_read_by_its_vector():
    vectors = np.random.default_rng(0).normal(size=(WORDS, 32)).astype(np.float32)
    vectors[10:13] = vectors[2:5]
    labels = np.arange(150) % 3
    corpus = corpus_of(keyword_texts(labels), keyword_texts(labels, labels + 10, seed=1), 3, vectors)
    assert accuracy(tuned(corpus)[1], corpus.validation) > 0.9


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    keywords = rng.integers(2, size=2000)
    texts = keyword_texts(keywords ^ (rng.random(2000) < 0.25), keywords + 2)
    corpus = corpus_of(texts.select(slice(1000)), texts.select(slice(1000, None)), 2)
    model = tuned(corpus)[1]
    confidence = softmax(model.logits(corpus.validation), axis=1).max(1).mean()
    assert confidence == pytest.approx(accuracy(model, corpus.validation), abs=0.04)


@pytest.mark.parametrize(("class_weights", "expected"), [((1, 1), 0), ((0.6, 3), 1)])
def test_class_weights_decide_a_doubtful_text(class_weights, expected):
    texts = encoded([[2]] * 80 + [[3]] * 20 + [[3]] * 15, [0] * 100 + [1] * 15)
    assert tuned(corpus_of(texts, texts, 2), class_weights)[1].logits(encoded([[3]])).argmax() == expected


@pytest.mark.parametrize("labels", [[0, 3] * 20, [1] * 5, [2]])
def test_classes_without_examples_get_finite_low_logits(labels):
    vectors = np.random.default_rng(0).normal(size=(WORDS, 8)).astype(np.float32)
    corpus = corpus_of(keyword_texts(labels), keyword_texts(labels, seed=1), 4, vectors)
    logits = tuned(corpus)[1].logits(keyword_texts([0, 1, 2, 3]))
    assert logits.shape == (4, 4)
    assert np.isfinite(logits).all()
    assert set(logits.argmax(1)) <= set(labels)


@pytest.mark.parametrize(("limit", "value", "seconds"), [("_MOST_LOGITS", 300, None), ("_TIMED_TOKENS", 500, 0)])
def test_large_data_is_sampled_and_keeps_its_rare_class(limit, value, seconds, monkeypatch):
    monkeypatch.setattr(ngram_fit, limit, value)
    texts = keyword_texts([0] * 1000 + [2] + [1] * 1000)
    chosen, model = tuned(corpus_of(texts, texts, 3), seconds=seconds)
    assert chosen["rows"] == 101
    assert accuracy(model, texts) > 0.99


def test_the_rarest_features_go_when_weights_would_not_fit(monkeypatch):
    monkeypatch.setattr(ngram_regression, "_MOST_WEIGHTS", 60)
    texts = keyword_texts(np.arange(200) % 2)
    model = tuned(corpus_of(texts, texts, 2))[1]
    assert np.count_nonzero(np.vstack([model.tokens, model.pairs])[:, 0]) == 30
    assert accuracy(model, texts) == 1

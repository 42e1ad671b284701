"""The n-gram classifier predicts alike in NumPy, Keras and ONNX Runtime."""

import numpy as np
import pytest
import tensorflow as tf
import tf2onnx

from archscout.models import ngrams
from archscout.models.ngram_graph import ngram_logits
from archscout.models.ngrams import NgramModel, pair_bucket
from archscout.models.runtime import onnxruntime
from texts import encoded, padded, random_texts

WORDS, BUCKETS, CLASSES = 250_000, 1_009, 3


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)

    def table(rows):
        return np.hstack([rng.normal(size=(rows, CLASSES)), rng.uniform(1, 200, (rows, 1))]).astype(np.float16)

    return NgramModel(table(WORDS), table(BUCKETS), np.array([0.5, 0, -1], np.float32))


@pytest.fixture(scope="module")
def lists():
    rng = np.random.default_rng(1)
    extremes = [[1], [46_336, WORDS - 1, WORDS - 1], rng.integers(1, WORDS, 10_000)]
    return [*extremes, *random_texts(rng, 20, words=6)]


def test_logits_are_the_normalised_sum_of_distinct_rows(model, lists, monkeypatch):
    def expected(text):
        text = [int(token) for token in text]
        pairs = {pair_bucket(left, right, BUCKETS) for left, right in zip([0, *text], text, strict=False)}
        sums = np.vstack([model.tokens[list(set(text))], model.pairs[list(pairs)]]).sum(0, np.float64)
        return sums[:-1] / np.sqrt(sums[-1]) + model.bias

    monkeypatch.setattr(ngrams, "_CELLS_AT_ONCE", 40)
    np.testing.assert_allclose(model.logits(encoded(lists)), [expected(text) for text in lists], atol=1e-4)


def test_keras_and_onnx_runtime_match_numpy_whatever_the_padding(model, lists):
    function = tf.function(lambda ids: ngram_logits(model, ids))
    converted, _ = tf2onnx.convert.from_function(function, [tf.TensorSpec((None, None), tf.int32, "ids")], opset=17)
    session = onnxruntime.InferenceSession(converted.SerializeToString())
    for batch, length in (lists, 10_000), (lists[3:], 9), (lists[:1], 1):
        ids, expected = padded(batch, length)[0], model.logits(encoded(batch))
        np.testing.assert_allclose(ngram_logits(model, tf.constant(ids)), expected, atol=1e-4)
        np.testing.assert_allclose(session.run(None, {"ids": ids})[0], expected, atol=1e-4)


def test_scaling_cutting_and_storing(model, lists):
    texts = encoded(lists[3:])
    logits = model.logits(texts)
    np.testing.assert_allclose(model.scaled(1.7).logits(texts), 1.7 * logits, atol=2e-3)
    np.testing.assert_array_equal(model.first(6).logits(texts), logits)
    np.testing.assert_array_equal(NgramModel.from_arrays(model.arrays()).logits(texts), logits)

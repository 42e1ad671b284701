"""Every operation against a plain reference that sees one text at a time, without padding."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from archscout.networks.blocks import Context, Layout, Noise
from archscout.spaces.settings import OPERATIONS, TextSpaceSettings
from archscout.spaces.text import operations
from archscout.spaces.text_ops import MultiPathHead, Normalise
from text_networks import NO_DROPOUT, scramble

WIDTH = 8
SEGMENTS = np.array([[1, 1, 1, 1, 1, 2, 3, 3, 0], [1] * 9, [1, 1, 2, 2, 2, 0, 0, 0, 0], [0] * 9], np.int32)
PLACES = [(row, SEGMENTS[row] == text) for row in range(len(SEGMENTS)) for text in range(1, SEGMENTS[row].max() + 1)]
X = np.random.default_rng(0).normal(size=(*SEGMENTS.shape, WIDTH)).astype("float32")


def built(name):
    block = {**operations(TextSpaceSettings(width=WIDTH, **NO_DROPOUT)), "join": Normalise()}[name]
    block(X, SEGMENTS)
    return scramble(block)


def keras_gru(w):
    layer = keras.layers.Bidirectional(keras.layers.GRU(WIDTH, return_sequences=True), merge_mode="sum")
    layer.build((1, None, WIDTH))
    for side, gru in enumerate([layer.forward_layer, layer.backward_layer]):
        biases = np.concatenate([w["bias"][side], w["recurrent_bias"][side]])
        gru.set_weights([w["kernel"][side], w["recurrent_kernel"][side], biases])
    return layer


def attention(x, w):
    queries, keys, values = np.split(np.maximum(x @ w["kernel"] + w["bias"], 0), 3, axis=1)
    heads = []
    for q, k, v in zip(*(np.split(part, 4, axis=1) for part in (queries, keys, values)), strict=True):
        odds = np.exp(q @ k.T / np.sqrt(WIDTH / 4))
        heads.append(odds / odds.sum(1, keepdims=True) @ v)
    return np.hstack(heads)


def before_normalisation(name, x, w):
    if name.startswith("conv"):
        kernel = w["kernel"].reshape(WIDTH, -1, WIDTH).swapaxes(0, 1)
        return np.asarray(keras.ops.conv(x[None], kernel, padding="same"))[0] + w["bias"]
    windows = [x[max(t - 1, 0) : t + 2] for t in range(len(x))]
    return {
        "avg_pool": lambda: np.array([window.sum(0) / 3 for window in windows]),
        "max_pool": lambda: np.array([window.max(0) for window in windows]),
        "gru": lambda: np.asarray(keras_gru(w)(x[None]))[0],
        "attention": lambda: attention(x, w),
        "join": lambda: x,
    }[name]()


@pytest.mark.parametrize("training", [False, True], ids=["moving-averages", "batch-statistics"])
@pytest.mark.parametrize("name", [*OPERATIONS, "join"])
def test_operation_matches_its_reference(name, training):
    block = built(name)
    w = {weight.name: weight.numpy() for weight in block.weights}
    y = np.concatenate([before_normalisation(name, X[place], w) for place in PLACES])
    if name not in ("avg_pool", "max_pool", "gru"):
        mean, variance = (y.mean(0), y.var(0)) if training else (w["moving_mean"], w["moving_variance"])
        y = (y - mean) / np.sqrt(variance + 1e-5) * w["scale"] + w["offset"]
    ours = np.asarray(block(X, SEGMENTS, training=training))
    np.testing.assert_allclose(ours[SEGMENTS > 0], np.maximum(y, 0) if name.startswith("conv") else y, atol=1e-4)
    assert not ours[SEGMENTS == 0].any()
    if training and "scale" in w:
        np.testing.assert_allclose(block.moving_mean, 0.9 * w["moving_mean"] + 0.1 * mean, atol=1e-5)
        np.testing.assert_allclose(block.moving_variance, 0.9 * w["moving_variance"] + 0.1 * variance, atol=1e-5)


def test_the_grus_hand_written_gradient_equals_the_automatic_one_of_keras_gru():
    block, x = built("gru"), tf.constant(X)
    reference = keras_gru({weight.name: weight.numpy() for weight in block.weights})
    upstream = np.random.default_rng(1).normal(size=X.shape).astype("float32")
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ours = tf.reduce_sum(block(x, SEGMENTS) * upstream)
        expected = sum(tf.reduce_sum(reference(x[row][text][None]) * upstream[row, text]) for row, text in PLACES)
    np.testing.assert_allclose(tape.gradient(ours, x), tape.gradient(expected, x), atol=1e-4)
    gradients = tape.gradient(ours, dict(block.own_weights))
    for side, gru in enumerate([reference.forward_layer, reference.backward_layer]):
        kernel, recurrent_kernel, biases = tape.gradient(expected, gru.trainable_weights)
        pairs = {
            "kernel": kernel,
            "recurrent_kernel": recurrent_kernel,
            "bias": biases[:1],
            "recurrent_bias": biases[1:],
        }
        for name, gradient in pairs.items():
            np.testing.assert_allclose(gradients[name][side], gradient, atol=1e-4, err_msg=name)


def test_a_gru_with_a_long_memory_passes_a_gradient_to_a_distant_token():
    def gradient_over_40_tokens(memory):
        keras.utils.set_random_seed(0)
        gru = operations(TextSpaceSettings(width=WIDTH, gru_memory=memory))["gru"]
        x = tf.constant(np.resize(X, (1, 41, WIDTH)))
        with tf.GradientTape() as tape:
            tape.watch(x)
            last = gru(x, np.ones((1, 41), np.int32))[0, -1]
        return np.abs(tape.gradient(last, x)[0, 0]).max()

    assert gradient_over_40_tokens(1) < 1e-5 < 1e-3 < gradient_over_40_tokens(64)


def test_an_all_negative_text_pools_the_same_with_and_without_padding():
    text, pool = -1 - np.abs(X[:1, :4]), built("max_pool")
    alone = np.asarray(pool(text, np.ones((1, 4), np.int32)))
    with_padding = pool(np.pad(text, [(0, 0), (0, 2), (0, 0)]), np.array([[1, 1, 1, 1, 0, 0]], np.int32))
    np.testing.assert_array_equal(with_padding[:, :4], alone)
    assert (alone < 0).all()


def test_the_head_mixes_all_layers_by_softmax_and_averages_real_tokens():
    head, outputs = MultiPathHead(classes=3, texts_per_row=3), [X, X**2, np.sin(X)]
    head(outputs, SEGMENTS)
    np.testing.assert_allclose(head.own_weights["mix"], [1 / 3] * 3)
    mix, kernel, bias = scramble(head).get_weights()
    mixed = np.tensordot(np.exp(mix) / np.exp(mix).sum(), outputs, 1)
    logits = np.asarray(head(outputs, SEGMENTS))
    for row, text in PLACES:
        slot = SEGMENTS[row, text][0] - 1
        np.testing.assert_allclose(logits[row, slot], mixed[row, text].mean(0) @ kernel + bias, atol=1e-5)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_at_its_rate_and_independently(rate):
    layout, ones = Layout(tf.constant(SEGMENTS)), tf.ones((64, 32, 32))
    first, second = (np.asarray(Context(layout, Noise(seed)).dropout(ones, rate)) for seed in (123_456_789, 2**31 - 1))
    np.testing.assert_allclose(np.unique(first), [0, 1 / (1 - rate)], rtol=1e-6)
    assert (first == 0).mean() == pytest.approx(rate, abs=0.01)
    for other in second, *(np.roll(first, 1, axis) for axis in range(3)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.02


@pytest.mark.parametrize("strength", [0, 0.5, 2])
def test_the_strength_of_noise_multiplies_the_drop_rate(strength):
    layout, ones = Layout(tf.constant(SEGMENTS)), tf.ones((16, 32, 32))
    dropped = np.asarray(Context(layout, Noise(7, tf.constant(strength, "float32"))).dropout(ones, 0.25))
    np.testing.assert_allclose(dropped, Context(layout, Noise(7)).dropout(ones, 0.25 * strength), rtol=1e-6)
    assert (dropped == 0).mean() == pytest.approx(0.25 * strength, abs=0.02)


@pytest.mark.parametrize("name", ["conv3", "gru", "attention"])
def test_a_layer_drops_out_afresh_in_training_and_never_otherwise(name):
    block = operations(TextSpaceSettings(width=WIDTH))[name]
    assert np.array_equal(block(X, SEGMENTS), block(X, SEGMENTS))
    assert not np.allclose(block(X, SEGMENTS, training=True), block(X, SEGMENTS, training=True))

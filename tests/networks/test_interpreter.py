"""The interpreter's kernels, against TensorFlow's own gradients of the stock Keras layers."""

import keras
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

from archscout.networks import kernels
from archscout.networks.backend import to_tensor
from archscout.networks.interpreter import Lesson, WholeProgram, draw_masks, find_gradients, predict
from archscout.networks.program import Program
from archscout.networks.symbols import Symbol, scope
from archscout.networks.units import (
    Add,
    Concatenate,
    Conv,
    Dense,
    Depthwise,
    Drop,
    Flatten,
    GlobalAverage,
    LeadingChannels,
    Norm,
    Pool,
    Relu,
    Shift,
    WithAuxiliary,
)

SHAPE = 7, 10, 3
IMAGES = np.random.default_rng(0).standard_normal((6, *SHAPE), np.float32)
TARGETS = np.random.default_rng(0).random((6, 3), np.float32)
BODIES = {
    "conv": Conv(5, (3, 3)),
    "strided": Conv(5, (1, 7), (1, 2)),
    "larger than the map": Conv(5, (9, 4), (2, 1)),
    "dilated": Conv(5, (3, 3), dilation=2),
    **{f"depthwise {size}/{stride}": Depthwise(size, stride) for size, stride in ((3, 1), (5, 1), (5, 2), (7, 2))},
    "norm": Norm(),
    "norm and relu": Norm(relu=True),
    "pools": lambda x: Pool("average", 3, 2)(Pool("max")(x)),
    "one read thrice": lambda x: Concatenate()(Add()(x, x, Relu()(x)), LeadingChannels(2)(Shift()(x))),
    "dense": lambda x: Dense(6, relu=True)(GlobalAverage()(x)),
}


def program_around(body):
    with scope("test"):
        images = Symbol(SHAPE)
        x = body(Conv(4)(Pool("average")(images)))
        return Program.ending_in(images, Dense(3)(Flatten()(x) if len(x.shape) > 1 else x))


def random_weights(program):
    rng = np.random.default_rng(1)
    return {name: to_tensor(rng.standard_normal(each.shape, np.float32) / 2) for name, each in program.weights.items()}


def learn(program, weights, images=IMAGES, whole=False):
    lesson = Lesson(to_tensor(images), to_tensor(TARGETS), {})
    found = WholeProgram(program).find_gradients(weights, lesson) if whole else find_gradients(program, weights, lesson)
    logits, *gradients = map(np.asarray, found)
    return logits, dict(zip(program.weights, gradients, strict=True))


def check_against_keras(program):
    weights, model = random_weights(program), program.keras_model()
    variables = {f"{layer.name}/{each.name}": each for layer in model.layers for each in layer.trainable_weights}
    for name, variable in variables.items():
        variable.assign(weights[name])
    with tf.GradientTape() as tape:
        expected = model(IMAGES, training=True)
        loss = -keras.ops.sum(TARGETS * keras.ops.log_softmax(expected))
    wanted = tape.gradient(loss, variables)
    for whole in False, True:
        logits, gradients = learn(program, weights, whole=whole)
        assert logits == pytest.approx(expected.numpy(), abs=1e-4)
        assert gradients.keys() == wanted.keys()
        for name, gradient in wanted.items():
            np.testing.assert_allclose(
                gradients[name], gradient, atol=1e-4 * (1 + np.abs(gradient).max()), err_msg=name
            )


@pytest.mark.parametrize("body", BODIES)
def test_logits_and_gradients_are_those_of_the_keras_layers(body):
    check_against_keras(program_around(BODIES[body]))


def test_so_are_those_of_a_normalisation_that_is_large_enough_to_be_fused(monkeypatch):
    monkeypatch.setattr(kernels, "_WORTH_FUSING", 0)
    check_against_keras(program_around(Norm(relu=True)))


def test_bfloat16_gives_nearly_the_same_gradients_in_float32():
    program = program_around(lambda x: Norm()(Depthwise(5)(x)))
    weights = random_weights(program)
    full, half = (
        learn(program, weights, IMAGES.astype(precision))[1] for precision in (np.float32, ml_dtypes.bfloat16)
    )
    name = "test.depthwise_0/kernel"
    assert half[name].dtype == np.float32
    assert 0 < np.abs(half[name] - full[name]).max() < 0.1 * np.abs(full[name]).max()


def test_the_auxiliary_head_gets_its_share_of_the_gradient_and_no_say_in_the_answer():
    with scope("test"):
        images = Symbol(SHAPE)
        features = GlobalAverage()(images)
        program = Program.ending_in(images, WithAuxiliary(0.4)(Dense(3)(features), Dense(3)(features)))
    weights = random_weights(program)
    weights |= {f"test.dense_1/{name}": weights[f"test.dense_0/{name}"] for name in ("kernel", "bias")}
    logits, gradients = learn(program, weights)
    assert gradients["test.dense_1/kernel"] == pytest.approx(0.4 * gradients["test.dense_0/kernel"])
    answering = {name: weight for name, weight in weights.items() if "dense_0" in name}
    assert predict(program, answering, to_tensor(IMAGES))[0] == pytest.approx(logits)


@pytest.mark.parametrize(("progress", "rate"), [(0.0, 0.0), (0.5, 0.2), (1.0, 0.4)])
def test_drop_path_drops_whole_examples_more_as_training_goes_on(progress, rate):
    with scope("test"):
        images = Symbol((2, 2, 1))
        program = Program.ending_in(images, Flatten()(Drop(0.4, path=True)(images)))
    ones = np.ones((4000, 2, 2, 1), np.float32)
    drawn = draw_masks(program, 4000, np.random.default_rng(0), 1.0, progress)
    masks = {name: to_tensor(mask) for name, mask in drawn.items()}
    found = np.asarray(find_gradients(program, {}, Lesson(to_tensor(ones), to_tensor(ones.reshape(-1, 4)), masks))[0])
    assert (found == found[:, :1]).all()
    assert (found == 0).mean() == pytest.approx(rate, abs=0.02)
    assert found.max() == pytest.approx(1 / (1 - rate))
    assert (predict(program, {}, to_tensor(ones))[0] == 1).all()

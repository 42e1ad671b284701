"""A user's function as a space: its decisions, its networks, their costs, and what is refused."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import layers, ops

from archscout import UserError, layer_choice, skip_choice, value_choice
from archscout.models.costs.own import OwnPricing
from archscout.spaces.own import open_space
from archscout.spaces.own.architecture import OwnArchitecture
from archscout.spaces.own.function import Function, load_function, space_name
from archscout.spaces.own.space import OwnSpace
from archscout.training.keras_trainer import KerasTrainer
from archscout.training.recipe import Recipe
from archscout.training.steps import RowBatch, TrainingStep
from own_functions import for_images, in_plain_keras

SHAPE, CLASSES = (4, 4, 1), 3
IMAGES = np.random.default_rng(0).standard_normal((6, *SHAPE), np.float32)
SMALLEST = {"width": "2", "depth": "1", "input_0": "0", "op_0": "conv", "skips_0": [], "pool": "mean"}


def space_of(build, shape=SHAPE):
    return OwnSpace(Function(Path(__file__), "build", build), shape, CLASSES)


def head(x, classes, **options):
    return layers.Dense(classes, **options)(layers.Flatten()(x))


def either(x, second=None):
    return layer_choice("op", [layers.Conv2D(2, 1), second or layers.Conv2D(2, 3, padding="same")], x)


def network_of(space, **choices):
    return space.network(space.decisions.genes(choices))


def loss_of_a_step(trainer, network, rate, seed=0):
    batch = RowBatch(IMAGES.__getitem__, np.arange(len(IMAGES), dtype=np.int32) % CLASSES)
    (result,) = trainer.train([TrainingStep(batch, network, rate, [seed])])
    return result.loss


@pytest.fixture(scope="module")
def space():
    return open_space(space_name(for_images), SHAPE, CLASSES)


def test_choices_beyond_the_depth_are_conditional_on_it(space):
    conditions = {each.name: each.when for each in space.decisions.decisions if each.when}
    assert conditions == dict.fromkeys(("input_1", "op_1", "skips_1"), (("depth", 1),))


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1))
def test_any_architecture_equals_plain_keras_and_survives_its_notation(space, seed):
    """microsoft/nni#2625"""
    rng = np.random.default_rng(seed)
    (genes,) = space.decisions.uniform(1, rng)
    network = space.network(genes)
    weights = [rng.standard_normal(each.shape, np.float32) for each in network.weights]
    model = in_plain_keras(space, genes, weights)
    logits = network.run(ops.array(IMAGES), zip(network.weights, weights, strict=True)).logits
    np.testing.assert_allclose(logits, model(IMAGES), rtol=1e-5, atol=1e-5)
    assert network.parameters == model.count_params()

    name = space.function.space
    read = OwnArchitecture.read(name, OwnArchitecture.from_genes(name, genes).text())
    assert space.decisions.choices(read.genes) == space.decisions.choices(genes)


def test_a_choice_that_nothing_reads_does_not_change_the_id(space):
    def id_of(**changes):
        deeper = SMALLEST | {"depth": "2", "input_1": "0", "op_1": "conv", "skips_1": []}
        return space.decisions.architecture_id(space.decisions.genes(deeper | changes))

    assert id_of(op_0="conv") == id_of(op_0="relu") != id_of(op_1="relu")


def test_multiply_adds_count_convolutions_and_products(space):
    stem, convolution, dense = 16 * 2, 16 * 9 * 2 * 2, 2 * CLASSES
    assert network_of(space, **SMALLEST).multiply_adds == stem + convolution + dense


def test_a_narrow_network_shares_a_slice_of_a_wide_ones_weights(space):
    trainer, (narrow, wide) = KerasTrainer(Recipe()), (network_of(space, **SMALLEST | {"width": w}) for w in "24")
    before = trainer.arrays(narrow, [])
    loss_of_a_step(trainer, wide, rate=0.1)
    assert not np.allclose(trainer.arrays(narrow, [])[0], before[0])
    for part, whole in zip(trainer.arrays(narrow, []), trainer.arrays(wide, []), strict=True):
        np.testing.assert_array_equal(part, whole[tuple(map(slice, part.shape))])


def test_dropout_works_in_training_and_follows_the_seed():
    space = space_of(lambda x, classes: head(layers.Dropout(value_choice("rate", [0.5]))(x), classes))
    trainer, network = KerasTrainer(Recipe()), network_of(space, rate="0.5")
    first, again, other = (loss_of_a_step(trainer, network, 0.0, seed) for seed in (1, 1, 2))
    assert first == again != other


def test_padding_stays_masked_after_a_skip():
    def build(x, classes):
        x = skip_choice("skips", {"x": x}, onto=layers.Dense(4)(x))
        return layers.Dense(classes)(layers.GlobalAveragePooling1D()(x))

    def logits(padding):
        text = np.pad(IMAGES[:1, :, :, 0], [(0, 0), (0, padding), (0, 0)])
        return network_of(space_of(build, text.shape[1:]), skips=["x"]).run(ops.array(text), []).logits

    np.testing.assert_allclose(logits(padding=5), logits(padding=1), rtol=1e-5)


def test_architectures_that_do_not_build_are_left_out_with_a_note():
    made_outside = layers.Conv2D(2, 1)  # It can take only the width that it meets first.
    space = space_of(lambda x, classes: head(made_outside(layers.Conv2D(value_choice("width", [2, 4]), 1)(x)), classes))
    assert {space.decisions.choices(genes)["width"] for genes in space.examples} == {"4"}
    assert "do not build are left out" in space.notes[0]


def twice(x, classes):
    return head(layers.Conv2D(value_choice("width", [2, 4]), value_choice("width", [1, 3]))(x), classes)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x, classes: {}["key"], r"test_own_space.py, line \d+: KeyError"),
        (lambda x, classes: head(either(x, lambda x: x.mistyped), classes), "AttributeError"),
        (lambda x, classes: either(x), r"returns the shape \(None, 4, 4, 2\).*Dense\(classes\)"),
        (lambda x, classes: keras.Model(x, head(either(x), classes)), "Return the tensor of logits"),
        (lambda x, classes: head(either(x), classes, activation="softmax"), "must return logits"),
        (head, "makes no choices"),
        (twice, "'width' is made twice.*different names"),
        (lambda x, classes: layer_choice("op", [layers.ReLU()])(x), "have no input"),
        (lambda x, classes: layer_choice("op", [layers.ReLU], x), r"such as ReLU\(\)"),
        (lambda x, classes: head(either(keras.Input(SHAPE)), classes), "an input of its own"),
        (lambda x, classes: head(either(x - ops.max(x)), classes), "Subtract on, a prediction depends on the other"),
        (lambda x, classes: head(layers.Dropout(0.1)(either(x), training=True), classes), "Dropout.*training=True"),
        (lambda x, classes: head(either(x) * np.random.random(), classes), "other layers each time"),
    ],
)
def test_mistakes_in_a_function_are_explained(build, message):
    with pytest.raises(UserError, match=message):
        space_of(build)


def test_a_layer_that_cannot_be_exported_is_refused_by_name():
    class Spectrum(layers.Layer):
        def call(self, x):
            return ops.fft((x, x))[0]

    space = space_of(lambda x, classes: head(either(x, Spectrum()), classes))
    with pytest.raises(UserError, match=r"layer Spectrum .* cannot be exported to ONNX"):
        OwnPricing(space).check_exports()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "There is no Python file"),
        ("def make(x, classes): ...", "has no function 'build'. It defines 'make'."),
        ("def build(x): ...", "Write `def build(x, classes)`."),
        ("\nimport not_installed", "model.py, line 2: ModuleNotFoundError"),
        ("def build(", "SyntaxError"),
    ],
)
def test_mistakes_in_a_file_are_explained(source, message, tmp_path):
    if source:
        (tmp_path / "model.py").write_text(source)
    with pytest.raises(UserError, match=re.escape(message)):
        load_function(f"{tmp_path}/model.py:build")

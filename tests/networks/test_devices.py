"""The device, and TensorFlow on a GPU where there is one."""

import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

from archscout import value_choice
from archscout.evaluators.stand_alone import Training
from archscout.models.runtime import open_session
from archscout.networks import backend
from archscout.networks.backend import devices
from archscout.spaces.own.function import Function
from archscout.spaces.own.space import OwnSpace
from archscout.spaces.own.trained import TrainedOwnNetwork
from archscout.tensorflow_process import on_tensorflow
from archscout.training import host_trainer
from archscout.training.device_trainer import DeviceTrainer
from archscout.training.recipe import GridPoint, Recipe
from made_up_images import drawn, small_bench
from own_functions import in_plain_keras


@pytest.fixture
def card(monkeypatch):
    """Has TensorFlow report a GPU with these details, or none."""

    def insert(**details):
        monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind] if details else [])
        monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: details)
        devices._gpu.cache_clear()

    yield insert
    devices._gpu.cache_clear()


@pytest.fixture
def gpu():
    if not backend.on_accelerator():
        pytest.skip("needs a GPU that TensorFlow can use")


@pytest.fixture
def made_up_gpu(monkeypatch):
    """Enough for Keras to trace its recurrent layers with cuDNN."""
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)


@pytest.mark.parametrize(
    ("details", "name", "halved"),
    [
        ({}, "CPU (TensorFlow)", False),
        ({"device_name": "Tesla T4", "compute_capability": (7, 5)}, "Tesla T4 (TensorFlow)", False),
        ({"device_name": "NVIDIA L4", "compute_capability": (8, 9)}, "NVIDIA L4 (TensorFlow)", True),
    ],
)
def test_the_card_decides_the_name_the_precision_and_the_trainer(card, details, name, halved):
    card(**details)
    assert (backend.describe_device(), backend.gains_from_bfloat16()) == (name, halved)
    assert isinstance(small_bench("nasbench", on_device=None).trainer, DeviceTrainer) == bool(details)


def test_a_full_device_is_a_memory_error():
    with pytest.raises(MemoryError, match="TensorFlow"), backend.memory_errors():
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")


@pytest.mark.parametrize("visible", ["made_up_gpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.filterwarnings("ignore:.*destroy the mask")  # from the plain Keras model
def test_a_bidirectional_gru_exports_with_a_gpu_visible(visible, request):
    """keras-team/keras#21533"""
    request.getfixturevalue(visible)

    def build(x, classes):
        both_ways = layers.Bidirectional(layers.GRU(value_choice("width", [2, 3])), name="gru")
        return layers.Dense(classes, name="head")(both_ways(x))

    space = OwnSpace(Function(Path(__file__), "build", build), (5, 4), 3)
    genes = space.decisions.genes({"width": "3"})
    trained = TrainedOwnNetwork.of(space, genes, space.network(genes).weights, None)
    inputs = {"x": ((None, 5, 4), "float32")}
    model = on_tensorflow(backend.convert_to_onnx, lambda x: {"logits": trained.logits(x)}, inputs)
    session = open_session(model.SerializeToString())
    in_keras = in_plain_keras(space, genes, trained.weights.values())
    for size in 1, 7:
        x = np.random.default_rng(size).standard_normal((size, 5, 4), np.float32)
        np.testing.assert_allclose(session.run(None, {"x": x})[0], on_tensorflow(in_keras, x), atol=1e-5)


@pytest.mark.gpu
def test_tensorflow_trains_on_the_gpu_and_converts_on_the_cpu(gpu):
    ones = backend.to_device(np.ones(3, np.float32))
    assert "GPU" in ops.relu(ones).device
    assert "CPU" in on_tensorflow(ops.relu, ones).device
    bench = small_bench("nasbench", on_device=None)
    training = Training(bench, drawn(bench, 1)[0], GridPoint(0.05, 8, 1.0, 0.0), bench.prepared.train, 13, seed=0)
    list(training.advance())
    assert (training.validation_logits().argmax(-1) == bench.prepared.validation.labels).mean() > 0.9
    assert tf.config.experimental.get_memory_info("GPU:0")["peak"] > bench.prepared.train.pixels.nbytes


@pytest.mark.parametrize(
    ("lanes", "variable", "in_code", "wanted"),
    [(4, None, 0, [1]), (3, None, 0, []), (4, "2", 0, []), (4, None, 2, [2])],
)
def test_operations_keep_to_one_core_where_the_lanes_fill_them(monkeypatch, lanes, variable, in_code, wanted):
    monkeypatch.setattr(host_trainer, "usable_cores", lambda: 4)
    monkeypatch.setattr(os, "environ", {"TF_NUM_INTRAOP_THREADS": variable} if variable else {})
    monkeypatch.setattr(tf.config.threading, "get_intra_op_parallelism_threads", lambda: in_code)
    monkeypatch.setattr(tf.config.threading, "set_intra_op_parallelism_threads", (asked := []).append)
    host_trainer.HostTrainer(Recipe(lanes=lanes))
    assert asked == wanted

"""The device, and TensorFlow on a GPU where there is one."""

import numpy as np
import pytest
import tensorflow as tf
from keras import ops

from archscout.evaluators.stand_alone import Training
from archscout.networks import backend
from archscout.networks.backend import devices
from archscout.training.device_trainer import DeviceTrainer
from archscout.training.recipe import GridPoint
from made_up_images import drawn, small_bench


@pytest.fixture
def card(monkeypatch):
    """Has TensorFlow report a GPU with these details, or none."""

    def insert(**details):
        monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind] if details else [])
        monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: details)
        devices._gpu.cache_clear()

    yield insert
    devices._gpu.cache_clear()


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


@pytest.mark.gpu
def test_tensorflow_trains_on_the_gpu():
    if not backend.on_accelerator():
        pytest.skip("needs a GPU that TensorFlow can use")
    assert "GPU" in ops.relu(backend.to_device(np.ones(3, np.float32))).device
    bench = small_bench("nasbench", on_device=None)
    training = Training(bench, drawn(bench, 1)[0], GridPoint(0.05, 8, 1.0, 0.0), bench.prepared.train, 13, seed=0)
    list(training.advance())
    assert (training.validation_logits().argmax(-1) == bench.prepared.validation.labels).mean() > 0.9
    assert tf.config.experimental.get_memory_info("GPU:0")["peak"] > bench.prepared.train.pixels.nbytes

"""The device that networks run on: the first GPU that CUDA_VISIBLE_DEVICES leaves, or else the CPU."""

from functools import cache
from typing import NamedTuple

import keras

_FIRST_WITH_BFLOAT16 = 8  # the compute capability of Ampere


class _Gpu(NamedTuple):
    name: str
    capability: float


def on_accelerator() -> bool:
    return _gpu() is not None


def gains_from_bfloat16() -> bool:
    """Whether there is a GPU that multiplies in it."""
    return (gpu := _gpu()) is not None and gpu.capability >= _FIRST_WITH_BFLOAT16


def describe_device() -> str:
    """As in "NVIDIA H100 80GB HBM3 (JAX)" or "CPU (TensorFlow)"."""
    backend = "JAX" if keras.backend.backend() == "jax" else "TensorFlow"
    return f"{gpu.name if (gpu := _gpu()) else 'CPU'} ({backend})"


@cache
def _gpu() -> _Gpu | None:
    if keras.backend.backend() == "jax":
        import jax

        device = jax.devices()[0]
        if device.platform == "cpu":
            return None
        capability = str(getattr(device, "compute_capability", ""))  # "9.0" from NVIDIA, but "gfx942" from AMD
        return _Gpu(device.device_kind, float(capability) if capability[:1].isdigit() else 0)
    import tensorflow as tf

    if not (visible := tf.config.get_visible_devices("GPU")):
        return None
    details = tf.config.experimental.get_device_details(visible[0])
    return _Gpu(details.get("device_name", "GPU"), details.get("compute_capability", (0,))[0])

"""The device that networks run on: the first GPU that CUDA_VISIBLE_DEVICES leaves, or else the CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import keras
import numpy as np
from numpy.typing import ArrayLike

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


def keep_operations_on_one_core() -> None:
    """For the whole process, unless TensorFlow has run something already or the user has set its threads."""
    if keras.backend.backend() == "tensorflow" and "TF_NUM_INTRAOP_THREADS" not in os.environ:
        import tensorflow as tf

        with suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(
                tf.config.threading.get_intra_op_parallelism_threads() or 1
            )


def to_device(array: ArrayLike) -> Any:
    """A copy that lies there, so that no call has to send it again."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.device_put(np.array(array))
    import tensorflow as tf

    return tf.identity(np.array(array))


@contextmanager
def memory_errors() -> Iterator[None]:
    """Each backend has an error of its own for a full device. This makes it Python's."""
    if keras.backend.backend() == "jax":
        import jax

        kind, sign = jax.errors.JaxRuntimeError, "RESOURCE_EXHAUSTED"
    else:
        import tensorflow as tf

        kind, sign = tf.errors.ResourceExhaustedError, ""
    try:
        yield
    except kind as error:
        if sign in str(error):
            raise MemoryError(f"{describe_device()} has too little memory.") from error
        raise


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

"""The device that networks run on."""

import keras


def gains_from_bfloat16() -> bool:
    """Whether there is a GPU that multiplies in it."""
    if keras.backend.backend() == "jax":
        import jax

        return any(float(getattr(device, "compute_capability", 0)) >= 8 for device in jax.devices())
    import tensorflow as tf

    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    return any(each.get("compute_capability", (0,))[0] >= 8 for each in details)

"""Compiled functions, their gradients, and arrays that change in place."""

import ctypes
import logging
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras

# XLA's CPU compiler unrolls the short loop over channels and then fails to vectorise what is left. A training step
# is a fifth faster without that. XLA reads its flags at the first compilation, and ignores options it does not know.
if "xla_backend_extra_options" not in os.environ.get("XLA_FLAGS", ""):
    os.environ["XLA_FLAGS"] = (
        f"{os.environ.get('XLA_FLAGS', '')} --xla_backend_extra_options=xla_cpu_disable_loop_unrolling".strip()
    )

# TensorFlow takes the steps of several networks, each compiled once, for one function that is traced again and again.
logging.getLogger("tensorflow").addFilter(lambda record: "retracing" not in record.getMessage())


_TRACING = threading.Lock()


def compile_function(function: Callable[..., Any], fused: bool = True) -> Callable[..., Any]:
    """Compile a pure function of arrays, once for each set of shapes. TensorFlow uses XLA only if it is `fused`."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(function)
    import tensorflow as tf

    return tf.function(function, jit_compile=fused, autograph=False)


def compile_kernel(
    function: Callable[..., list[Any]], shapes: Sequence[tuple[int | None, ...]], dtypes: Sequence[Any], fused: bool
) -> Callable[..., Sequence[Any]]:
    """Compile a function of arrays that is to be called very often. TensorFlow uses XLA only if it is `fused`."""
    if keras.backend.backend() == "jax":
        return compile_function(function)
    import tensorflow as tf

    specs = [tf.TensorSpec(shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    with _TRACING:
        traced = tf.function(lambda *arrays: function(*arrays), jit_compile=fused, autograph=False)
        concrete = traced.get_concrete_function(*specs)

    def call(*arrays: Any) -> Sequence[Any]:
        try:
            # The public call checks its arguments against the signature, which takes longer than a small kernel does.
            return concrete._inference_function.call_flat(*arrays)
        except tf.errors.ResourceExhaustedError as error:
            raise MemoryError from error

    return call


def is_being_traced(array: Any) -> bool:
    if keras.backend.backend() == "jax":
        import jax

        return isinstance(array, jax.core.Tracer)
    import tensorflow as tf

    return bool(tf.is_symbolic_tensor(array))


def vector_jacobian_product(function: Callable[..., Any], inputs: list[Any], upstream: Any) -> list[Any]:
    """Each input's gradient, given that of the output. Unlike `keras.ops.grad`, it need not compute the output."""
    if keras.backend.backend() == "jax":
        import jax

        return list(jax.vjp(function, *inputs)[1](upstream))
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(inputs)
        output = function(*inputs)
    return list(tape.gradient(output, inputs, upstream))


def to_tensor(array: Any) -> Any:
    """A copy of a NumPy array. Keras's own conversion takes several times as long."""
    if keras.backend.backend() == "jax":
        return keras.ops.array(array)
    import tensorflow as tf

    return tf.constant(array.copy())  # TensorFlow would otherwise share the memory of an aligned array.


def release_compiler_memory() -> None:
    """Compiling leaves 0.3 GB of freed memory in the process. glibc hands it back to the system only when asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Store:
    """A nest of arrays that `update(arrays, *args) -> arrays` changes without copying them."""

    def __init__(self, arrays: Any, update: Callable[..., Any]) -> None:
        self._on_jax = keras.backend.backend() == "jax"
        if self._on_jax:
            import jax

            self._arrays = keras.tree.map_structure(jax.numpy.array, arrays)
            self._update = jax.jit(update, donate_argnums=0)
        else:
            import tensorflow as tf

            self._arrays = keras.tree.map_structure(partial(tf.Variable, trainable=False), arrays)
            self._update = compile_function(lambda *args: self.assign(update(self._tensors(), *args)))

    def update(self, *args: Any) -> None:
        if self._on_jax:
            self._arrays = self._update(self._arrays, *args)
        else:
            self._update(*args)

    def reader(self, read: Callable[..., Any]) -> Callable[..., Any]:
        """Compile `read(arrays, *args)` into a function of `args`."""
        if self._on_jax:
            compiled = compile_function(read)
            return lambda *args: compiled(self._arrays, *args)
        return compile_function(lambda *args: read(self._tensors(), *args))

    def assign(self, arrays: Any) -> None:
        if self._on_jax:
            self._arrays = keras.tree.map_structure(keras.ops.array, arrays)
        else:
            keras.tree.map_structure(lambda variable, value: variable.assign(value), self._arrays, arrays)

    def to_numpy(self) -> Any:
        return keras.tree.map_structure(keras.ops.convert_to_numpy, self._arrays)

    def _tensors(self) -> Any:
        return keras.tree.map_structure(lambda variable: variable.value(), self._arrays)

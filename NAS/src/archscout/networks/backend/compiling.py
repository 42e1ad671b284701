"""Compiled functions, and their gradients."""

import ctypes
import logging
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras

# XLA reads its flags at the first compilation. One that the user has set stays.
_XLA_FLAGS = {
    # The CPU compiler unrolls the short loop over channels, and then fails to vectorise what is left.
    "xla_backend_extra_options": "xla_cpu_disable_loop_unrolling",
    # Folding would undo the transposition that `product_gradients` makes.
    # The lanes fill the cores already, so splitting a loop between them only costs the handing over.
    "xla_disable_hlo_passes": "transpose-folding,cpu-parallel-task-assigner",
}
for _name, _value in _XLA_FLAGS.items():
    if _name not in (_flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{_flags} --{_name}={_value}".strip()

# TensorFlow takes the steps of several networks, each compiled once, for one function that is traced again and again.
logging.getLogger("tensorflow").addFilter(lambda record: "retracing" not in record.getMessage())


_TRACING = threading.RLock()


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
    """Compile a function of tensors that is to be called very often. TensorFlow uses XLA only if it is `fused`."""
    if keras.backend.backend() == "jax":
        return compile_function(function)
    import tensorflow as tf

    specs = [tf.TensorSpec(shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    with _TRACING:
        traced = tf.function(lambda *arrays: function(*arrays), jit_compile=fused, autograph=False)
        concrete = traced.get_concrete_function(*specs)
    variables = concrete.captured_inputs

    def call(*arrays: Any) -> Sequence[Any]:
        try:
            # The public call checks its arguments against the signature, which takes longer than a small kernel does.
            return concrete._inference_function.call_flat(*arrays, *variables)
        except tf.errors.ResourceExhaustedError as error:
            raise MemoryError from error

    return call


def compile_step(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `compile_kernel`, for nests of arrays and None, NumPy's too. It compiles once for each form of them."""
    if keras.backend.backend() == "jax":
        return compile_function(function)
    import tensorflow as tf
    from tensorflow.python.eager.context import context
    from tensorflow.python.framework.constant_op import convert_to_eager_tensor

    @dataclass
    class Compiled:
        kernel: Any = None
        results: Any = None  # only its nesting counts

    known: dict[tuple[Any, ...], Compiled] = {}

    def compile_for(arguments: tuple[Any, ...], tensors: list[Any]) -> Compiled:
        def flat(*symbols: Any) -> list[Any]:
            given = iter(symbols)
            compiled.results = function(*tf.nest.map_structure(lambda a: a if a is None else next(given), arguments))
            return [] if compiled.results is None else tf.nest.flatten(compiled.results)

        compiled = Compiled()
        compiled.kernel = compile_kernel(flat, [each.shape for each in tensors], [each.dtype for each in tensors], True)
        return compiled

    def call(*arguments: Any) -> Any:
        # `tf.constant` would run an operation for each array.
        arrays = tf.nest.flatten(arguments)
        leaves = [array if array is None else convert_to_eager_tensor(array, context()) for array in arrays]
        tensors = [leaf for leaf in leaves if leaf is not None]
        form = tuple(leaf if leaf is None else (leaf._shape_tuple(), leaf._datatype_enum()) for leaf in leaves)
        if form not in known:
            with _TRACING:  # Another lane may be at it.
                known[form] = known.get(form) or compile_for(arguments, tensors)
        results = known[form].kernel(*tensors)
        return tf.nest.pack_sequence_as(known[form].results, results) if results else None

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

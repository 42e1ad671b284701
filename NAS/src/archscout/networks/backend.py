"""What Keras lacks, for TensorFlow and for JAX: compiling, updating arrays in place, and a scan that exports."""

import ctypes
import logging
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np

# XLA's CPU compiler unrolls the short loop over channels and then fails to vectorise what is left. A training step
# is a fifth faster without that. XLA reads its flags at the first compilation, and ignores options it does not know.
if "xla_backend_extra_options" not in os.environ.get("XLA_FLAGS", ""):
    os.environ["XLA_FLAGS"] = (
        f"{os.environ.get('XLA_FLAGS', '')} --xla_backend_extra_options=xla_cpu_disable_loop_unrolling".strip()
    )

# TensorFlow takes the steps of several networks, each compiled once, for one function that is traced again and again.
logging.getLogger("tensorflow").addFilter(lambda record: "retracing" not in record.getMessage())
# The converter logs what it cannot convert, at length. Loading its result then fails, and says so in one line.
logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
# LiteRT's converter asks for an object with variables to track, and an export has none.
logging.getLogger("absl").addFilter(lambda record: "trackable_obj" not in record.getMessage())

_TRACING = threading.Lock()
_FOR_LITERT = ContextVar("for_litert", default=False)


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


def gains_from_bfloat16() -> bool:
    """Whether there is a GPU that multiplies in it."""
    if keras.backend.backend() == "jax":
        import jax

        return any(float(getattr(device, "compute_capability", 0)) >= 8 for device in jax.devices())
    import tensorflow as tf

    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    return any(each.get("compute_capability", (0,))[0] >= 8 for each in details)


def release_compiler_memory() -> None:
    """Compiling leaves 0.3 GB of freed memory in the process. glibc hands it back to the system only when asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def scan(step: Callable[..., Any], start: Any, sequences: list[Any], reverse: bool = False) -> Any:
    """The stacked outputs of `step(carried, items) -> (carried, output)`, where an output is shaped like `start`.

    Keras's own scan on TensorFlow does not convert to ONNX, and fails when the length is left open.
    """
    if keras.backend.backend() == "jax":
        return keras.ops.scan(step, start, sequences, reverse=reverse)[1]
    import tensorflow as tf

    length = tf.shape(sequences[0])[0]

    def index(done: Any) -> Any:
        return length - 1 - done if reverse else done

    def items(done: Any) -> list[Any]:
        return [tf.gather(sequence, index(tf.minimum(done, length - 1))) for sequence in sequences]

    if _FOR_LITERT.get():  # It has no lists of tensors whose shape is open, so the outputs grow by concatenation.

        def growing(done: Any, carried: Any, outputs: Any) -> tuple[Any, ...]:
            carried, output = step(carried, items(done))
            return done + 1, carried, tf.concat([output[None], outputs] if reverse else [outputs, output[None]], 0)

        shapes = tf.TensorShape([]), start.shape, tf.TensorShape([None, *start.shape])
        outputs = tf.while_loop(lambda done, *_: done < length, growing, (0, start, start[None]), shapes)[-1]
        return outputs[:-1] if reverse else outputs[1:]

    # Items are fetched a step ahead. Fused into the step's arithmetic, the look-up stops XLA vectorising that.
    def body(done: Any, carried: Any, now: list[Any], outputs: Any) -> tuple[Any, ...]:
        carried, output = step(carried, now)
        return done + 1, carried, items(done + 1), outputs.write(index(done), output)

    empty = tf.TensorArray(start.dtype, length, element_shape=start.shape)
    return tf.while_loop(lambda done, *_: done < length, body, (0, start, items(0), empty))[-1].stack()


@dataclass
class Work:
    multiply_adds: int = 0  # in matrix products and convolutions
    operations: int = 0


@contextmanager
def counting_work() -> Iterator[Work]:
    """Of what TensorFlow runs eagerly meanwhile, whichever layer asks for it and however often it loops."""
    from tensorflow.python.framework import op_callbacks
    from tensorflow.python.util.compat import as_str

    work = Work()

    def count(kind: str | bytes, inputs: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> None:
        work.operations += 1
        if rule := _MULTIPLY_ADDS.get(as_str(kind)):  # Some operations give their name as bytes.
            named = dict(zip(attributes[::2], attributes[1::2], strict=True))
            work.multiply_adds += rule(named, *(tuple(each.shape) for each in (*outputs, *inputs)))

    op_callbacks.add_op_callback(count)
    try:
        yield work
    finally:
        op_callbacks.remove_op_callback(count)


def _product(attributes: dict[str, Any], result: tuple[int, ...], left: tuple[int, ...], *_: Any) -> int:
    return math.prod(result) * left[-2 if attributes.get("transpose_a") or attributes.get("adj_x") else -1]


def _einsum(attributes: dict[str, Any], result: tuple[int, ...], left: tuple[int, ...], *others: Any) -> int:
    terms, _, kept = attributes["equation"].partition("->")
    head, _, tail = terms.partition(",")[0].partition("...")
    sizes = dict(zip(head, left, strict=False)) | dict(zip(tail[::-1], left[::-1], strict=False))
    return len(others) * math.prod(result) * math.prod(size for axis, size in sizes.items() if axis not in kept)


# From an operation's attributes, and the shapes of its result and its inputs.
_MULTIPLY_ADDS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("MatMul", "BatchMatMulV2", "BatchMatMulV3"), _product),
    **dict.fromkeys(("Conv2D", "Conv3D"), lambda _, result, __, kernel: math.prod(result + kernel[:-1])),
    "DepthwiseConv2dNative": lambda _, result, __, kernel: math.prod(result + kernel[:2]),
    "Conv2DBackpropInput": lambda _, __, ___, kernel, source: math.prod(source + kernel[:-1]),
    "Einsum": _einsum,
}


def convert_to_onnx(function: Callable[..., dict[str, Any]], inputs: dict[str, tuple[Any, str]]) -> Any:
    """The ONNX model of a function without variables. `inputs` holds the shape and dtype of each of its arguments.

    tf2onnx spends Python time on every node. So TensorFlow first removes the idle and repeated ones, two in three, and
    tf2onnx's own optimiser, which takes longer than all the rest, is left out.
    """
    import tensorflow as tf
    from tensorflow.python.grappler.tf_optimizer import OptimizeGraph
    from tf2onnx.tfonnx import process_tf_graph

    specs = {name: tf.TensorSpec(shape, dtype, name) for name, (shape, dtype) in inputs.items()}
    traced = tf.function(lambda specs: function(**specs), autograph=False).get_concrete_function(specs)
    sources = {f"{name}:0": name for name in inputs}
    results = dict(zip((tensor.name for tensor in traced.outputs), sorted(traced.structured_outputs), strict=True))

    whole, config = tf.compat.v1.MetaGraphDef(graph_def=traced.graph.as_graph_def()), tf.compat.v1.ConfigProto()
    whole.collection_def["train_op"].node_list.value.extend(sources | results)  # what must be kept
    # tf2onnx fails on two of Keras's recurrent loops that have been made to share a list.
    recurrent = any(node.op == "TensorListFromTensor" for node in whole.graph_def.node)
    merging = [] if recurrent else ["common_subgraph_elimination"]
    config.graph_options.rewrite_options.optimizers[:] = ["constfold", *merging, "dependency"]
    reduced = OptimizeGraph(config, whole)
    reduced.library.CopyFrom(whole.graph_def.library)  # A loop's body must stay as it was registered when traced.
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(reduced, name="")
    names = {"input_names": [*sources], "output_names": [*results], "tensors_to_rename": sources | results}
    model = process_tf_graph(graph, opset=17, custom_op_handlers={"Erfc": (_erfc, ["Erf"])}, **names).make_model("")
    for node in model.graph.node:
        if node.op_type == "Identity":  # A list that a loop reads becomes one, and keeps the list's shape as an input.
            del node.input[1:]
    return model


def _erfc(graph: Any, node: Any, name: str, _: Any) -> None:
    """GELU needs it, and ONNX has only Erf."""
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    graph.insert_node_on_output(graph.make_node("Sub", [one.output[0], node.output[0]]), node.output[0])


def convert_to_litert(function: Callable[[Any], Any], shape: tuple[int | None, ...], dtype: str) -> bytes:
    """The LiteRT model of a function of one array, without variables. An operation that is not built in is an error."""
    import tensorflow as tf

    marked = _FOR_LITERT.set(True)
    try:
        traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape, dtype))
    finally:
        _FOR_LITERT.reset(marked)
    return bytes(tf.lite.TFLiteConverter.from_concrete_functions([traced]).convert())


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

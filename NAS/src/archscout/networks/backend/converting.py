"""From a function of arrays to an ONNX or a LiteRT model. Both converters read TensorFlow's graphs."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from archscout.networks.backend.scanning import FOR_LITERT

# The converter logs what it cannot convert, at length. Loading its result then fails, and says so in one line.
logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
# LiteRT's converter asks for an object with variables to track, and an export has none.
logging.getLogger("absl").addFilter(lambda record: "trackable_obj" not in record.getMessage())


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

    marked = FOR_LITERT.set(True)
    try:
        traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape, dtype))
    finally:
        FOR_LITERT.reset(marked)
    return bytes(tf.lite.TFLiteConverter.from_concrete_functions([traced]).convert())

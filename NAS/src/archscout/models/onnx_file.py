"""From the Keras graph to a small ONNX file."""

import json
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from archscout.models.folder import LABELS_KEY, Weights
from archscout.models.graph import Input, JointGraph
from archscout.models.parts import Parts
from archscout.models.quantise import with_int8_weights, with_subgraphs
from archscout.models.runtime import write_simplified
from archscout.networks.backend import convert_to_onnx


def convert(graph: JointGraph[Any]) -> onnx.ModelProto:
    """The graph in ONNX, with the tables still as inputs, where no optimiser can turn them into float32."""
    parts, source = graph.parts, graph.input
    tables = {name: ((None, table.shape[1]), table.dtype.name) for name, table in parts.tables.items()}
    converted = convert_to_onnx(graph, {source.name: (source.open_shape, source.dtype), **tables})
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "simplified.onnx")
        write_simplified(converted.SerializeToString(), path)
        simplified = onnx.load(path)
    _declare_shapes(simplified.graph, graph.input, members=len(parts.mixture.shares), classes=len(parts.label_names))
    _shorten_names(simplified.graph)
    model = onnx.helper.make_model(
        simplified.graph,
        producer_name="archscout",
        ir_version=converted.ir_version,
        opset_imports=[opset for opset in converted.opset_import if not opset.domain],
    )
    onnx.helper.set_model_props(model, {LABELS_KEY: json.dumps(parts.label_names)})
    return model


def write_onnx(converted: onnx.ModelProto, parts: Parts, path: Path, weights: Weights = "float") -> None:
    """Write what `convert` gave, with the tables of `parts` in place of those inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(converted)
    tables = parts.tables
    for table_input in [value for value in model.graph.input if value.name in tables]:
        model.graph.input.remove(table_input)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(table, name) for name, table in tables.items())
    path.write_bytes((with_int8_weights(model) if weights == "int8" else model).SerializeToString())


def _declare_shapes(graph: onnx.GraphProto, source: Input, members: int, classes: int) -> None:
    describe = onnx.helper.make_tensor_value_info
    (declared,) = (value for value in graph.input if value.name == source.name)
    declared.CopyFrom(describe(source.name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(source.dtype)), source.shape))
    del graph.output[:]
    graph.output.append(describe("probabilities", onnx.TensorProto.FLOAT, ["batch", classes]))
    graph.output.append(describe("member_logits", onnx.TensorProto.FLOAT, ["batch", members, classes]))


def _shorten_names(main: onnx.GraphProto) -> None:
    """The converter's names and shape notes outweigh the weights of a narrow network."""
    # The empty name stands for an optional input that is left out.
    kept = ["", *(value.name for value in (*main.input, *main.output))]
    short: dict[str, str] = defaultdict(lambda: f"{len(short):x}", {name: name for name in kept})
    for graph in with_subgraphs(main):
        graph.name, graph.doc_string = "classifier" if graph is main else "body", ""
        del graph.value_info[:]
        for values in graph.input, graph.output, graph.initializer:
            for value in values:
                value.name = short[value.name]
        for node in graph.node:
            node.ClearField("name")
            node.input[:] = [short[name] for name in node.input]
            node.output[:] = [short[name] for name in node.output]

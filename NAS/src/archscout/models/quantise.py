"""Stores an ONNX model's weights as int8 with scales. The arithmetic stays in float32."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

_LARGEST = 127
_NODE_BYTES = 100  # about what the nodes and names that restore one array take
# In a narrower table, a scale for each row would take back much of what is saved.
_FEWEST_COLUMNS_FOR_ROW_SCALES = 16


def with_int8_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy with int8 kernels and tables. Vectors, and arrays too small to gain, stay as they are."""
    quantised = onnx.ModelProto()
    quantised.CopyFrom(model)
    # Rewriting a graph's nodes copies the graphs inside them, so those come first.
    for graph in reversed(list(with_subgraphs(quantised.graph))):
        _quantise(graph)
    return quantised


def int8_table_bytes(rows: int, columns: int) -> int:
    return rows * (columns + 2 * (columns >= _FEWEST_COLUMNS_FOR_ROW_SCALES)) + 4 * columns


def with_subgraphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from with_subgraphs(attribute.g)


def _quantise(graph: onnx.GraphProto) -> None:
    readers = defaultdict(list)
    for node in (node for each in with_subgraphs(graph) for node in each.node):
        for name in node.input:
            readers[name].append(node)
    own_values = {name for node in graph.node for name in node.output}
    outputs = {value.name for each in with_subgraphs(graph) for value in each.output}

    restoring, look_ups = [], {}
    for tensor in list(filter(_is_weight, graph.initializer)):
        users, data_type = readers[tensor.name], tensor.data_type
        if len(tensor.dims) == 2 and all(_takes_rows(node) and node.output[0] in own_values for node in users):
            has_row_scales = _store_table(graph, tensor)
            for node in users:
                (found,) = node.output
                # A way back through float16 would only cost time.
                only_cast = found not in outputs and all(each.op_type == "Cast" for each in readers[found])
                look_ups[found] = _look_up(node, has_row_scales, TensorProto.FLOAT if only_cast else data_type)
        else:
            restoring += _store_kernel(graph, tensor, _channel_axis(users, len(tensor.dims)))
    nodes = restoring + [new for node in graph.node for new in look_ups.get(node.output[0], [node])]
    del graph.node[:]
    graph.node.extend(nodes)
    notes = [note for note in graph.value_info if note.name not in look_ups]
    del graph.value_info[:]
    graph.value_info.extend(notes)


def _is_weight(tensor: TensorProto) -> bool:
    is_float = tensor.data_type in (TensorProto.FLOAT, TensorProto.FLOAT16)
    is_matrix = sum(size > 1 for size in tensor.dims) >= 2
    return is_float and is_matrix and bool(np.isfinite(numpy_helper.to_array(tensor)).all())


def _takes_rows(node: onnx.NodeProto) -> bool:
    return node.op_type == "Gather" and _setting(node, "axis") == 0


def _channel_axis(users: Sequence[onnx.NodeProto], rank: int) -> int:
    """The axis of a kernel's output channels, whose sizes differ most once a normalisation is folded in."""
    for node in users:
        if node.op_type == "Conv" or (node.op_type == "Gemm" and _setting(node, "transB")):
            return 0
        if node.op_type in ("GRU", "LSTM", "RNN"):
            return 1
    return rank - 1


def _setting(node: onnx.NodeProto, name: str) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), 0)


def _store_kernel(graph: onnx.GraphProto, tensor: TensorProto, axis: int) -> list[onnx.NodeProto]:
    """Gives the nodes that restore it. A runtime folds these on loading, which it does not do for DequantizeLinear."""
    name, data_type, values = tensor.name, tensor.data_type, numpy_helper.to_array(tensor)
    scales = largest_along(values, axis) / _LARGEST
    if math.prod(tensor.dims) + scales.nbytes + _NODE_BYTES >= values.nbytes:
        return []
    tensor.CopyFrom(numpy_helper.from_array(np.rint(values / scales).astype(np.int8), f"{name}/i"))
    graph.initializer.append(numpy_helper.from_array(scales, f"{name}/s"))
    return _scaled(f"{name}/i", f"{name}/s", name, data_type)


def _store_table(graph: onnx.GraphProto, tensor: TensorProto) -> bool:
    """Each column gets a scale, and in a wide table each row too. Says whether the rows did."""
    name, values = tensor.name, numpy_helper.to_array(tensor)
    column_scales = largest_along(values, 1) / _LARGEST
    graph.initializer.append(numpy_helper.from_array(column_scales[0], f"{name}/s"))
    steps = values / column_scales
    if has_row_scales := values.shape[1] >= _FEWEST_COLUMNS_FOR_ROW_SCALES:
        row_scales = (largest_along(steps, 0) / _LARGEST).astype(np.float16).clip(np.finfo(np.float16).tiny)
        graph.initializer.append(numpy_helper.from_array(row_scales, f"{name}/r"))
        steps /= row_scales
    # A column without negative numbers may be a divisor, as the n-grams' lengths are, so it gains no zeros.
    steps[(values.min(0) >= 0) & (steps > 0) & (steps < 1)] = 1
    tensor.CopyFrom(numpy_helper.from_array(np.rint(steps).astype(np.int8), f"{name}/i"))
    return has_row_scales


def _look_up(gather: onnx.NodeProto, has_row_scales: bool, data_type: int) -> list[onnx.NodeProto]:
    """Only the rows that are found are scaled, so the table stays int8 in memory too."""
    (table, ids), (found,) = gather.input, gather.output
    nodes, scales = [helper.make_node("Gather", [f"{table}/i", ids], [f"{found}/i"])], f"{table}/s"
    if has_row_scales:
        nodes.append(helper.make_node("Gather", [f"{table}/r", ids], [f"{found}/r"]))
        nodes += _scaled(f"{found}/r", scales, f"{found}/s", TensorProto.FLOAT)
        scales = f"{found}/s"
    return nodes + _scaled(f"{found}/i", scales, found, data_type)


def _scaled(source: str, scales: str, result: str, data_type: int) -> list[onnx.NodeProto]:
    product = result if data_type == TensorProto.FLOAT else f"{result}/p"
    nodes = [
        helper.make_node("Cast", [source], [f"{result}/f"], to=TensorProto.FLOAT),
        helper.make_node("Mul", [f"{result}/f", scales], [product]),
    ]
    return nodes if product == result else [*nodes, helper.make_node("Cast", [product], [result], to=data_type)]


def largest_along(values: NDArray[np.floating], axis: int) -> NDArray[np.float32]:
    """The largest magnitude at each place on the axis. It is never so small that a scale would be zero."""
    others = tuple(other for other in range(values.ndim) if other != axis)
    return np.abs(values).max(others, keepdims=True).astype(np.float32).clip(1e-30)

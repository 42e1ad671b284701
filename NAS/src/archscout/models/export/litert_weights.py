"""Smaller weights in a LiteRT model. The interpreter turns them back into float32, and computes in that.

The converter's own int8 gives a whole table one scale and rounds the activations too, and its float16 rounds kernels.
"""

from copy import copy

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from archscout.models.quantise import largest_along

Operator, Type = schema.BuiltinOperator, schema.TensorType

# For each operation with weights: which input they are, and the axis whose every slice gets a scale of its own.
_WEIGHTS = {
    Operator.GATHER: (0, -1),
    Operator.CONV_2D: (1, 0),
    Operator.DEPTHWISE_CONV_2D: (1, -1),
    Operator.FULLY_CONNECTED: (1, 0),
    Operator.BATCH_MATMUL: (1, -1),
}
_LEVELS = 127
# What a scale with its zero point adds to the file, and what a tensor with its operation does.
_BYTES_PER_SCALE, _BYTES_PER_TENSOR = 12, 150
_DEQUANTIZE_VERSION = 5  # the first with a scale for each channel


def shrink_weights(model: schema.ModelT, int8: bool) -> None:
    """Tables go back to the float16 that they were trained to. With `int8`, tables and kernels go to that."""
    code, dequantize = Operator.DEQUANTIZE, len(model.operatorCodes)
    model.operatorCodes.append(
        schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code, version=_DEQUANTIZE_VERSION)
    )
    for graph in model.subgraphs:
        restoring = []
        for operation in graph.operators:
            if not (weights := _WEIGHTS.get(model.operatorCodes[operation.opcodeIndex].builtinCode)):
                continue
            index = operation.inputs[weights[0]]
            if stored := _split_off(model, graph.tensors[index], weights[1], int8):
                restoring.append(schema.OperatorT(opcodeIndex=dequantize, inputs=[len(graph.tensors)], outputs=[index]))
                graph.tensors.append(stored)
        graph.operators = restoring + graph.operators
    # Equal constants share a buffer, so one can go only when its last tensor has left it.
    used = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors}
    for index in set(range(len(model.buffers))) - used - {entry.buffer for entry in model.metadata or ()}:
        model.buffers[index].data = None


def _split_off(model: schema.ModelT, tensor: schema.TensorT, axis: int, int8: bool) -> schema.TensorT | None:
    """A smaller constant, if there is one, from which `tensor` is then to be computed."""
    data = model.buffers[tensor.buffer].data
    if data is None or tensor.type != Type.FLOAT32 or len(tensor.shape) < 2:
        return None
    values, axis = np.frombuffer(data, np.float32).reshape(tensor.shape), axis % len(tensor.shape)
    stored = copy(tensor)
    smaller: NDArray[np.float16 | np.int8] = values.astype(np.float16)
    if int8 and values.size + _BYTES_PER_SCALE * values.shape[axis] + _BYTES_PER_TENSOR < values.nbytes:
        smaller, scales = _rounded(values, axis)
        stored.type = Type.INT8
        stored.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=np.zeros(len(scales), np.int64), quantizedDimension=axis
        )
    elif smaller.nbytes > _BYTES_PER_TENSOR and np.array_equal(smaller, values):
        stored.type = Type.FLOAT16
    else:
        return None
    stored.buffer, tensor.buffer = len(model.buffers), 0
    model.buffers.append(schema.BufferT(data=smaller.view(np.uint8).ravel()))
    return stored


def _rounded(values: NDArray[np.float32], axis: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    others = tuple(other for other in range(values.ndim) if other != axis)
    scales = largest_along(values, axis) / _LEVELS
    levels = np.rint(values / scales)
    # The n-gram path divides by a sum over its last column, which must not round to nothing.
    levels[(values >= 0).all(others, keepdims=True) & (values > 0) & (levels == 0)] = 1
    return levels.astype(np.int8), scales.astype(np.float32).ravel()

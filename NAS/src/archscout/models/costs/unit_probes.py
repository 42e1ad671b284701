"""Each unit as the ONNX nodes that it is delivered as, to be timed.

They are written directly, because the units of one space come in a hundred sizes, and an export of each is too slow.
"""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from archscout.models.costs.timing import Probe
from archscout.models.costs.unit_sizes import SizedUnit
from archscout.networks import units
from archscout.networks.symbols import Shape

# A cheap unit is lost in the time of a call, so it runs several times.
_MOST_COPIES = 8
_OPSET, _IR_VERSION = 17, 8


def unit_probe(sized: SizedUnit) -> Probe:
    copies = int(np.clip(1 / sized.load, 1, _MOST_COPIES))
    graph = _Graph()
    sources = list(map(graph.source, sized.inputs))
    baseline = graph.model()
    for _ in range(copies):
        _add_unit(graph, sized, sources)
    return Probe(graph.model(), graph.inputs, baseline, 1 / copies)


def call_probe() -> Probe:
    """What a call takes however little the model does."""
    graph = _Graph()
    graph.source((1,))
    return Probe(graph.model(), graph.inputs)


class _Graph:
    """The runtime runs a node whether or not anything reads it, so no output has to be fetched and paid for."""

    def __init__(self) -> None:
        self.inputs: dict[str, Any] = {}
        self._nodes = [helper.make_node("Identity", ["nothing"], ["output"])]
        self._constants = {"nothing": onnx.numpy_helper.from_array(np.zeros(1, np.float32), "nothing")}

    def source(self, shape: Shape) -> str:
        name = f"input_{len(self.inputs)}"
        self.inputs[name] = np.ones((1, shape[-1], *shape[:-1]), np.float32)
        # After a pooling, a map lies in the runtime's own blocks of channels, as it does in the middle of a network.
        return self.node("MaxPool", name, kernel_shape=(1, 1)) if len(shape) == 3 else name

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"node_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def weight(self, *shape: int) -> str:
        return self._constant(f"weight_{shape}", np.full(shape, 0.5, np.float32))

    def integers(self, *values: int) -> str:
        return self._constant(f"integers_{values}", np.array(values, np.int64))

    def model(self) -> onnx.ModelProto:
        describe, kind = helper.make_tensor_value_info, onnx.TensorProto.FLOAT
        inputs = [describe(name, kind, ("batch", *array.shape[1:])) for name, array in self.inputs.items()]
        outputs, constants = [describe("output", kind, None)], list(self._constants.values())
        graph = helper.make_graph(self._nodes, "probe", inputs, outputs, constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)

    def _constant(self, name: str, array: Any) -> str:
        self._constants[name] = onnx.numpy_helper.from_array(array, name)
        return name


def _add_unit(graph: _Graph, sized: SizedUnit, sources: list[str]) -> None:
    """Channels come first in ONNX."""
    unit, x, (*sides, channels) = sized.unit, sources[0], sized.inputs[0]
    match unit:
        case units.Conv():
            kernel = graph.weight(unit.width, channels, *unit.size)
            pads = _pads(unit.padding, *(unit.dilation * (size - 1) + 1 for size in unit.size))
            graph.node("Conv", x, kernel, strides=unit.stride, dilations=[unit.dilation] * 2, pads=pads)
        case units.Depthwise(size, stride):
            kernel = graph.weight(channels, 1, size, size)
            graph.node("Conv", x, kernel, strides=[stride] * 2, group=channels, pads=_pads("same", size, size))
        case units.Pool(kind, size, stride, padding):
            name = "MaxPool" if kind == "max" else "AveragePool"
            graph.node(name, x, kernel_shape=[size] * 2, strides=[stride] * 2, pads=_pads(padding, size, size))
        case units.Norm():
            by_channel = graph.weight(channels, *[1] * len(sides))
            x = graph.node("Add", graph.node("Mul", x, by_channel), by_channel)
        case units.Dense():
            x = graph.node("Gemm", x, graph.weight(channels, unit.width), graph.weight(unit.width))
        case units.Relu():
            graph.node("Relu", x)
        case units.Add():
            graph.node("Add", *sources)
        case units.Concatenate():
            graph.node("Concat", *sources, axis=1)
        case units.GlobalAverage():
            graph.node("ReduceMean", x, axes=(2, 3), keepdims=0)
        case units.Flatten():
            graph.node("Flatten", graph.node("Transpose", x, perm=(0, 2, 3, 1)))
        case units.LeadingChannels(width):
            graph.node("Slice", x, graph.integers(0), graph.integers(width), graph.integers(1))
        case units.Shift():
            padded = graph.node("Pad", x, graph.integers(0, 0, 0, 0, 0, 0, 1, 1))
            ends = graph.integers(*(side + 1 for side in sides))
            graph.node("Slice", padded, graph.integers(1, 1), ends, graph.integers(2, 3))
        case _:
            raise NotImplementedError(f"{unit} has no probe. Give it a case here.")
    if isinstance(unit, units.Norm | units.Dense) and unit.relu:
        graph.node("Relu", x)


def _pads(padding: str, *sizes: int) -> list[int]:
    before, after = [(size - 1) // 2 for size in sizes], [size // 2 for size in sizes]
    return before + after if padding == "same" else [0] * 4

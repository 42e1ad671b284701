"""The parts of a text network, each exported as delivery would export it, to be timed."""

import math
from functools import cache, partial

import keras
import numpy as np
import onnx
from keras import ops

from archscout.data.readers import Columns
from archscout.data.text.packing import Windows
from archscout.data.text.words import WordRules
from archscout.models.costs.table import latency_table
from archscout.models.costs.timing import Probe
from archscout.models.joint import Mixture
from archscout.models.onnx_file import convert
from archscout.models.parts import TextParts
from archscout.models.text_graph import TextGraph
from archscout.networks.annotations import Tensor
from archscout.networks.backend import convert_to_onnx
from archscout.networks.blocks import Block, Context, Layout
from archscout.networks.symbols import Shape
from archscout.spaces.settings import OPERATIONS, TextSpaceSettings
from archscout.spaces.text import operations
from archscout.spaces.text_ops import Normalise
from archscout.spaces.trained import TrainedNetwork
from archscout.tensorflow_process import on_tensorflow

# Larger work is timed on a part of the windows and of the width, and scaled up.
_MOST_TOKENS, _MOST_WIDTH = 1024, 256
# Each window is given to the frame as a text of its own, so that one export serves every size.
_FRAME_WIDTH, _FRAME_WINDOW = 4, 1 << 20


def blocks(width: int) -> dict[str, Block]:
    """What a layer may hold: one of the operations, and a normalisation that joins its skips."""
    return operations(TextSpaceSettings(width=width)) | {"join": Normalise()}


def part_times(shape: Shape) -> dict[str, float]:
    """Milliseconds for each of the `blocks` and for the "frame", on (windows, tokens in each, width)."""
    probes = {name: partial(_block_probe, name, shape) for name in blocks(shape[-1])}
    probes["frame"] = partial(_frame_probe, *shape[:-1])
    table, entries = latency_table(), {f"text {name} on {shape}": probe for name, probe in probes.items()}
    if keras.backend.backend() != "tensorflow" and table.lacking(entries):
        return on_tensorflow(part_times, shape)
    return dict(zip(probes, table.milliseconds(entries).values(), strict=True))


def _block_probe(name: str, shape: Shape) -> Probe:
    rows, length, width = shape
    part = min(rows, max(1, _MOST_TOKENS // length)), length, min(width, _MOST_WIDTH)
    model = _exported(name, part[-1])
    inputs = {"x": _values(part), "segments": np.ones(part[:2], np.int32)}
    mask = np.ones((*part[:2], 1), np.float32)
    inputs = {value.name: inputs.get(value.name, mask) for value in model.graph.input}
    whole_work, part_work = (blocks(each[-1])[name].multiply_adds(each) or math.prod(each) for each in (shape, part))
    return Probe(model, inputs, _idle(model), whole_work / part_work)


def _frame_probe(rows: int, length: int) -> Probe:
    """What any delivered network does: the call, the windows, the look-up, the masks and the head."""
    model, parts = _narrowest_model()
    return Probe(model, {"ids": np.ones((rows, length), np.int32), **parts.tables})


@cache
def _narrowest_model() -> tuple[onnx.ModelProto, TextParts]:
    tokeniser, genes = WordRules().tokeniser([]), np.array([0, OPERATIONS.index("avg_pool")], np.int32)
    network = TrainedNetwork.untrained(TextSpaceSettings(layers=1, width=_FRAME_WIDTH), genes, 2, tokeniser.size)
    about_text = tokeniser, ("0", "1"), Windows(_FRAME_WINDOW, _FRAME_WINDOW), _FRAME_WINDOW, Columns()
    parts = TextParts((network,), None, Mixture((1.0,), 1.0), *about_text)
    return convert(TextGraph(parts)), parts


@cache
def _exported(name: str, width: int) -> onnx.ModelProto:
    """The masks are inputs, because a network makes them once for all its layers."""
    block = blocks(width)[name]
    distances = range(-block.reach, block.reach + 1)

    def apply(x: Tensor, segments: Tensor, **masks: Tensor) -> dict[str, Tensor]:
        layout = Layout(segments)
        layout.same_text = {by: masks[_mask_name(by)] for by in distances}
        layout.mask = layout.same_text[0]
        specs = block.weight_specs(x.shape)
        weights = {name: ops.convert_to_tensor(_values(spec.shape)) for name, spec in specs.items()}
        return {"y": block.apply(weights, x, _TrainedContext(layout))}

    inputs = {"x": ((None, None, width), "float32"), "segments": ((None, None), "int32")}
    masks = {_mask_name(by): ((None, None, 1), "float32") for by in distances}
    return convert_to_onnx(apply, inputs | masks)


class _TrainedContext(Context):
    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        constant = ops.full(x.shape[-1:], 0.5)
        return constant, constant


def _idle(model: onnx.ModelProto) -> onnx.ModelProto:
    """It takes the same inputs, and only hands `x` back."""
    nodes = [onnx.helper.make_node("Identity", ["x"], ["y"])]
    graph = onnx.helper.make_graph(nodes, "idle", model.graph.input, model.graph.output)
    return onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def _mask_name(distance: int) -> str:
    return f"mask_{distance}".replace("-", "back_")


def _values(shape: Shape) -> Tensor:
    """With zeros or ones, an export would leave work out."""
    return np.random.default_rng(0).uniform(-0.1, 0.1, shape).astype(np.float32)

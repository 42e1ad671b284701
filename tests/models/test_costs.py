import math
from collections import Counter

import keras
import numpy as np
import onnx
import pytest

from archscout.data.text.packing import Windows
from archscout.models import runtime
from archscout.models.costs import images, text, text_probes
from archscout.models.costs.images import ImagePricing, steps_that_take_time
from archscout.models.costs.text import TextPricing
from archscout.models.costs.unit_probes import unit_probe
from archscout.models.costs.unit_sizes import SizedUnit, standard_parts
from archscout.models.image_graph import ImageGraph
from archscout.models.onnx_file import convert
from archscout.models.text_graph import TextGraph
from archscout.networks import units
from archscout.networks.symbols import Unit
from archscout.spaces.images import image_space
from archscout.spaces.pyramid import read_pyramid
from archscout.spaces.settings import IMAGE_SPACES, NetworkSettings
from archscout.spaces.text import text_space
from models.tiny_model import PYRAMIDS, image_parts, tiny_parts

NETWORK, WINDOWS = NetworkSettings(layers=4, width=8), Windows(8, 5)
MAP = (6, 5, 16)
EVERY_UNIT = [
    SizedUnit(units.Conv(8, (1, 7), (1, 2)), (MAP,)),
    SizedUnit(units.Conv(8, (3, 3), dilation=2), (MAP,)),
    SizedUnit(units.Depthwise(5, 2), (MAP,)),
    SizedUnit(units.Pool("max", 2, 2, "valid"), (MAP,)),
    SizedUnit(units.Pool("average", 2, 2), (MAP,)),
    SizedUnit(units.Dense(3, relu=True), ((7,),)),
    *(SizedUnit(unit, (MAP, MAP)) for unit in (units.Add(), units.Concatenate())),
    *(SizedUnit(unit, (MAP,)) for unit in (units.Norm(relu=True), units.Relu(), units.LeadingChannels(3))),
    *(SizedUnit(unit, (MAP,)) for unit in (units.GlobalAverage(), units.Flatten(), units.Shift())),
]


class MadeUpTable:
    """An entry takes the time of the first word that its name holds."""

    def __init__(self, times):
        self.times = times

    def milliseconds(self, probes):
        return {name: next(time for word, time in self.times.items() if word in name) for name in probes}


@pytest.fixture
def times(monkeypatch):
    """While it is empty, asking for any time fails."""
    table = MadeUpTable({})
    for module in text, text_probes, images:
        monkeypatch.setattr(module, "latency_table", lambda: table)
    return table.times


def nodes_that_run(model, folder, monkeypatch, keep_repeats=False):
    options = runtime._options()
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    monkeypatch.setattr(runtime, "_options", lambda: options)
    runtime.open_session(model.SerializeToString(), keep_repeats)
    return Counter(node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node)


def test_text_parameters_are_those_of_the_space(times):
    space = text_space(NETWORK, classes=3, table=(2, 12))
    rows = space.decisions.uniform(8, np.random.default_rng(0))
    rows = np.concatenate([rows, [read_pyramid(pyramid).genes for pyramid in PYRAMIDS]])
    measured = TextPricing(NETWORK, 3, 12, 20, WINDOWS).measure("parameters", rows)
    assert measured.tolist() == list(map(space.parameters, rows))


@pytest.mark.parametrize("pyramid", PYRAMIDS)
def test_text_multiply_adds_are_those_that_the_delivered_network_does(pyramid, times, monkeypatch):
    parts, done, matmul = tiny_parts([pyramid], with_ngrams=False), [], keras.ops.matmul
    graph = TextGraph(parts)

    def counting(left, right):
        product = matmul(left, right)
        done.append(math.prod(product.shape) * left.shape[-1])
        return product

    monkeypatch.setattr(keras.ops, "matmul", counting)
    for length in 3, 15:
        done.clear()
        graph(ids=keras.ops.ones((1, length), "int32"), **parts.tables)
        pricing = TextPricing(NETWORK, 3, 300, length, parts.windows)
        assert pricing.measure("multiply_adds", parts.networks[0].genes[None]).tolist() == [sum(done)]


def test_text_latency_adds_up_the_times_of_the_parts(times):
    times |= {"frame": 1000, "gru": 100, "conv7": 200, "join": 10, "Add": 0.01, "Dense": 0.5, "text": 0}
    cost = TextPricing(NETWORK, 3, 300, 10, WINDOWS).cost(read_pyramid(PYRAMIDS[0]).genes)
    joins, skips, head_sums, windows = 2, 3, 2 * 4, 2
    assert cost.latency_ms == pytest.approx(1300 + 10 * joins + 0.01 * (skips + head_sums) + 0.5 * windows)
    assert list(map(type, cost)) == [int, int, float]


def test_an_unknown_cost_is_refused():
    with pytest.raises(ValueError, match=r"'flops'.*multiply_adds"):
        TextPricing(NETWORK, 3, 300, 10, WINDOWS).measure("flops", read_pyramid(PYRAMIDS[0]).genes[None])


def test_image_counts_are_those_of_keras_without_the_auxiliary_head(times):
    sizes = NetworkSettings(layers=1, width=4, auxiliary_weight=0.4), (32, 32, 3), 3
    space, pricing = image_space("micro", *sizes), ImagePricing("micro", *sizes)
    rows = space.decisions.uniform(1, np.random.default_rng(0))
    assert len(space.program(rows[0]).heads) == 2
    model = space.fixed_network(rows[0])
    filters = (layer for layer in model.layers if hasattr(layer, "kernel"))
    products = sum(math.prod(layer.output.shape[1:-1]) * math.prod(layer.kernel.shape) for layer in filters)
    assert pricing.measure("multiply_adds", rows).tolist() == [products]
    assert pricing.measure("parameters", rows).tolist() == [sum(math.prod(w.shape) for w in model.trainable_weights)]


@pytest.mark.parametrize("space", IMAGE_SPACES)
def test_an_image_latency_grows_with_a_map_too_large_to_time(space, times):
    times |= {"Conv": 1, "": 0}
    network = NetworkSettings(layers=1, width=64)
    rows = image_space(space, network).decisions.uniform(1, np.random.default_rng(0))
    small, large = (ImagePricing(space, network, (side, side, 3), 3).cost(rows[0]) for side in (2048, 4096))
    assert large.latency_ms == pytest.approx(4 * small.latency_ms)


def test_the_steps_that_take_time_are_those_that_the_runtime_keeps(tmp_path, monkeypatch):
    parts = image_parts(["nasbench"], (8, 8, 3), width=16)
    kept = nodes_that_run(convert(ImageGraph(parts)), tmp_path, monkeypatch)
    program = parts.networks[0].program
    timed = Counter(type(step.made_by) for step in steps_that_take_time(program))
    assert timed[units.Conv] == kept["Conv"] + kept["FusedConv"] > 0
    assert timed[units.Pool] == kept["MaxPool"]
    assert timed[units.Norm] == kept["Relu"] == 0 < sum(isinstance(step.made_by, units.Norm) for step in program.steps)


def test_every_delivered_unit_has_a_probe_of_its_own_shape():
    own = {kind for kind in Unit.__subclasses__() if kind.__module__ == units.__name__}
    assert {type(sized.unit) for sized in EVERY_UNIT} == own - {units.Drop, units.WithAuxiliary}
    for sized in EVERY_UNIT:
        model, inputs, *_ = unit_probe(sized)
        model.graph.output.add(name=model.graph.node[-1].output[0])
        *sides, channels = sized.unit.shape(*sized.inputs)
        assert runtime.open_session(model.SerializeToString()).run(None, inputs)[-1].shape == (1, channels, *sides)


def test_every_copy_in_a_probe_runs(tmp_path, monkeypatch):
    probe = unit_probe(SizedUnit(units.Relu(), (MAP,)))
    assert nodes_that_run(probe.model, tmp_path, monkeypatch, keep_repeats=True)["Relu"] == 1 / probe.factor > 1


def test_standard_sizes_are_few_and_keep_the_work_and_the_fit_to_blocks():
    names = set()
    for width in range(1, 3000):
        conv = units.Conv(width, (3, 3))
        ((part, count),) = standard_parts(conv, [(64, 64, 32)])
        assert count * part.work == pytest.approx(conv.multiply_adds((64, 64, 32)))
        assert part.load <= 1
        assert math.gcd(part.unit.width, 16) == math.gcd(width, 16)
        names.add(part.name)
    assert len(names) < 50

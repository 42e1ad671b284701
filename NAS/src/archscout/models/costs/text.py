"""The costs of text networks. Each is a sum over layers, so a batch of architectures takes a few look-ups."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archscout.data.text.packing import Windows
from archscout.models.costs import Pricing
from archscout.models.costs.table import latency_table
from archscout.models.costs.text_probes import blocks, part_times
from archscout.models.costs.unit_probes import unit_probe
from archscout.models.costs.unit_sizes import standard_parts
from archscout.networks.symbols import Shape, Unit
from archscout.networks.units import Add, Dense
from archscout.spaces.settings import OPERATIONS, NetworkSettings
from archscout.spaces.text_ops import Convolution, MultiPathHead
from general_controller.decisions import Genes

# For each layer's output, the head copies it into a stack and then mixes it in. Each takes about as long as a sum.
_SUMS_IN_THE_HEAD = 2


class _Tariff(NamedTuple):
    fixed: float
    operations: NDArray[np.float64]
    join: float
    skip: float

    @classmethod
    def of(cls, fixed: float, by_block: Mapping[str, float], skip: float = 0.0) -> "_Tariff":
        return cls(fixed, np.array([by_block[name] for name in OPERATIONS], float), by_block["join"], skip)


class TextPricing(Pricing):
    """For one text of `length` tokens. A longer text than a window takes whole windows, padding included."""

    def __init__(
        self, network: NetworkSettings, classes: int, vector_width: int, length: int, windows: Windows
    ) -> None:
        self._layers, self._classes = network.layers, classes
        self._shape = shape = int(windows.counts(np.array(length))), min(length, windows.length), network.width

        # The genes are the rows of a pyramid: each layer's input, its operation, and a bit for each earlier layer.
        layer_of = np.repeat(np.arange(network.layers), 2 + np.arange(network.layers))
        place_in_row = np.arange(len(layer_of)) - np.searchsorted(layer_of, layer_of)
        self._operation_genes = np.flatnonzero(place_in_row == 1)
        self._skip_genes = np.eye(network.layers, dtype=np.float32)[layer_of] * (place_in_row > 1)[:, None]

        # The stem is trained, but it is delivered as a table.
        stem, head, stacked = Convolution(1, network.width), MultiPathHead(classes, 1), (network.layers, *shape)
        parts = blocks(network.width).items()
        self._tariffs = {
            "parameters": _Tariff.of(
                stem.parameters((*shape[:2], vector_width)) + head.parameters(stacked),
                {name: block.parameters(shape) for name, block in parts},
            ),
            "multiply_adds": _Tariff.of(
                head.multiply_adds(stacked), {name: block.multiply_adds(shape) for name, block in parts}
            ),
        }

    def _measure(self, name: str, rows: Genes) -> NDArray[np.float64]:
        if name not in self._tariffs:
            self._tariffs[name] = self._latency_tariff()
        tariff, skips = self._tariffs[name], rows.astype(np.float32) @ self._skip_genes
        by_layer = tariff.operations[rows[:, self._operation_genes]] + tariff.join * (skips > 0)
        return tariff.fixed + by_layer.sum(1) + tariff.skip * skips.sum(1, dtype=float)

    def _latency_tariff(self) -> _Tariff:
        windows, _, width = self._shape
        times, one_sum = part_times(self._shape), _unit_time(Add(), self._shape, self._shape)
        head = _SUMS_IN_THE_HEAD * self._layers * one_sum + windows * _unit_time(Dense(self._classes), (width,))
        return _Tariff.of(times["frame"] + head, times, skip=one_sum)


def _unit_time(unit: Unit, *inputs: Shape) -> float:
    ((sized, count),) = standard_parts(unit, list(inputs))
    return count * latency_table().milliseconds({sized.name: partial(unit_probe, sized)})[sized.name]

"""The costs of image networks, from their programs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from archscout.models.costs import Pricing
from archscout.models.costs.table import Bill, latency_table
from archscout.models.costs.timing import Probe
from archscout.models.costs.unit_probes import call_probe, unit_probe
from archscout.models.costs.unit_sizes import standard_parts
from archscout.networks.program import Program, shapes_into
from archscout.networks.symbols import Symbol
from archscout.networks.units import Conv, Depthwise, Norm, Relu
from archscout.spaces.images import image_space
from archscout.spaces.settings import NetworkSettings
from general_controller.decisions import Genes

_REMEMBERED_ROWS = 4096


class ImagePricing(Pricing):
    """For one image of this height, width and channels, without the auxiliary head."""

    def __init__(self, space: str, network: NetworkSettings, shape: tuple[int, int, int], classes: int) -> None:
        self._space, self._table = image_space(space, network, shape, classes), latency_table()
        self._probes: dict[str, Callable[[], Probe]] = {"call": call_probe}
        self._bill = lru_cache(_REMEMBERED_ROWS)(self._bill_for)

    def _measure(self, name: str, rows: Genes) -> NDArray[np.float64]:
        bills = [self._bill(tuple(row)) for row in rows.tolist()]
        if name == "latency_ms":
            return np.array([bill.milliseconds(self._table, self._probes) for bill in bills])
        return np.array([getattr(bill, name) for bill in bills], float)

    def _bill_for(self, row: tuple[int, ...]) -> Bill:
        program = self._space.program(np.array(row, np.int32)).for_prediction
        standardisation = standard_parts(Norm(), [program.source.shape])
        steps = (standard_parts(step.made_by, shapes_into(step)) for step in steps_that_take_time(program))
        timed = defaultdict(float, call=1.0)
        for sized, count in chain(standardisation, *steps):
            timed[sized.name] += count
            self._probes.setdefault(sized.name, partial(unit_probe, sized))
        return Bill(program.parameters, program.multiply_adds, timed)


def steps_that_take_time(program: Program) -> Iterator[Symbol]:
    """The runtime folds a normalisation and a ReLU into the convolution before them, if nothing else reads that."""
    inputs_of = _distinct_steps(program)
    readers = Counter(source for inputs in inputs_of.values() for source in inputs)
    linear_convolutions: set[Symbol] = set()
    for step, (source, *_) in inputs_of.items():
        unit = step.made_by
        folded = isinstance(unit, Norm | Relu) and source in linear_convolutions and readers[source] == 1
        if isinstance(unit, Conv | Depthwise) or (folded and isinstance(unit, Norm) and not unit.relu):
            linear_convolutions.add(step)
        if not folded:
            yield step


def _distinct_steps(program: Program) -> dict[Symbol, list[Symbol]]:
    """Each step with its inputs. An export has no dropout, and does the same weightless work on a tensor only once."""
    first: dict[object, Symbol] = {}
    inputs_of: dict[Symbol, list[Symbol]] = {}

    def merged(step: Symbol, inputs: list[Symbol]) -> Symbol:
        same = first.setdefault(step if program.weights_of[step] else (step.made_by, *inputs), step)
        inputs_of[same] = inputs
        return same

    program.walk(program.source, merged)
    return inputs_of

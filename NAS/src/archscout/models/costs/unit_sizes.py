"""A few standard sizes stand in for all the sizes of a unit, so that few need to be timed, and none takes long."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from archscout.networks.symbols import Shape, Unit
from archscout.networks.units import Add, Concatenate, Conv, Dense, LeadingChannels

_MOST_MULTIPLY_ADDS, _MOST_NUMBERS, _MOST_CHANNELS, _SMALLEST_SIDE = 10_000_000, 200_000, 512, 8
# The runtime works on blocks of 8 or 16 channels, and takes slower paths for counts that do not fill them.
_WIDEST_BLOCK = 16


@dataclass(frozen=True, eq=False)
class SizedUnit:
    unit: Unit
    inputs: tuple[Shape, ...]

    @cached_property
    def name(self) -> str:
        return f"{self.unit} on {self.inputs}"

    @property
    def load(self) -> float:
        """As a share of the most that is timed."""
        return max(self._multiply_adds / _MOST_MULTIPLY_ADDS, self._numbers / _MOST_NUMBERS)

    @property
    def work(self) -> int:
        """What its time is taken to grow with."""
        return self._multiply_adds or self._numbers

    @property
    def _multiply_adds(self) -> int:
        return self.unit.multiply_adds(*self.inputs)

    @property
    def _numbers(self) -> int:
        return sum(map(math.prod, self.inputs))


def standard_parts(unit: Unit, inputs: list[Shape]) -> list[tuple[SizedUnit, float]]:
    """Units of standard sizes, each with how many of it take the time that `unit` does. A merge is made of pairs."""
    if isinstance(unit, Add | Concatenate):
        shapes, count = (inputs[1:], 1.0) if isinstance(unit, Add) else (inputs, 0.5)
        return [_standard(unit, (shape, shape), (), count) for shape in shapes]
    return [_standard(unit, tuple(inputs), unit.shape(*inputs), 1.0)]


@lru_cache(1 << 14)
def _standard(unit: Unit, inputs: tuple[Shape, ...], output: Shape, count: float) -> tuple[SizedUnit, float]:
    """`output` only keeps the cache's entries apart, because units that differ in width are equal."""
    whole = SizedUnit(unit, inputs)
    if isinstance(unit, Conv | Dense | LeadingChannels):
        unit = replace(unit, width=_standard_channels(unit.width))
    part = SizedUnit(unit, tuple((*shape[:-1], _standard_channels(shape[-1])) for shape in inputs))
    while part.load > 1 and max(part.inputs[0][:-1], default=0) > _SMALLEST_SIDE:
        part = SizedUnit(unit, tuple((*map(_halved, shape[:-1]), shape[-1]) for shape in part.inputs))
    return part, count * whole.work / part.work


def _standard_channels(count: int) -> int:
    """The power of two at or below `count`, and as much more as keeps it as awkward to split into blocks."""
    if count <= _WIDEST_BLOCK:
        return count
    power, largest_even_split = 1 << count.bit_length() - 1, math.gcd(count, _WIDEST_BLOCK)
    return min(power, _MOST_CHANNELS) + largest_even_split % _WIDEST_BLOCK


def _halved(side: int) -> int:
    return max(side // 2, min(side, _SMALLEST_SIDE))

"""Networks as plain data: units, and the symbols that they make of one another.

A symbol costs microseconds and holds no weights. So a space that is declared with units can be followed anew for every
training step, and weights are shared simply by name.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Shape = tuple[int, ...]  # of one example


class Weight(NamedTuple):
    shape: Shape
    role: Literal["filter", "depthwise", "hidden", "classifier", "scale", "offset"]  # for its start and its rate


@dataclass(frozen=True, eq=False)
class Symbol:
    """A tensor that is not computed yet. `made_by` is a `Unit`, a `Selection` while recording, or None for an input."""

    shape: Shape
    made_by: Any = None
    inputs: tuple["Symbol", ...] = ()
    name: str = ""

    @property
    def height(self) -> int:
        return self.shape[0]

    @property
    def channels(self) -> int:
        return self.shape[-1]

    def __repr__(self) -> str:
        return f"Symbol({self.name!r}, {self.shape})"


@dataclass(frozen=True)
class Unit:
    """One operation, without its weights. Units that are equal share their compiled code."""

    def __call__(self, *inputs: Symbol) -> Symbol:
        return Symbol(self.shape(*(each.shape for each in inputs)), self, inputs, _next_name(type(self).__name__))

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def weights(self, *inputs: Shape) -> dict[str, Weight]:
        """The trainable ones, named and ordered as in the Keras layer."""
        return {}

    def multiply_adds(self, *inputs: Shape) -> int:
        """Each weight of a filter is used once at each place of the output."""
        filters = (weight.shape for weight in self.weights(*inputs).values() if len(weight.shape) > 1)
        return math.prod(self.shape(*inputs)[:-1]) * sum(map(math.prod, filters))

    def apply(self, weights: list[Any], *inputs: Any) -> Any:
        raise NotImplementedError

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        """The same in stock Keras layers, one after another. The first has the weights and the name."""
        raise NotImplementedError


_scope: ContextVar[tuple[str, Counter[str]] | None] = ContextVar("scope", default=None)


@contextmanager
def scope(name: str) -> Iterator[None]:
    """Units are named by their scopes and their order in the innermost, as in `cell_0.node_2.conv3.conv_0`.

    Architectures share the weights of units that have one name. Where sizes differ, the smaller is a leading slice.
    """
    outer = _scope.get()
    token = _scope.set((f"{outer[0] if outer else ''}{name}.", Counter()))
    try:
        yield
    finally:
        _scope.reset(token)


def _next_name(kind: str) -> str:
    if (current := _scope.get()) is None:
        raise RuntimeError("A unit needs a name. Call it inside `with scope(...)`.")
    path, counts = current
    counts[kind] += 1
    return f"{path}{kind.lower()}_{counts[kind] - 1}"

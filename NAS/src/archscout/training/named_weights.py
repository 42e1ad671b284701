"""Weights by name, with their optimiser. Architectures that use a name share it, a narrower one as a leading slice."""

import json
import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.networks.annotations import Tensor
from archscout.networks.symbols import Shape, Weight
from archscout.training.muon import orthogonal_step
from archscout.training.optimizer import TableState, moved
from archscout.training.recipe import Optimizer, Recipe

Floats = NDArray[np.float32]

_ADAM_EPSILON = 1e-8
# Muon turns filters. The other weights take Adam, at these multiples of its rate.
_RATES_BESIDE_MUON = {"depthwise": 0.2, "hidden": 0.02, "classifier": 0.2, "scale": 0.2, "offset": 0.4}


class NamedWeights:
    """A weight comes into being when it is first asked for, so a vast space holds only what was drawn."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self._recipe, self._seed = recipe, seed
        self._states: dict[str, TableState] = {}

    def take(self, weights: Mapping[str, Weight], starts: Mapping[str, Any] | None = None) -> dict[str, Floats]:
        """Views, which later updates change. `starts` has starting values, in place of those that a role implies."""
        states = self.states_of(weights, starts)
        return {name: states[name].values[_leading(weight.shape)] for name, weight in weights.items()}

    def states_of(
        self, weights: Mapping[str, Weight], starts: Mapping[str, Any] | None = None
    ) -> dict[str, TableState]:
        """Each is at least as large as its weight."""
        for name, weight in weights.items():
            held = self._states.get(name)
            if held is None or any(map(int.__gt__, weight.shape, held.values.shape)):
                self._states[name] = self._grown(name, weight, held, starts[name] if starts else None)
        return {name: self._states[name] for name in weights}

    def update(
        self,
        name: str,
        weight: Weight,
        gradient: Floats,
        rate: float,
        l2: float,
        rows: NDArray[np.integer] | None = None,
    ) -> None:
        """With `rows`, the gradient is of only those. Different names may be updated side by side."""
        whole = self._states[name]
        part = _leading(weight.shape) if rows is None else rows
        state = TableState(whole.values[part], whole.momentum[part], whole.squares[part], whole.updates)
        changed = stepped(state, weight, gradient, rate, l2, self._recipe.optimizer)
        for array, place, old, new in zip(whole, (part, part, part, ...), state, changed, strict=True):
            if new is not old:
                array[place] = new

    def state(self) -> dict[str, NDArray]:
        """In a few arrays, as a space has thousands of weights."""
        shapes = {name: tuple(state.values.shape) for name, state in self._states.items()}
        parts = zip(TableState._fields, zip(*self._states.values(), strict=True), strict=False)
        return {"shapes": np.array(json.dumps(shapes))} | {part: np.concatenate(each, None) for part, each in parts}

    def restore(self, state: Mapping[str, NDArray]) -> None:
        self._states, start = {}, 0
        for index, (name, shape) in enumerate(json.loads(state["shapes"].item()).items()):
            end = start + math.prod(shape)
            arrays = (state[part][start:end].reshape(shape) for part in TableState._fields[:3])
            self._states[name], start = TableState._make([*arrays, state["updates"][index : index + 1]]), end

    def _grown(self, name: str, weight: Weight, held: TableState | None, start: Any) -> TableState:
        shape = tuple(map(max, weight.shape, held.values.shape)) if held else weight.shape
        if start is None:
            values = _starting_values(weight._replace(shape=shape), [self._seed, zlib.crc32(name.encode())])
        else:  # It is repeated where the held weight is the larger in one axis.
            values = np.resize(np.array(start, np.float32), shape)
        grown = TableState(values, np.zeros_like(values), np.zeros_like(values), np.zeros(1, np.float32))
        for new, old in zip(grown, held or (), strict=False):
            new[_leading(old.shape)] = old
        return grown


def stepped(
    state: TableState, weight: Weight, gradient: Tensor, rate: Tensor, l2: Tensor, optimizer: Optimizer, xp: Any = np
) -> TableState:
    """After one step of the optimiser. `xp` is NumPy or `keras.ops`."""
    if len(weight.shape) > 1:
        gradient = gradient + 2 * l2 * state.values
    if optimizer == "muon" and weight.role == "filter":
        return orthogonal_step(state, gradient, rate, xp)
    factor = _RATES_BESIDE_MUON[weight.role] if optimizer == "muon" else 1
    return moved(state, gradient, rate * factor, optimizer != "momentum", _ADAM_EPSILON, xp)


def _starting_values(weight: Weight, seed: list[int]) -> Floats:
    """He's rule for filters. A classifier starts near zero, so the first loss is that of a guess."""
    if weight.role in ("scale", "offset"):
        return np.full(weight.shape, weight.role == "scale", np.float32)
    inputs = math.prod(weight.shape[:2] if weight.role == "depthwise" else weight.shape[:-1])
    deviation = 1 / inputs if weight.role == "classifier" else math.sqrt(2 / inputs)
    return deviation * np.random.default_rng(seed).standard_normal(weight.shape, np.float32)


def _leading(shape: Shape) -> tuple[Any, ...]:
    """With the ellipsis, even a scalar gives a view."""
    return (*map(slice, shape), ...)

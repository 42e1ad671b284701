"""Weights by name that stay on the accelerator, with their optimiser."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.networks.annotations import Tensor
from archscout.networks.backend import compile_function, to_device
from archscout.networks.symbols import Shape, Weight
from archscout.training.named_weights import NamedWeights, stepped
from archscout.training.optimizer import TableState
from archscout.training.recipe import Optimizer


class DeviceWeights(NamedWeights):
    """They start, grow and are stored as the host's are, so a run can move between the two."""

    def take(self, weights: Mapping[str, Weight], starts: Mapping[str, Any] | None = None) -> dict[str, Tensor]:
        """The values as they are now."""
        values = {name: state.values for name, state in self.states_of(weights, starts).items()}
        return {
            name: whole if tuple(whole.shape) == weights[name].shape else _cutter(weights[name].shape)(whole)
            for name, whole in values.items()
        }

    def step(self, name: str, weight: Weight, gradient: Tensor, factors: Tensor) -> None:
        """`factors` are the gradient's scale, the rate and l2."""
        self._states[name] = _stepper(weight, self._recipe.optimizer)(self._states[name], gradient, factors)

    def put(self, states: Mapping[str, TableState]) -> None:
        self._states.update(states)

    def restore(self, state: Mapping[str, NDArray]) -> None:
        super().restore(state)
        self._states = {name: TableState(*map(to_device, each)) for name, each in self._states.items()}

    def _grown(self, name: str, weight: Weight, held: TableState | None, start: Any) -> TableState:
        on_host = TableState(*map(np.asarray, held)) if held else None
        return TableState(*map(to_device, super()._grown(name, weight, on_host, start)))


@cache
def _cutter(shape: Shape) -> Callable[[Tensor], Tensor]:
    return compile_function(partial(_leading, shape))


@cache
def _stepper(weight: Weight, optimizer: Optimizer) -> Callable[..., TableState]:
    def step(whole: TableState, gradient: Tensor, factors: Tensor) -> TableState:
        *arrays, updates = whole
        part = TableState._make([*(_leading(weight.shape, array) for array in arrays), updates])
        *changed, updates = stepped(part, weight, factors[0] * gradient, factors[1], factors[2], optimizer, ops)
        merged = (ops.slice_update(old, [0] * len(weight.shape), new) for old, new in zip(arrays, changed, strict=True))
        return TableState._make([*merged, updates])

    return compile_function(step)


def _leading(shape: Shape, array: Tensor) -> Tensor:
    return array[tuple(map(slice, shape))]

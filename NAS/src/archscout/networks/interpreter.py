"""Runs any program a unit at a time. Only kinds of unit are compiled, so a new architecture costs nothing to start."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archscout.networks.annotations import Tensor
from archscout.networks.backend import to_tensor
from archscout.networks.kernels import backward, forward
from archscout.networks.program import Program
from archscout.networks.symbols import Symbol
from archscout.networks.units import Add, Drop, Norm

Floats = NDArray[np.float32]
MOMENTS = "moving_mean", "moving_variance"  # as Keras names them


class Dropping(NamedTuple):
    rng: np.random.Generator
    strength: float  # a factor on every drop rate
    progress: float  # of the training, from 0 to 1


def predict(program: Program, weights: Mapping[str, Tensor], images: NDArray) -> tuple[Floats, dict[str, Tensor]]:
    """The logits, and the moments of each normalisation that `weights` has none for. Those use the batch's own."""
    program = program.for_prediction
    values, measured = {program.source: to_tensor(images)}, dict[str, Tensor]()
    readers = Counter(source for step in program.steps for source in step.inputs)
    for step in program.steps:
        inputs = [values[source] for source in step.inputs]
        if isinstance(step.made_by, Drop):
            values[step] = inputs[0]
        else:
            moments = [f"{step.name}/{name}" for name in MOMENTS] if isinstance(step.made_by, Norm) else []
            own = [weights[name] for name in (*program.weights_of[step], *moments) if name in weights]
            values[step], *found = forward(step.made_by, own, inputs)
            measured.update(zip(moments, found, strict=False))
        for source in step.inputs:
            readers[source] -= 1
            if not readers[source]:
                del values[source]
    return np.asarray(values[program.heads[0][0]]).astype(np.float32), measured


def find_gradients(
    program: Program,
    weights: Mapping[str, Tensor],
    images: NDArray,
    loss_gradient: Callable[[Floats], Floats],
    dropping: Dropping,
) -> tuple[Floats, dict[str, Floats]]:
    """The logits in training, and each weight's gradient. `loss_gradient` maps a head's logits to their gradient."""
    values, used = {program.source: to_tensor(images)}, dict[Symbol, list[Tensor] | None]()
    for step in program.steps:
        inputs = [values[source] for source in step.inputs]
        is_drop = isinstance(step.made_by, Drop)
        own = _mask(step, len(images), dropping) if is_drop else [weights[name] for name in program.weights_of[step]]
        if own is None:
            values[step], used[step] = inputs[0], None
        else:
            values[step], *moments = forward(step.made_by, own, inputs)
            used[step] = own + moments

    logits = [np.asarray(values[head]).astype(np.float32) for head, _ in program.heads]
    arriving: dict[Symbol, list[Tensor]] = defaultdict(list)
    for (head, share), found in zip(program.heads, logits, strict=True):
        arriving[head].append(to_tensor((share * loss_gradient(found)).astype(images.dtype)))
    gradients: dict[str, Tensor] = {}
    for step in reversed(program.steps):
        del values[step]
        terms, names = arriving.pop(step, []), program.weights_of[step]
        to_inputs = not program.untrained.issuperset(step.inputs)
        if not (names or to_inputs):
            continue
        upstream = forward(Add(), [], terms)[0] if len(terms) > 1 else terms[0]
        own, inputs = used.pop(step), [values[source] for source in step.inputs]
        to_own, passed = ([], [upstream]) if own is None else backward(step.made_by, own, inputs, upstream, to_inputs)
        gradients.update(zip(names, to_own, strict=False))
        for source, gradient in zip(step.inputs, passed, strict=False):
            arriving[source].append(gradient)
    return logits[0], {name: np.asarray(gradient) for name, gradient in gradients.items()}


def _mask(step: Symbol, examples: int, dropping: Dropping) -> list[Tensor] | None:
    """None if nothing is dropped."""
    unit = step.made_by
    if not (rate := unit.rate * dropping.strength * (dropping.progress if unit.path else 1.0)):
        return None
    kept = dropping.rng.random((examples, *unit.mask_shape(step.shape)), np.float32) >= rate
    return [to_tensor(kept / np.float32(1 - rate))]

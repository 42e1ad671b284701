"""Runs any program a unit at a time. Only kinds of unit are compiled, so a new architecture costs nothing to start.

For a long training, `WholeProgram` traces the same walk once, which saves a call for each unit.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.networks.annotations import Tensor
from archscout.networks.backend import compile_kernel
from archscout.networks.kernels import backward, forward
from archscout.networks.program import Program
from archscout.networks.symbols import Symbol
from archscout.networks.units import Add, Drop

Floats = NDArray[np.float32]


class Lesson(NamedTuple):
    """Some images to learn from. The loss is the sum of `targets` times the logits' negative log-softmax."""

    images: Tensor
    targets: Tensor
    masks: dict[str, Tensor]  # by the name of their `Drop`


def predict(program: Program, weights: Mapping[str, Tensor], images: Tensor) -> tuple[Floats, dict[str, Tensor]]:
    """The logits, and the moments of each normalisation that `weights` has none for. Those use the batch's own."""
    measured: dict[str, Tensor] = {}

    def apply(step: Symbol, inputs: list[Tensor]) -> Tensor:
        moments = program.moments_of(step)
        own = [weights[name] for name in (*program.weights_of[step], *moments) if name in weights]
        output, *found = forward(step.made_by, own, inputs)
        measured.update(zip(moments, found, strict=False))
        return output

    return np.asarray(program.walk(images, apply)).astype(np.float32), measured


def find_gradients(program: Program, weights: Mapping[str, Tensor], lesson: Lesson) -> list[Tensor]:
    """The logits in training, then the gradient of each of `program.weights`."""
    values, used = {program.source: lesson.images}, dict[Symbol, list[Tensor]]()
    for step in program.steps:
        is_drop = isinstance(step.made_by, Drop)
        own = [lesson.masks[step.name]] if is_drop else [weights[name] for name in program.weights_of[step]]
        values[step], *moments = forward(step.made_by, own, [values[source] for source in step.inputs])
        used[step] = own + moments

    logits = [ops.cast(values[head], "float32") for head, _ in program.heads]
    arriving: dict[Symbol, list[Tensor]] = defaultdict(list)
    for (head, share), found in zip(program.heads, logits, strict=True):
        errors = ops.softmax(found) * ops.sum(lesson.targets, -1, keepdims=True) - lesson.targets
        arriving[head].append(ops.cast(share * errors, lesson.images.dtype))
    gradients: dict[str, Tensor] = {}
    for step in reversed(program.steps):
        del values[step]
        terms, names = arriving.pop(step, []), program.weights_of[step]
        to_inputs = not program.untrained.issuperset(step.inputs)
        if names or to_inputs:
            upstream = forward(Add(), [], terms)[0] if len(terms) > 1 else terms[0]
            inputs = [values[source] for source in step.inputs]
            to_own, passed = backward(step.made_by, used.pop(step), inputs, upstream, to_inputs)
            gradients.update(zip(names, to_own, strict=False))
            for source, gradient in zip(step.inputs, passed, strict=False):
                arriving[source].append(gradient)
    return [logits[0], *map(gradients.__getitem__, program.weights)]


class WholeProgram:
    """`find_gradients` for one program, compiled for each size of lesson."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._compiled: dict[int, Callable[..., Sequence[Tensor]]] = {}
        self._compiling = threading.Lock()  # so that a second lane waits for the first one's

    def find_gradients(self, weights: Mapping[str, Tensor], lesson: Lesson) -> Sequence[Tensor]:
        arrays = [lesson.images, lesson.targets, *weights.values(), *lesson.masks.values()]
        names, size = [*weights, *lesson.masks], len(lesson.targets)

        def of_arrays(images: Tensor, targets: Tensor, *others: Tensor) -> list[Tensor]:
            named = dict(zip(names, others, strict=True))
            return find_gradients(self.program, named, Lesson(images, targets, named))

        with self._compiling:
            if size not in self._compiled:
                shapes, dtypes = zip(*((tuple(array.shape), array.dtype) for array in arrays), strict=True)
                self._compiled[size] = compile_kernel(of_arrays, shapes, dtypes, fused=False)
        return self._compiled[size](*arrays)


def draw_masks(
    program: Program, examples: int, rng: np.random.Generator, strength: float, progress: float
) -> dict[str, Floats]:
    """`strength` is a factor on every drop rate, and `progress` is that of the training, from 0 to 1."""
    masks = {}
    for step in program.steps:
        if isinstance(unit := step.made_by, Drop):
            rate = unit.rate * strength * (progress if unit.path else 1.0)
            kept = rng.random((examples, *unit.mask_shape(step.shape)), np.float32) >= rate
            masks[step.name] = np.divide(kept, 1 - rate, dtype=np.float32)
    return masks

"""Trains and runs programs on an accelerator. Images, weights and the optimiser stay there."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from keras import ops, tree

from archscout.networks.annotations import Tensor
from archscout.networks.backend import compile_function, memory_errors, to_device
from archscout.networks.interpreter import Floats, Lesson, find_gradients, predict
from archscout.networks.program import Program
from archscout.training.device_images import DeviceImages, Picks
from archscout.training.device_weights import DeviceWeights
from archscout.training.named_weights import stepped
from archscout.training.optimizer import TableState
from archscout.training.program_trainer import ProgramTrainer, judged
from archscout.training.recipe import Recipe
from archscout.training.steps import RowBatch, StepResult, TrainingStep, check_finite, clipping_factor

# Two calls are under way at a time, and a time limit can be overrun by as much.
_STEPS_IN_A_CALL = 8
_PREDICTED_AT_ONCE = 128

States = dict[str, TableState]


class _Orders(NamedTuple):
    """What the device needs for a step, or along a first axis for several."""

    picks: Tensor
    targets: Tensor
    masks: dict[str, Tensor]
    rate: Tensor
    l2: Tensor


class DeviceTrainer(ProgramTrainer):
    """It takes the same steps as `HostTrainer` with one lane. A batch's inputs are the picks of `images`.

    The only program is compiled with its optimiser, as a loop over steps. Shared weights go a unit at a time, since
    compiling takes far longer than the one step that an architecture gets.
    """

    _weights: DeviceWeights

    def __init__(self, recipe: Recipe, images: DeviceImages, class_weights: Floats | None = None) -> None:
        super().__init__(recipe, class_weights)
        self._images, self._ready = images, compile_function(self._images_of)
        self._plus_squares = compile_function(lambda total, gradient: total + _squares(gradient))

    def start_anew(self, seed: int, only: Program | None = None) -> None:
        self._weights, self._only = DeviceWeights(self._recipe, seed), only
        if only:
            self._loop = compile_function(partial(self._take_steps, only))

    def train(self, steps: Iterable[TrainingStep]) -> Iterator[StepResult]:
        with memory_errors():
            yield from self._in_calls(iter(steps)) if self._only else map(self._take_step, steps)

    def compile(self, batch: RowBatch) -> None:
        if self._only:
            with memory_errors():
                self._call([self._orders(TrainingStep(batch, self._only, 0.0, [0]))], self._only, count=0)

    def _in_calls(self, steps: Iterator[TrainingStep]) -> Iterator[StepResult]:
        """The host prepares a call while the device works on the one before."""
        waiting: deque[Iterator[StepResult]] = deque()
        while some := list(islice(steps, _STEPS_IN_A_CALL)):
            orders = list(map(self._orders, some))
            waiting.append(_results(some, orders, *self._call(orders, some[0].wiring, len(some))))
            if len(waiting) > 1:
                yield from waiting.popleft()
        for results in waiting:
            yield from results

    def _call(self, orders: list[_Orders], program: Program, count: int) -> tuple[Tensor, Tensor]:
        """Start the first `count` steps. The orders are filled up to one length, so that one compilation serves."""
        stacked = tree.map_structure(
            lambda *each: np.stack(each), *orders, *orders[:1] * (_STEPS_IN_A_CALL - len(orders))
        )
        states = self._weights.states_of(program.weights)
        states, logits, norms = self._loop(states, *self._sent(stacked), to_device(np.int32(count)))
        self._weights.put(states)
        return logits, norms

    def _take_steps(
        self, program: Program, states: States, pixels: Tensor, orders: _Orders, count: Tensor
    ) -> tuple[States, Tensor, Tensor]:
        """The states after them, and each step's logits and norm of the gradients."""
        optimizer, bound = self._recipe.optimizer, self._recipe.gradient_bound

        def take_step(done: Tensor, states: States, all_logits: Tensor, norms: Tensor) -> tuple[Tensor, ...]:
            now = tree.map_structure(lambda each: ops.take(each, done, axis=0), orders)
            lesson = Lesson(self._images_of(pixels, now.picks), now.targets, now.masks)
            logits, *gradients = find_gradients(program, {name: each.values for name, each in states.items()}, lesson)
            norm = ops.sqrt(sum(map(_squares, gradients)))
            scale = bound / ops.maximum(norm, bound)
            states = {
                name: stepped(states[name], weight, scale * gradient, now.rate, now.l2, optimizer, ops)
                for (name, weight), gradient in zip(program.weights.items(), gradients, strict=True)
            }
            is_now = ops.equal(ops.arange(_STEPS_IN_A_CALL, dtype="int32"), done)
            return (
                done + 1,
                states,
                ops.where(is_now[:, None, None], logits, all_logits),
                ops.where(is_now, norm, norms),
            )

        start = ops.zeros_like(count), states, ops.zeros_like(orders.targets), ops.zeros_like(orders.rate)
        _, *ended = ops.while_loop(lambda done, *_: done < count, take_step, start)
        return tuple(ended)

    def _take_step(self, step: TrainingStep) -> StepResult:
        program, orders = step.wiring, self._orders(step)
        pixels, sent = self._sent(orders)
        lesson = Lesson(self._ready(pixels, sent.picks), sent.targets, sent.masks)
        logits, *gradients = find_gradients(program, self._tensors(program), lesson)
        squares = to_device(np.float32(0))
        for gradient in gradients:
            squares = self._plus_squares(squares, gradient)
        loss, correct = judged(np.asarray(logits), orders.targets, step.batch.labels)
        scale = clipping_factor(loss, [np.sqrt(np.asarray(squares))], self._recipe.gradient_bound)
        factors = to_device(np.array([scale, step.rate, step.l2], np.float32))
        for (name, weight), gradient in zip(program.weights.items(), gradients, strict=True):
            self._weights.step(name, weight, gradient, factors)
        return StepResult(loss, correct, step.batch.examples)

    def _predictions(
        self, program: Program, moments: Mapping[str, Floats], batch: RowBatch, equal_parts: bool = False
    ) -> list[tuple[Floats, dict[str, Tensor]]]:
        """A last, short part is filled up, because each size of batch is compiled anew."""
        weights = self._tensors(program) | {name: to_device(moment) for name, moment in moments.items()}
        picks: Picks = batch.inputs(slice(0, None))
        size, found = min(_PREDICTED_AT_ONCE, len(picks)), []
        with memory_errors():
            for first in range(0, len(picks) - (size - 1) * equal_parts, size):
                part = picks.take(np.arange(first, first + size), axis=0, mode="wrap")
                logits, measured = predict(program, weights, self._ready(*self._images.send(part)))
                found.append((logits[: len(picks) - first], measured))
        return found

    def _orders(self, step: TrainingStep) -> _Orders:
        whole = slice(0, step.batch.examples)
        rates = np.float32(step.rate), np.float32(step.l2)
        return _Orders(step.batch.inputs(whole), self._targets(step, whole), self._masks(step, whole), *rates)

    def _sent(self, orders: _Orders) -> tuple[Tensor, _Orders]:
        pixels, picks = self._images.send(orders.picks)
        return pixels, _Orders(picks, *tree.map_structure(to_device, orders[1:]))

    def _images_of(self, pixels: Tensor, picks: Tensor) -> Tensor:
        return ops.cast(self._images.ready(pixels, picks), np.dtype(self._precision).name)

    def _tensors(self, program: Program) -> dict[str, Tensor]:
        return self._weights.take(program.weights)


def _results(
    steps: Sequence[TrainingStep], orders: Sequence[_Orders], logits: Tensor, norms: Tensor
) -> Iterator[StepResult]:
    """It waits for the device only when the first is asked for."""
    for step, ordered, found, norm in zip(steps, orders, np.asarray(logits), np.asarray(norms), strict=False):
        loss, correct = judged(found, ordered.targets, step.batch.labels)
        check_finite(loss + norm)
        yield StepResult(loss, correct, step.batch.examples)


def _squares(gradient: Tensor) -> Tensor:
    return ops.sum(ops.square(gradient))

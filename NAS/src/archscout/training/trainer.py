"""Trains and runs the weights of a stack, shared or of one architecture, with steps that compile once."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.data.text.packing import Batch
from archscout.networks.annotations import Tensor
from archscout.networks.backend import (
    Store,
    compile_step,
    gains_from_bfloat16,
    memory_errors,
    on_accelerator,
    release_compiler_memory,
)
from archscout.networks.blocks import Noise
from archscout.networks.loop import Loop
from archscout.networks.stack import Stack, Wiring
from archscout.networks.tables import Tables, named_weights, rows_in_use
from archscout.training.lanes import side_by_side
from archscout.training.loss import example_logits, mean_cross_entropy
from archscout.training.optimizer import TableState, regularise_and_clip, update_rows
from archscout.training.recipe import Recipe
from archscout.training.steps import StepResult, TrainingStep, check_finite, pooled_moments

_STEPS_IN_A_CALL = 16  # on a GPU


class _Lesson(NamedTuple):
    """A training step as arrays."""

    rows: Any  # `Tables` of the rows that it uses
    batch: Batch  # its ids count within `rows.vectors`
    wiring: Wiring
    seeds: Any
    strengths: Any  # the rate, l2 and the factor on drop rates


class Moments(NamedTuple):
    """Each normalisation's mean and variance, as `Loop` lays them out."""

    stem: list[NDArray]
    layers: NDArray


class StackTrainer:
    """Give it weights with `hold`. The costly programs serve whichever weights it holds.

    `in_long_calls` says to train as suits a GPU, which is the default where there is one.
    """

    def __init__(
        self,
        stack: Stack,
        recipe: Recipe,
        class_weights: NDArray[np.float32] | None = None,
        in_long_calls: bool | None = None,
    ) -> None:
        self._stack, self._recipe, self._loop, self._class_weights = stack, recipe, Loop(stack), class_weights
        self._in_long_calls = on_accelerator() if in_long_calls is None else in_long_calls
        self._precision = recipe.precision_on(gains_from_bfloat16())
        self._layout: tuple[Any, ...] | None = None
        self._store: Store
        self.compiled = False
        self._gradients = compile_step(self._gradients_of)
        self._moments = compile_step(self._moments_of)
        self._logits = compile_step(self._logits_of)

    def hold(self, tables: Tables, alone: bool = False) -> None:
        """Start from these weights, with a new optimiser. `alone` says that they are of one architecture."""
        states = Tables(*map(TableState.starting_at, tables))
        if not self._recipe.vector_rate:  # Fixed vectors are most of the weights, and need no optimiser.
            states = states._replace(vectors=TableState.starting_at(tables.vectors[:1])._replace(values=tables.vectors))
        layout, self._alone = tuple(table.shape for table in tables), alone
        if layout == self._layout:
            self._store.assign(states)
            return
        self._layout, self._store = layout, Store(states)
        self._update = self._store.writer(lambda *arguments: (self._updated(*arguments), None))
        self._learn = self._store.writer(self._after_lessons)
        self._take = self._store.reader(_take_rows)
        self._stem = self._store.reader(self._stem_of)

    def compile(self, step: TrainingStep, sample: Batch) -> None:
        """Compile training and scoring for these shapes, side by side. No weight changes."""
        if not self.compiled:
            training = partial(self._long_call, [], step) if self._in_long_calls else self._start(step)
            with memory_errors():
                list(side_by_side([training, lambda: list(self.logits([step.wiring], [sample], sample))], 2))
            release_compiler_memory()
            self.compiled = True

    def train(self, steps: Iterable[TrainingStep]) -> Iterator[StepResult]:
        with memory_errors():
            for step, figures in self._many_in_a_call(steps) if self._in_long_calls else self._in_lanes(steps):
                loss, norm, correct = np.asarray(figures).tolist()
                check_finite(loss + norm)
                yield StepResult(loss, int(correct), step.batch.examples)

    def logits(self, wirings: Iterable[Wiring], batches: Sequence[Batch], sample: Batch) -> Iterator[list[NDArray]]:
        """Each architecture's logits for the batches' windows, normalised with its own statistics on `sample`.

        `sample` should be training data. Statistics of the batches themselves would mislead when their texts differ
        from those, as SST's validation sentences differ from its training phrases.
        """
        sample_stem, stem_moments = self._stem(sample.ids, sample.segments, None)
        stems = [self._stem(batch.ids, batch.segments, stem_moments)[0] for batch in batches]

        def run(weights: Tables, wiring: Wiring) -> list[NDArray]:
            moments = self._moments(weights, sample_stem, sample.segments, wiring)
            pairs = zip(stems, batches, strict=True)
            return [np.asarray(self._logits(weights, stem, batch.segments, wiring, moments)) for stem, batch in pairs]

        lanes = self._recipe.lanes
        return side_by_side((partial(run, self._used(wiring), wiring) for wiring in wirings), lanes, waiting=lanes)

    def settled_moments(self, wiring: Wiring, samples: Sequence[Batch]) -> Moments:
        """One architecture's statistics over several batches of training data. A trained network keeps these."""
        weights = self._used(wiring)

        def of(sample: Batch) -> Moments:
            stem, moments = self._stem(sample.ids, sample.segments, None)
            return Moments(moments, self._moments(weights, stem, sample.segments, wiring))

        each = side_by_side((partial(of, sample) for sample in samples), self._recipe.lanes)
        return keras.tree.map_structure(pooled_moments, *each)

    def logits_with(self, wiring: Wiring, moments: Moments, batches: Iterable[Batch]) -> Iterator[NDArray]:
        weights = self._used(wiring)

        def of(batch: Batch) -> NDArray:
            stem, _ = self._stem(batch.ids, batch.segments, moments.stem)
            return np.asarray(self._logits(weights, stem, batch.segments, wiring, moments.layers))

        return side_by_side((partial(of, batch) for batch in batches), self._recipe.lanes)

    def stem_outputs(self, words: int, moments: Moments, like: Batch) -> NDArray[np.float32]:
        """What the stem makes of each word. They go through in the shape of `like`, which is compiled already."""
        ids = np.resize(np.arange(words, dtype=np.int32), (math.ceil(words / like.ids.size), *like.ids.shape))
        outputs = np.stack([self._stem(part, np.minimum(part, 1), moments.stem)[0] for part in ids])
        return outputs.reshape(ids.size, -1)[:words]

    def named_weights(self, wiring: Wiring, moments: Moments) -> dict[str, NDArray[np.float32]]:
        return named_weights(self._stack, wiring, self._used(wiring), moments.layers)

    def state(self) -> dict[str, NDArray[np.float32]]:
        """Without fixed vectors, which would be most of every checkpoint."""
        tables = self._store.to_numpy()._asdict()
        if not self._recipe.vector_rate:
            del tables["vectors"]
        return {f"{name}/{part}": array for name, table in tables.items() for part, array in table._asdict().items()}

    def restore(self, state: dict[str, Any]) -> None:
        names = (name for name in Tables._fields if name != "vectors" or self._recipe.vector_rate)
        tables = {name: TableState(*(state[f"{name}/{part}"] for part in TableState._fields)) for name in names}
        self._store.assign(self._store.to_numpy()._replace(**tables))

    def _used(self, wiring: Wiring) -> Tables:
        return self._take(rows_in_use(self._stack, wiring, np.zeros(1, np.int32), self._alone))

    def _in_lanes(self, steps: Iterable[TrainingStep]) -> Iterator[tuple[TrainingStep, Tensor]]:
        """One step's tensors are too small to share among cores, so each core takes a step of its own.

        A step then misses the updates of the `lanes - 1` steps before it. Which ones is fixed, so a seeded run repeats.
        """
        for step, lesson, gradients, figures in side_by_side(map(self._start, steps), self._recipe.lanes):
            yield step, figures  # first, so that a step that has diverged changes no weight
            self._update(lesson.rows, gradients, lesson.strengths)

    def _many_in_a_call(self, steps: Iterable[TrainingStep]) -> Iterator[tuple[TrainingStep, Tensor]]:
        """Python would leave a GPU idle between steps. Their texts go over together, and only figures come back."""
        waiting = iter(steps)
        while taken := list(islice(waiting, _STEPS_IN_A_CALL)):
            yield from zip(taken, np.asarray(self._long_call(taken, taken[0])), strict=False)

    def _long_call(self, steps: list[TrainingStep], filler: TrainingStep) -> Tensor:
        lessons = [*map(self._lesson, steps), *[self._lesson(filler)] * (_STEPS_IN_A_CALL - len(steps))]
        stacked = keras.tree.map_structure(lambda *parts: np.stack(parts), *lessons)
        return self._learn(stacked, np.array(len(steps), np.int32))

    def _start(self, step: TrainingStep) -> Callable[[], Any]:
        """Take the step's weights as they are now, and return the job that finds its gradients."""
        lesson = self._lesson(step)
        weights = self._take(lesson.rows)
        return lambda: (step, lesson, *self._gradients(weights, lesson._replace(rows=None)))

    def _lesson(self, step: TrainingStep) -> _Lesson:
        words, ids = _distinct_words(step.batch.ids)
        rows = rows_in_use(self._stack, step.wiring, words, self._alone)
        seeds = np.random.default_rng(step.seed).integers(2**31, size=self._loop.seed_count, dtype=np.int32)
        strengths = np.array([step.rate, step.l2, step.dropout], np.float32)
        return _Lesson(rows, step.batch._replace(ids=ids), step.wiring, seeds, strengths)

    def _after_lessons(self, tables: Tables, lessons: _Lesson, count: Tensor) -> tuple[Tables, Tensor]:
        """The tables after the first `count` lessons, and the figures of each."""

        def learn(index: Tensor, carried: tuple[Tables, Tensor]) -> tuple[Tables, Tensor]:
            tables, so_far = carried
            lesson = keras.tree.map_structure(lambda part: ops.take(part, index, axis=0), lessons)
            gradients, figures = self._gradients_of(_take_rows(tables, lesson.rows), lesson)
            here = ops.expand_dims(ops.equal(ops.arange(_STEPS_IN_A_CALL, dtype="int32"), index), 1)
            return self._updated(tables, lesson.rows, gradients, lesson.strengths), ops.where(here, figures, so_far)

        return ops.fori_loop(0, count, learn, (tables, ops.zeros((_STEPS_IN_A_CALL, 3))))

    def _gradients_of(self, weights: Tables, lesson: _Lesson) -> tuple[Tables, Tensor]:
        batch, smoothing = lesson.batch, self._recipe.label_smoothing

        def loss(logits: Tensor) -> Tensor:
            return mean_cross_entropy(example_logits(logits, batch), batch.labels, self._class_weights, smoothing)

        _, l2, dropout = ops.unstack(lesson.strengths, 3)
        layout, noise = self._loop.layout(batch.segments), Noise(lesson.seeds, dropout, self._precision)
        logits, gradients = self._loop.gradients(weights, batch.ids, layout, lesson.wiring, noise, loss)
        if not self._recipe.vector_rate:  # The compiler then drops the work that fixed vectors do not need.
            weights, gradients = (tables._replace(vectors=ops.zeros(())) for tables in (weights, gradients))
        gradients, norm = regularise_and_clip(gradients, weights, l2, self._recipe.gradient_bound)
        correct = ops.cast(ops.argmax(example_logits(logits, batch), -1), "int32") == batch.labels
        return gradients, ops.stack([loss(logits), norm, ops.sum(ops.cast(correct, "float32"))])

    def _updated(self, tables: Tables, rows: Tables, gradients: Tables, strengths: Tensor) -> Tables:
        factors = Tables(self._recipe.vector_rate, 1, 1, 1, 1)
        return Tables(
            *(
                update_rows(table, used, gradient, strengths[0] * factor, self._recipe) if factor else table
                for table, used, gradient, factor in zip(tables, rows, gradients, factors, strict=True)
            )
        )

    def _stem_of(self, tables: Tables, ids: Tensor, segments: Tensor, moments: Any) -> tuple[Tensor, list[Tensor]]:
        layout = self._loop.layout(segments)
        return self._loop.stem(tables.vectors.values, tables.stem.values, ids, layout, moments=moments)

    def _moments_of(self, weights: Tables, stem: Tensor, segments: Tensor, wiring: Wiring) -> Tensor:
        return self._loop.moments(weights, stem, self._loop.layout(segments), wiring)

    def _logits_of(self, weights: Tables, stem: Tensor, segments: Tensor, wiring: Wiring, moments: Tensor) -> Tensor:
        return self._loop.logits(weights, stem, self._loop.layout(segments), wiring, moments)


def _take_rows(tables: Tables, rows: Tables) -> Tables:
    return Tables(*(ops.take(table.values, used, axis=0) for table, used in zip(tables, rows, strict=True)))


def _distinct_words(ids: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The batch's own small vocabulary, and its ids in that. Spare places name the padding row, which stays zero."""
    words = np.zeros(ids.size, np.int32)
    distinct, local_ids = np.unique(ids, return_inverse=True)
    words[: len(distinct)] = distinct
    return words, local_ids.reshape(ids.shape).astype(np.int32)

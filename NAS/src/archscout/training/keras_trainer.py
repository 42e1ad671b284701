"""Trains and runs networks of any Keras layers on weights that are held by name, shared or of one architecture."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.data.text.tokeniser import PADDING_ID
from archscout.networks.annotations import Tensor
from archscout.networks.backend import compile_function, to_tensor
from archscout.networks.own.network import Network
from archscout.networks.symbols import Weight
from archscout.training.loss import mean_cross_entropy
from archscout.training.named_weights import Floats, NamedWeights
from archscout.training.recipe import Recipe
from archscout.training.steps import RowBatch, StepResult, TrainingStep, clipping_factor, pooled_moments

Moments = list[tuple[keras.Variable, Floats]]

_PREDICTED_AT_ONCE = 128
_TABLE = "vectors"
_LEAST_VECTOR = 1e-3


class KerasTrainer:
    """A shared step calls the layers eagerly, as the next has another architecture. One that trains alone is traced.

    With `vectors`, a batch holds token ids, and the network gets their vectors.
    """

    def __init__(self, recipe: Recipe, class_weights: Floats | None = None, vectors: Floats | None = None) -> None:
        self._recipe, self._class_weights = recipe, class_weights
        self._vectors = None if vectors is None else _unlike_padding(vectors)
        self._tunes_vectors = vectors is not None and recipe.vector_rate > 0
        self.start_anew(0)

    def start_anew(
        self, seed: int, only: Network | None = None, starts: Mapping[str, keras.Variable] | None = None
    ) -> None:
        """For shared weights, or for the `only` network from the values in `starts`."""
        self._weights, self._only, self._starts = NamedWeights(self._recipe, seed), only, starts
        self._traced = compile_function(partial(self._lesson, only), fused=False) if only else None

    def train(self, steps: Iterable[TrainingStep]) -> Iterator[StepResult]:
        return map(self._take_step, steps)

    def compile(self, batch: RowBatch) -> None:
        """Trace the only network, if there is one, for batches of this size. No weight changes."""
        if self._only:
            self._gradients(TrainingStep(batch, self._only, 0.0, [0]), batch.inputs(slice(0, None)))

    def moments(self, network: Network, sample: RowBatch) -> Moments:
        """Each batch normalisation's mean and variance over these training examples, without dropout before it."""
        if not network.norms:
            return []
        size = min(_PREDICTED_AT_ONCE, sample.examples)
        values, parts = self._values(network), range(0, sample.examples - size + 1, size)
        inputs = (self._as_delivered(sample.inputs(slice(first, first + size))) for first in parts)
        passes = [network.run(x, values, training=lambda call: bool(call.norms)) for x in inputs]
        moments: Moments = []
        for norm in network.norms:
            both = norm.moving_mean, norm.moving_variance
            if passes[0].latest(norm.moving_mean) is not None:  # The function may have called it with training=False.
                each = (np.stack([done.latest(moment) for moment in both]) for done in passes)
                moments += zip(both, pooled_moments(*each), strict=True)
        return moments

    def logits(self, network: Network, moments: Moments, batch: RowBatch) -> Floats:
        values, parts = self._values(network) + moments, range(0, batch.examples, _PREDICTED_AT_ONCE)
        inputs = (self._as_delivered(batch.inputs(slice(first, first + _PREDICTED_AT_ONCE))) for first in parts)
        return np.concatenate([network.run(x, values).logits for x in inputs])

    def arrays(self, network: Network, moments: Moments) -> list[Floats]:
        """One for each of the network's weights, trainable or not."""
        known = {id(variable): value for variable, value in self._values(network) + moments}
        return [np.array(known.get(id(weight), weight)) for weight in network.weights]

    @property
    def table(self) -> Floats | None:
        """The word vectors as they are now."""
        if (vectors := self._vectors) is None or not self._tunes_vectors:
            return vectors
        return self._weights.take({_TABLE: _weight(vectors)}, {_TABLE: vectors})[_TABLE]

    def state(self) -> dict[str, NDArray]:
        return self._weights.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._weights.restore(state)

    def _take_step(self, step: TrainingStep) -> StepResult:
        network, inputs = step.wiring, step.batch.inputs(slice(0, None))
        loss, logits, of_inputs, gradients = self._gradients(step, inputs)
        rows, of_rows = _by_token(inputs, of_inputs) if self._tunes_vectors else (None, np.zeros(0, np.float32))
        scale = clipping_factor(loss, [*gradients, of_rows], self._recipe.gradient_bound)
        for (name, variable), gradient in zip(network.trainable.items(), gradients, strict=True):
            self._weights.update(name, _weight(variable), scale * gradient, step.rate, step.l2)
            if variable.constraint:
                view = self._weights.take({name: _weight(variable)})[name]
                view[...] = variable.constraint(to_tensor(view))
        if rows is not None:
            rate = step.rate * self._recipe.vector_rate
            self._weights.update(_TABLE, _weight(self._vectors), scale * of_rows, rate, step.l2, rows)
        return StepResult(loss, int(np.sum(logits.argmax(-1) == step.batch.labels)), step.batch.examples)

    def _gradients(self, step: TrainingStep, inputs: NDArray[Any]) -> tuple[float, Floats, Floats, list[Floats]]:
        """The loss, the logits, and the gradients of tuned vectors and of the trainable weights."""
        network, rng = step.wiring, np.random.default_rng(step.seed)
        seeds = [to_tensor(rng.integers(2**30, size=2).astype(seed.dtype)) for seed in network.seeds]
        x = inputs if (table := self.table) is None else table[inputs]
        lesson: Callable[..., Any] = self._traced or partial(self._lesson, network)
        weights = [value for _, value in self._values(network)]
        loss, logits, of_inputs, *gradients = map(
            np.asarray, lesson(to_tensor(x), to_tensor(step.batch.labels), weights, seeds)
        )
        return float(loss), logits, of_inputs, gradients

    def _lesson(
        self, network: Network, x: Tensor, labels: Tensor, weights: list[Tensor], seeds: list[Tensor]
    ) -> list[Tensor]:
        found: list[Tensor] = []

        def total_loss(weights: list[Tensor], x: Tensor) -> Tensor:
            trainable = list(zip(network.trainable.values(), weights, strict=True))
            done = network.run(x, [*trainable, *zip(network.seeds, seeds, strict=True)], training=lambda _: True)
            loss = mean_cross_entropy(done.logits, labels, self._class_weights, self._recipe.label_smoothing)
            found.extend((loss, done.logits))
            penalties = [variable.regularizer(value) for variable, value in trainable if variable.regularizer]
            return sum(map(ops.sum, done.losses + penalties), loss)

        gradients, *of_inputs = ops.grad(total_loss, (0, 1) if self._tunes_vectors else (0,))(weights, x)
        # The gradient of a look-up comes as slices.
        dense = [ops.convert_to_tensor(each, sparse=False) for each in (*(of_inputs or [ops.zeros(())]), *gradients)]
        return [*found, *dense]

    def _values(self, network: Network) -> list[tuple[keras.Variable, Any]]:
        trainable = network.trainable
        views = self._weights.take({name: _weight(each) for name, each in trainable.items()}, self._starts or trainable)
        return [(variable, to_tensor(views[name])) for name, variable in trainable.items()]

    def _as_delivered(self, inputs: NDArray[Any]) -> Tensor:
        """A model keeps its vectors at half precision."""
        table = self.table
        return to_tensor(inputs if table is None else table[inputs].astype(np.float16).astype(np.float32))


def _weight(array: Any) -> Weight:
    return Weight(tuple(array.shape), "hidden")


def _unlike_padding(vectors: Floats) -> Floats:
    """A vector of zeros is masked, and a text of only such tokens would have nothing to average."""
    vectors = vectors.copy()
    vectors[np.abs(vectors).max(1) < _LEAST_VECTOR, 0] = _LEAST_VECTOR
    vectors[PADDING_ID] = 0
    return vectors


def _by_token(ids: NDArray[np.int32], gradient: Floats) -> tuple[NDArray[np.int32], Floats]:
    """The distinct ids but padding, and the sum of the gradients at the places of each."""
    places = np.flatnonzero(ids != PADDING_ID)
    places = places[np.argsort(ids.flat[places], kind="stable")]
    rows, firsts = np.unique(ids.flat[places], return_index=True)
    return rows, np.add.reduceat(gradient.reshape(ids.size, -1)[places], firsts)

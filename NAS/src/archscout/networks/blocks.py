"""Layers over packed sequences whose mathematics is a pure function, so that every executor runs the same code."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import keras
from keras import ops

from archscout.networks.annotations import Tensor
from archscout.networks.gradients import product

Weights = Mapping[str, Tensor]

NORM_EPSILON = 1e-5
_MOVING_AVERAGE_DECAY = 0.9


class WeightSpec(NamedTuple):
    shape: tuple[int, ...]
    initializer: Any


def norm_specs(width: int) -> dict[str, WeightSpec]:
    """The weights that `Context.normalise` reads."""
    return {"scale": WeightSpec((width,), "ones"), "offset": WeightSpec((width,), "zeros")}


def shift(x: Tensor, by: int) -> Tensor:
    """Position t of each row takes the value at t + by, and zero beyond the ends."""
    if by == 0:
        return x
    rest = [(0, 0)] * (len(x.shape) - 2)
    padded = ops.pad(x, [(0, 0), (max(-by, 0), max(by, 0)), *rest])
    return padded[:, by:] if by > 0 else padded[:, :by]


class Layout:
    """Where the texts lie. `segments` is (rows, length): it numbers the texts of each row from 1, and 0 is padding.

    The masks are (rows, length, 1). They are made up front, outside any loop over layers: left inside, the compiler
    makes them again for every channel and gives up on vector instructions.
    """

    def __init__(self, segments: Tensor, reach: int = 0) -> None:
        def same_text(by: int) -> Tensor:
            together = ops.logical_and(ops.equal(shift(segments, by), segments), segments > 0)
            return ops.expand_dims(ops.cast(together, "float32"), -1)

        self.segments = segments
        # For each distance: 1 where a token's neighbour that far away belongs to the same text.
        self.same_text = {by: same_text(by) for by in range(-reach, reach + 1)}
        self.mask = self.same_text[0]
        self.token_shares = self.mask / ops.maximum(ops.sum(self.mask), 1.0)


class Noise(NamedTuple):
    """What only training has: dropout, where the same seed drops the same values, and coarser products."""

    seed: Tensor
    strength: Tensor = 1.0  # a factor on every drop rate; as data, so that trying another compiles nothing
    precision: str = "float32"


class Context:
    """What a block needs besides its weights and input: the layout, and how to normalise and drop out."""

    def __init__(self, layout: Layout, noise: Noise | None = None) -> None:
        self.layout, self.noise = layout, noise

    def product(self, left: Tensor, right: Tensor) -> Tensor:
        """`right` is a matrix for the last axis of `left`, or else both are stacks of matrices."""
        if self.noise is None:
            return ops.matmul(left, right)
        flat = ops.reshape(left, (-1, left.shape[-1])) if len(right.shape) == 2 else left
        result = ops.cast(product(*(ops.cast(side, self.noise.precision) for side in (flat, right))), "float32")
        return ops.reshape(result, (*ops.shape(left)[:-1], ops.shape(right)[-1]))

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each channel's mean and variance over the real tokens."""
        # As products: XLA's sums over rows are several times slower.
        shares, flat = ops.reshape(self.layout.token_shares, (1, -1)), ops.reshape(x, (-1, x.shape[-1]))
        mean, mean_square = (ops.reshape(ops.matmul(shares, part), (-1,)) for part in (flat, ops.square(flat)))
        return mean, ops.maximum(mean_square - ops.square(mean), 0.0)

    def normalise(self, x: Tensor, weights: Weights) -> Tensor:
        mean, variance = self.moments(x)
        factor = ops.rsqrt(variance + NORM_EPSILON) * weights["scale"]
        return (x * factor + (weights["offset"] - mean * factor)) * self.layout.mask

    def dropout(self, x: Tensor, rate: float) -> Tensor:
        if self.noise is None or rate == 0:
            return x
        seed, share = self.noise.seed, ops.convert_to_tensor(rate * self.noise.strength, "float32")
        # A hash of each position fuses with the arithmetic around it; a library's generator costs more than the layer.
        bits = ops.cast(ops.reshape(ops.arange(ops.size(x)), ops.shape(x)), "uint32") + ops.cast(seed, "uint32")
        for distance, multiplier in (16, 0x7FEB352D), (15, 0x46CA68B5):
            bits = ops.bitwise_xor(bits, ops.right_shift(bits, distance)) * multiplier
        return ops.where(bits >= ops.cast(share * 2.0**32, "uint32"), x * (1 / (1 - share)), 0.0)

    def keep(self, x: Tensor) -> Tensor:
        """Mark `x`, shaped like the block's output, as dearer to compute again than to store for the backward pass."""
        return x


class Block(keras.layers.Layer):
    """Maps (rows, length, channels), or a list of those, to a tensor that is zero at padding."""

    reach = 0  # the farthest neighbour that `apply` asks the layout about

    def __init__(self, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = dropout

    def weight_specs(self, shape: tuple[int, ...]) -> dict[str, WeightSpec]:
        """The trainable weights for an input of this shape."""
        return {}

    def parameters(self, shape: tuple[int, ...]) -> int:
        return sum(math.prod(spec.shape) for spec in self.weight_specs(shape).values())

    def multiply_adds(self, shape: tuple[int, ...]) -> int:
        """Those of the matrix products of `apply`. Unless a block says otherwise, every token meets every kernel."""
        kernels = (spec.shape for name, spec in self.weight_specs(shape).items() if name.endswith("kernel"))
        return math.prod(shape[:-1]) * sum(map(math.prod, kernels))

    def apply(self, weights: Weights, x: Tensor, context: Context) -> Tensor:
        raise NotImplementedError

    def build(self, x_shape: Any) -> None:
        self._input_shape = (len(x_shape), *x_shape[0]) if isinstance(x_shape, list) else x_shape
        self.own_weights = {
            name: self.add_weight(shape=spec.shape, initializer=spec.initializer, name=name)
            for name, spec in self.weight_specs(self._input_shape).items()
        }
        if "scale" in self.own_weights:
            channels = self.own_weights["scale"].shape
            self.moving_mean = self.add_weight(channels, "zeros", trainable=False, name="moving_mean")
            self.moving_variance = self.add_weight(channels, "ones", trainable=False, name="moving_variance")
        self.seeds = keras.random.SeedGenerator() if self.dropout else None

    def fresh_weights(self) -> list[Tensor]:
        """New starting values for `own_weights`, which stay as they are."""
        specs = self.weight_specs(self._input_shape).values()
        return [keras.initializers.get(spec.initializer)(spec.shape) for spec in specs]

    def compute_output_shape(self, x_shape: Any) -> Any:
        return x_shape

    def call(self, x: Tensor, segments: Tensor, training: bool = False) -> Tensor:
        # Tensors, not variables, which TensorFlow lets no hand-written gradient read.
        weights = {name: ops.reshape(weight, weight.shape) for name, weight in self.own_weights.items()}
        noise = Noise(keras.random.randint((), 0, 2**31 - 1, seed=self.seeds)) if training and self.dropout else None
        context = _MovingAverageContext(Layout(segments, self.reach), noise, self, training)
        return self.apply(weights, ops.stack(x) if isinstance(x, list) else x, context)

    if TYPE_CHECKING:  # Keras has no type annotations

        def __call__(self, x: Tensor, segments: Tensor, training: bool = False) -> Tensor: ...

    @property
    def size(self) -> int:
        return self.parameters(self._input_shape)


class _MovingAverageContext(Context):
    """A trained network normalises with moving averages, so a prediction never depends on the rest of its batch."""

    def __init__(self, layout: Layout, noise: Noise | None, block: Block, training: bool) -> None:
        super().__init__(layout, noise)
        self._block, self._training = block, training

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        averages = self._block.moving_mean, self._block.moving_variance
        if not self._training:
            return ops.convert_to_tensor(averages[0]), ops.convert_to_tensor(averages[1])
        moments = super().moments(x)
        for average, moment in zip(averages, moments, strict=True):
            average.assign(_MOVING_AVERAGE_DECAY * average + (1 - _MOVING_AVERAGE_DECAY) * ops.stop_gradient(moment))
        return moments

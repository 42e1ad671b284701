"""The layers of the text space. Each sees only the tokens of its own text, wherever that lies in a packed row."""

import math
from functools import reduce
from typing import Any

import keras
from keras import ops

from archscout.networks.annotations import Tensor, add
from archscout.networks.blocks import Block, Context, Weights, WeightSpec, norm_specs, shift

ATTENTION_HEADS = 4
NEVER_CHOSEN = -1e9  # in a maximum or a softmax


def xavier(fan_in: int, fan_out: int) -> keras.initializers.Initializer:
    """Xavier-uniform for kernels that hold several matrices side by side, whose shape would give the wrong fans."""
    bound = math.sqrt(6 / (fan_in + fan_out))
    return keras.initializers.RandomUniform(-bound, bound)


class Convolution(Block):
    def __init__(self, span: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.span, self.width, self.reach = span, width, span // 2

    def weight_specs(self, shape: tuple[int, ...]) -> dict[str, WeightSpec]:
        channels = shape[-1]
        kernel = WeightSpec((channels, self.span * self.width), xavier(self.span * channels, self.span * self.width))
        return {"kernel": kernel, "bias": WeightSpec((self.width,), "zeros"), **norm_specs(self.width)}

    def compute_output_shape(self, x_shape: Any) -> Any:
        return (*x_shape[:-1], self.width)

    def apply(self, weights: Weights, x: Tensor, context: Context) -> Tensor:
        # One product for all taps, shifted afterwards, moves less memory than gathering each token's neighbours first.
        taps = ops.split(context.product(x, weights["kernel"]), self.span, axis=-1)
        y = add([shift(tap, by) * context.layout.same_text[by] for by, tap in enumerate(taps, -self.reach)])
        return context.dropout(ops.relu(context.normalise(context.keep(y + weights["bias"]), weights)), self.dropout)


class AveragePool(Block):
    reach = 1

    def apply(self, weights: Weights, x: Tensor, context: Context) -> Tensor:
        return add([shift(x, by) * context.layout.same_text[by] for by in (-1, 0, 1)]) * (1 / 3)


class MaxPool(Block):
    reach = 1

    def apply(self, weights: Weights, x: Tensor, context: Context) -> Tensor:
        # Beyond its text a token meets itself, not a zero that would beat every negative value.
        neighbours = [ops.where(context.layout.same_text[by] > 0, shift(x, by), x) for by in (-1, 1)]
        return reduce(lambda a, b: ops.where(a >= b, a, b), neighbours, x) * context.layout.mask


class SelfAttention(Block):
    def weight_specs(self, shape: tuple[int, ...]) -> dict[str, WeightSpec]:
        width = shape[-1]
        kernel = WeightSpec((width, 3 * width), xavier(width, width))
        return {"kernel": kernel, "bias": WeightSpec((3 * width,), "zeros"), **norm_specs(width)}

    def multiply_adds(self, shape: tuple[int, ...]) -> int:
        rows, length, width = shape
        scores = weighted_values = rows * length * length * width
        return super().multiply_adds(shape) + scores + weighted_values

    def apply(self, weights: Weights, x: Tensor, context: Context) -> Tensor:
        length, width = ops.shape(x)[1], x.shape[-1]
        head_width = width // ATTENTION_HEADS
        projected = ops.relu(context.product(x, weights["kernel"]) + weights["bias"])
        # A head is too narrow to fill a vector instruction, so tokens lie along the last axis: the queries', in scores.
        queries, keys, values = (
            ops.reshape(part, (-1, length, ATTENTION_HEADS, head_width)) for part in ops.split(projected, 3, axis=-1)
        )
        queries, values = (ops.transpose(part, (0, 2, 3, 1)) for part in (queries * head_width**-0.5, values))
        segments = ops.expand_dims(context.layout.segments, 1)
        together = ops.equal(ops.expand_dims(segments, 3), ops.expand_dims(segments, 2))
        scores = ops.where(together, context.product(ops.transpose(keys, (0, 2, 1, 3)), queries), NEVER_CHOSEN)
        # A softmax that divides last, when there are fewer numbers. Its gradient then needs no pass over all pairs.
        attention = ops.exp(scores - ops.stop_gradient(ops.max(scores, 2, keepdims=True)))
        y = context.product(values, context.dropout(attention, self.dropout)) / ops.sum(attention, 2, keepdims=True)
        y = ops.reshape(ops.transpose(y, (0, 3, 1, 2)), (-1, length, width))
        return context.normalise(context.keep(y), weights)


class Normalise(Block):
    def weight_specs(self, shape: tuple[int, ...]) -> dict[str, WeightSpec]:
        return norm_specs(shape[-1])

    def apply(self, weights: Weights, x: Tensor, context: Context) -> Tensor:
        return context.normalise(x, weights)


class Dropout(Block):
    def apply(self, weights: Weights, x: Tensor, context: Context) -> Tensor:
        return context.dropout(x, self.dropout)


class MultiPathHead(Block):
    """Mixes the outputs of all layers, averages each text, and gives logits of shape (rows, texts per row, classes).

    States that come before the layers' outputs get no share. Cutting those off would copy all the others.
    """

    def __init__(self, classes: int, texts_per_row: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, self.texts_per_row = classes, texts_per_row

    def weight_specs(self, shape: tuple[int, ...]) -> dict[str, WeightSpec]:
        layers, width = shape[0], shape[-1]
        return {
            "mix": WeightSpec((layers,), keras.initializers.Constant(1 / layers)),
            "kernel": WeightSpec((width, self.classes), "glorot_uniform"),
            "bias": WeightSpec((self.classes,), "zeros"),
        }

    def compute_output_shape(self, x_shape: Any) -> Any:
        return (x_shape[0][0], self.texts_per_row, self.classes)

    def multiply_adds(self, shape: tuple[int, ...]) -> int:
        _, rows, length, width = shape
        mixing, texts = math.prod(shape), rows * self.texts_per_row
        return mixing + texts * length * width + texts * width * self.classes

    def apply(self, weights: Weights, x: Tensor, context: Context) -> Tensor:
        mix = ops.expand_dims(weights["mix"], 0)
        shares = ops.exp(mix - ops.logsumexp(mix))  # Keras's softmax warns when there is only one layer.
        if before := x.shape[0] - shares.shape[1]:
            shares = ops.pad(shares, [(0, 0), (before, 0)])
        mixed = ops.reshape(ops.matmul(shares, ops.reshape(x, (x.shape[0], -1))), ops.shape(x)[1:])
        numbers = ops.reshape(ops.arange(1, self.texts_per_row + 1, dtype="int32"), (1, -1, 1))
        members = ops.cast(ops.equal(numbers, ops.expand_dims(context.layout.segments, 1)), "float32")
        means = context.product(members, mixed) / ops.maximum(ops.sum(members, axis=-1, keepdims=True), 1.0)
        return context.product(context.dropout(means, self.dropout), weights["kernel"]) + weights["bias"]

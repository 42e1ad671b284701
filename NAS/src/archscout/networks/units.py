"""The units that image networks are made of. Images are (height, width, channels), and padding is "same"."""

import math
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal

from keras import layers, ops

from archscout.networks.annotations import Tensor
from archscout.networks.symbols import Shape, Unit, Weight

Pair = tuple[int, int]

NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Conv(Unit):
    """Without a bias."""

    width: int = field(compare=False)
    size: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: int = 1
    padding: Literal["same", "valid"] = "same"

    def shape(self, *inputs: Shape) -> Shape:
        return (*_swept(inputs[0], self.size, self.stride, self.padding), self.width)

    def weights(self, *inputs: Shape) -> dict[str, Weight]:
        return {"kernel": Weight((*self.size, inputs[0][-1], self.width), "filter")}

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return ops.conv(inputs[0], weights[0], self.stride, self.padding, dilation_rate=self.dilation)

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        form = self.width, self.size, self.stride, self.padding
        return [layers.Conv2D(*form, dilation_rate=self.dilation, use_bias=False, name=name)]


@dataclass(frozen=True)
class Depthwise(Unit):
    size: int
    stride: int = 1

    def shape(self, *inputs: Shape) -> Shape:
        return (*_swept(inputs[0], (self.size,) * 2, (self.stride,) * 2, "same"), inputs[0][-1])

    def weights(self, *inputs: Shape) -> dict[str, Weight]:
        return {"kernel": Weight((self.size, self.size, inputs[0][-1], 1), "depthwise")}

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return ops.depthwise_conv(inputs[0], weights[0], self.stride, "same")

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [layers.DepthwiseConv2D(self.size, self.stride, "same", use_bias=False, name=name)]


@dataclass(frozen=True)
class Norm(Unit):
    """Batch normalisation, and with `relu` the ReLU after it. `apply` takes the mean and variance as two more weights.

    Training measures those afresh when it ends, so `momentum` matters only to whoever trains the Keras layer on.
    """

    relu: bool = False
    momentum: float = field(default=0.9, compare=False)
    lifted: bool = field(default=False, compare=False)  # The offset starts at 1, as a scale does.

    def weights(self, *inputs: Shape) -> dict[str, Weight]:
        shape = inputs[0][-1:]
        return {"gamma": Weight(shape, "scale"), "beta": Weight(shape, "scale" if self.lifted else "offset")}

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        gamma, beta, mean, variance = weights
        scale = gamma * ops.rsqrt(variance + NORM_EPSILON)
        normalised = inputs[0] * scale + (beta - mean * scale)
        return ops.relu(normalised) if self.relu else normalised

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        start = "ones" if self.lifted else "zeros"
        norm = layers.BatchNormalization(-1, self.momentum, NORM_EPSILON, beta_initializer=start, name=name)
        return [norm, layers.ReLU()] if self.relu else [norm]


@dataclass(frozen=True)
class Relu(Unit):
    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return ops.relu(inputs[0])

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [layers.ReLU(name=name)]


@dataclass(frozen=True)
class Pool(Unit):
    """An average does not count the padding."""

    kind: Literal["max", "average"]
    size: int = 3
    stride: int = 1
    padding: Literal["same", "valid"] = "same"

    def shape(self, *inputs: Shape) -> Shape:
        return (*_swept(inputs[0], (self.size,) * 2, (self.stride,) * 2, self.padding), inputs[0][-1])

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        pool = ops.max_pool if self.kind == "max" else ops.average_pool
        return pool(inputs[0], self.size, self.stride, self.padding)

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        pool = layers.MaxPooling2D if self.kind == "max" else layers.AveragePooling2D
        return [pool(self.size, self.stride, self.padding, name=name)]


@dataclass(frozen=True)
class GlobalAverage(Unit):
    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0][-1:]

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return ops.mean(inputs[0], (1, 2))

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [layers.GlobalAveragePooling2D(name=name)]


@dataclass(frozen=True)
class Flatten(Unit):
    def shape(self, *inputs: Shape) -> Shape:
        return (math.prod(inputs[0]),)

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return ops.reshape(inputs[0], (ops.shape(inputs[0])[0], -1))

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [layers.Flatten(name=name)]


@dataclass(frozen=True)
class Dense(Unit):
    """With a bias. Without `relu` it is a classifier."""

    width: int = field(compare=False)
    relu: bool = False

    def shape(self, *inputs: Shape) -> Shape:
        return (self.width,)

    def weights(self, *inputs: Shape) -> dict[str, Weight]:
        kernel = Weight((inputs[0][-1], self.width), "hidden" if self.relu else "classifier")
        return {"kernel": kernel, "bias": Weight((self.width,), "offset")}

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        output = ops.matmul(inputs[0], weights[0]) + weights[1]
        return ops.relu(output) if self.relu else output

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [layers.Dense(self.width, "relu" if self.relu else None, name=name)]


@dataclass(frozen=True)
class Add(Unit):
    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return reduce(ops.add, inputs)

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [layers.Add(name=name)]


@dataclass(frozen=True)
class Concatenate(Unit):
    def shape(self, *inputs: Shape) -> Shape:
        return (*inputs[0][:-1], sum(shape[-1] for shape in inputs))

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return ops.concatenate(inputs, -1)

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [layers.Concatenate(name=name)]


@dataclass(frozen=True)
class LeadingChannels(Unit):
    width: int

    def shape(self, *inputs: Shape) -> Shape:
        return (*inputs[0][:-1], self.width)

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return inputs[0][..., : self.width]

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [lambda x: self.apply([], x)]


@dataclass(frozen=True)
class Shift(Unit):
    """One pixel up and left, with zeros coming in."""

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return ops.pad(inputs[0], [(0, 0), (0, 1), (0, 1), (0, 0)])[:, 1:, 1:]

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [layers.ZeroPadding2D(((0, 1), (0, 1)), name=name), layers.Cropping2D(((1, 0), (1, 0)))]


@dataclass(frozen=True)
class Drop(Unit):
    """Dropout, in training only. `apply` takes the mask as its weight.

    With `path` it drops an example's whole tensor, and the rate grows from nothing to `rate` over the training.
    """

    rate: float = field(compare=False)
    path: bool = False

    def mask_shape(self, shape: Shape) -> Shape:
        return (1,) * len(shape) if self.path else shape

    def apply(self, weights: list[Tensor], *inputs: Tensor) -> Tensor:
        return inputs[0] * weights[0]

    def layers(self, name: str, *inputs: Shape) -> list[Any]:
        return [layers.Dropout(self.rate, (None, *self.mask_shape(inputs[0])), name=name)]


@dataclass(frozen=True)
class WithAuxiliary(Unit):
    """Marks a network's end: its logits, and those of a head whose loss counts in training with this weight."""

    weight: float


def _swept(shape: Shape, size: Pair, stride: Pair, padding: str) -> Pair:
    reach = size if padding == "valid" else (1, 1)
    return (shape[0] - reach[0]) // stride[0] + 1, (shape[1] - reach[1]) // stride[1] + 1

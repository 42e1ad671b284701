"""An image model as Keras operations: the standardisation and the networks."""

import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.models.graph import Input, JointGraph
from archscout.models.parts import ImageParts
from archscout.models.probes import random_pixels
from archscout.networks.annotations import Tensor
from archscout.networks.symbols import Symbol
from archscout.spaces.own.trained import TrainedOwnNetwork
from archscout.spaces.trained import TrainedImageNetwork

_PROBES = 3


class ImageGraph(JointGraph[ImageParts]):
    """It reads pixels from 0 to 255, already of the model's size."""

    def __init__(self, parts: ImageParts) -> None:
        super().__init__(parts, Input("images", ("batch", *parts.preprocessing.shape), "uint8"))

    def probe(self, kept: ImageParts) -> NDArray[np.uint8]:
        return random_pixels(_PROBES, kept.preprocessing.shape)

    def _member_logits(self, batch: Tensor, tables: list[Tensor]) -> list[Tensor]:
        standardised = self.parts.standardisation(ops.cast(batch, "float32"), ops)
        return [
            network.logits(standardised) if isinstance(network, TrainedOwnNetwork) else _logits(network, standardised)
            for network in self.parts.networks
        ]


def _logits(network: TrainedImageNetwork, images: Tensor) -> Tensor:
    """The units applied to constant weights. Building Keras layers would take as long again as the whole export."""
    program = network.program

    def apply(step: Symbol, inputs: list[Tensor]) -> Tensor:
        names = *program.weights_of[step], *program.moments_of(step)
        return step.made_by.apply([network.weights[name] for name in names], *inputs)

    return program.walk(images, apply)

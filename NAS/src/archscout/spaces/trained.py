"""Trained networks as plain data, in the form in which they ship."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from archscout.spaces.notations import ImageArchitecture
from archscout.spaces.own import the_open_space
from archscout.spaces.own.trained import STORED_AS, TrainedOwnNetwork
from archscout.spaces.pyramid import Pyramid
from archscout.spaces.settings import ImageSpaceSettings, TextSpaceSettings
from general_controller.decisions import Genes

if TYPE_CHECKING:
    import keras

    from archscout.networks.program import Program


@dataclass(frozen=True)
class TrainedNetwork:
    """For text. The stem sees one token at a time, so `table` holds its output for each word in its place.

    `weights` are keyed by a layer's name and the weight's, as in `layer_0_conv3/kernel`.
    """

    settings: TextSpaceSettings
    genes: Genes
    classes: int
    table: NDArray[np.float16]
    weights: dict[str, NDArray[np.float32]]

    @classmethod
    def untrained(cls, settings: TextSpaceSettings, genes: Genes, classes: int, words: int) -> "TrainedNetwork":
        """With random weights. It has the size and the speed that the trained one will have."""
        table = np.random.default_rng(0).random((words, settings.width), np.float32).astype(np.float16)
        blank = cls(settings, genes, classes, table, {})
        return replace(blank, weights=_arrays(blank._built()))

    @property
    def architecture(self) -> Pyramid:
        return Pyramid.from_genes(self.genes, self.settings.window)

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The network as facts for JSON, and arrays."""
        return _facts(self) | {"space": "text"}, {"table": self.table, **self.weights}

    def first(self, count: int) -> "TrainedNetwork":
        return replace(self, table=self.table[:count])

    def keras_model(self) -> "keras.Model":
        """Maps `[ids, segments]` to logits of shape (rows, 1, classes)."""
        model = self._built()
        model.get_layer("words").embeddings.assign(self.table)
        for name, weight in _named(model).items():
            weight.assign(self.weights[name])
        return model

    def _built(self) -> "keras.Model":
        from archscout.networks.fixed import build_fixed  # These import Keras.
        from archscout.spaces.text import text_decisions, text_declaration

        declare = text_declaration(self.settings, self.classes, (len(self.table), self.settings.width), folded=True)
        return build_fixed(declare, text_decisions(self.settings.layers, self.settings.window).choices(self.genes))


@dataclass(frozen=True)
class TrainedImageNetwork:
    """`shape` is one image's. `weights` are named as `Program.keras_model` wants them."""

    space: str
    settings: ImageSpaceSettings
    genes: Genes
    shape: tuple[int, int, int]
    classes: int
    weights: dict[str, NDArray[np.float32]]

    @classmethod
    def untrained(
        cls, space: str, settings: ImageSpaceSettings, genes: Genes, shape: tuple[int, int, int], classes: int
    ) -> "TrainedImageNetwork":
        blank = cls(space, settings, genes, shape, classes, {})
        return replace(blank, weights=_arrays(blank.program.keras_model()))

    @property
    def architecture(self) -> ImageArchitecture:
        return ImageArchitecture.from_genes(self.space, self.genes)

    @cached_property
    def program(self) -> "Program":
        """Without the auxiliary head."""
        from archscout.spaces.images import image_space  # This imports Keras.

        return image_space(self.space, self.settings, self.shape, self.classes).program(self.genes).for_prediction

    def keras_model(self) -> "keras.Model":
        """Maps standardised images to logits."""
        return self.program.keras_model(self.weights)

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return _facts(self) | {"space": self.space, "shape": list(self.shape)}, dict(self.weights)


AnyTrainedNetwork = TrainedNetwork | TrainedImageNetwork | TrainedOwnNetwork


def network_from_stored(facts: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> AnyTrainedNetwork:
    """The inverse of `stored`."""
    genes, classes, weights = np.array(facts["genes"], np.int32), facts["classes"], dict(arrays)
    if facts["space"] == STORED_AS:
        return TrainedOwnNetwork(the_open_space(), genes, weights, weights.pop("table"))
    if facts["space"] == "text":
        return TrainedNetwork(TextSpaceSettings(**facts["settings"]), genes, classes, weights.pop("table"), weights)
    settings = ImageSpaceSettings(**facts["settings"])
    return TrainedImageNetwork(facts["space"], settings, genes, tuple(facts["shape"]), classes, weights)


def _facts(network: TrainedNetwork | TrainedImageNetwork) -> dict[str, Any]:
    """The settings may be those of any space, so only the network's own kind is kept."""
    kind = TextSpaceSettings if isinstance(network, TrainedNetwork) else ImageSpaceSettings
    settings = network.settings.model_dump(include=set(kind.model_fields))
    return {"settings": settings, "genes": network.genes.tolist(), "classes": network.classes}


def _arrays(model: "keras.Model") -> dict[str, NDArray[np.float32]]:
    return {name: weight.numpy() for name, weight in _named(model).items()}


def _named(model: "keras.Model") -> dict[str, "keras.Variable"]:
    layers = [layer for layer in model.layers if layer.name != "words"]
    return {f"{layer.name}/{weight.name}": weight for layer in layers for weight in layer.weights}

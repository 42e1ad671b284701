"""A trained text network as plain data, in the form in which it ships."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from archscout.spaces.settings import TextSpaceSettings
from general_controller.decisions import Genes

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class TrainedNetwork:
    """The stem sees one token at a time, so `table` holds its output for each word in place of vectors and stem.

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
        return replace(blank, weights={name: weight.numpy() for name, weight in _named(blank._built()).items()})

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The network as facts for JSON, and arrays."""
        facts = {"settings": self.settings.model_dump(), "genes": self.genes.tolist(), "classes": self.classes}
        return facts, {"table": self.table, **self.weights}

    @classmethod
    def from_stored(cls, facts: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> "TrainedNetwork":
        settings, genes = TextSpaceSettings(**facts["settings"]), np.array(facts["genes"], np.int32)
        weights = {name: array for name, array in arrays.items() if name != "table"}
        return cls(settings, genes, facts["classes"], arrays["table"], weights)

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


def _named(model: "keras.Model") -> dict[str, "keras.Variable"]:
    layers = [layer for layer in model.layers if layer.name != "words"]
    return {f"{layer.name}/{weight.name}": weight for layer in layers for weight in layer.weights}

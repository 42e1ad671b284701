"""All that a trained model is made of, before it is delivered."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from archscout.data.images.preprocessing import Preprocessing, Standardisation
from archscout.data.readers import Columns
from archscout.data.text.packing import Windows
from archscout.data.text.tokeniser import Tokeniser
from archscout.models.folder import TOKENISER_FILE, ImageDescription, Member, TextDescription, Weights
from archscout.models.joint import Mixture
from archscout.models.ngrams import NgramModel
from archscout.spaces.own.trained import TrainedOwnNetwork
from archscout.spaces.trained import AnyTrainedNetwork, TrainedImageNetwork, TrainedNetwork

if TYPE_CHECKING:
    from archscout.networks.program import Program

# Upper bounds on what an image model's folder holds beside its weights.
_BYTES_PER_FOLDER, _BYTES_PER_NETWORK, _BYTES_PER_CLASS = 1500, 1000, 32
_BYTES_PER_UNIT, _BYTES_PER_INPUT = 110, 20


@dataclass(frozen=True)
class TextParts:
    networks: tuple[TrainedNetwork | TrainedOwnNetwork, ...]
    ngrams: NgramModel | None
    mixture: Mixture  # of the networks, then the n-grams
    tokeniser: Tokeniser
    label_names: tuple[str, ...]
    windows: Windows
    max_length: int
    columns: Columns

    @property
    def tables(self) -> dict[str, NDArray[np.float16]]:
        """Each member's array with a row for each token id, by its name in the ONNX file."""
        tables = [network.table for network in self.networks] + ([self.ngrams.tokens] if self.ngrams else [])
        return {f"table_{member}": table for member, table in enumerate(tables)}

    def first(self, count: int) -> "TextParts":
        """The same model with only the first `count` ids of its vocabulary."""
        if count >= self.tokeniser.size:
            return self
        return replace(
            self,
            networks=tuple(network.first(count) for network in self.networks),
            ngrams=self.ngrams.first(count) if self.ngrams else None,
            tokeniser=self.tokeniser.first(count),
        )

    def write_beside_onnx(self, folder: Path, weights: Weights = "float") -> None:
        self.tokeniser.save(folder / TOKENISER_FILE)
        ngrams = [("ngrams", {"pair_buckets": len(self.ngrams.pairs)})] if self.ngrams else []
        TextDescription(
            **_described(self, ngrams),
            weights=weights,
            max_length=self.max_length,
            # The encoding and the groups were the training file's own, and say nothing about later files.
            columns=replace(self.columns, group=None, encoding=None),
            window=asdict(self.windows),
        ).write(folder)


@dataclass(frozen=True)
class ImageParts:
    networks: tuple[TrainedImageNetwork | TrainedOwnNetwork, ...]
    mixture: Mixture
    label_names: tuple[str, ...]
    preprocessing: Preprocessing
    standardisation: Standardisation

    @property
    def tables(self) -> dict[str, NDArray[np.float16]]:
        return {}

    def write_beside_onnx(self, folder: Path, weights: Weights = "float") -> None:
        ImageDescription(
            **_described(self), weights=weights, preprocessing=self.preprocessing, standardisation=self.standardisation
        ).write(folder)


Parts = TextParts | ImageParts


def image_model_bytes(programs: "Sequence[Program]", label_names: Sequence[str] = ()) -> int:
    """A close upper estimate of the folder of a model with these networks. Only long labels need to be given."""
    networks = [program.for_prediction for program in programs]
    (classes,) = networks[0].heads[0][0].shape
    units = sum(_BYTES_PER_UNIT + _BYTES_PER_INPUT * len(step.inputs) for each in networks for step in each.steps)
    return image_folder_bytes(len(networks), classes, label_names) + units + 4 * sum(n.parameters for n in networks)


def image_folder_bytes(networks: int, classes: int, label_names: Sequence[str]) -> int:
    """Without the networks' graphs and weights."""
    labels = _BYTES_PER_CLASS * classes + 2 * len(json.dumps(label_names))
    return _BYTES_PER_FOLDER + labels + _BYTES_PER_NETWORK * networks


def _described(parts: Parts, other_members: Sequence[tuple[Any, dict[str, Any]]] = ()) -> dict[str, Any]:
    """The fields that every kind of `Description` has."""
    networks = [("network", _details(network)) for network in parts.networks]
    members = tuple(
        Member(kind=kind, share=share, details=details)
        for (kind, details), share in zip([*networks, *other_members], parts.mixture.shares, strict=True)
    )
    return {"labels": parts.label_names, "members": members, "temperature": parts.mixture.temperature}


def _details(network: AnyTrainedNetwork) -> dict[str, Any]:
    architecture = network.architecture
    if isinstance(network, TrainedOwnNetwork):  # A model is passed on, so it does not say where the file lay.
        return {"space": str(network.space.function), "architecture": architecture.text()}
    return {"space": architecture.space, "width": network.settings.width, "architecture": architecture.text()}

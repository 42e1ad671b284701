"""An image data set as a network takes it: rows of one memory-mapped array, and how to standardise them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from archscout.data.examples import Examples
from archscout.data.images.pixels import Pixels
from archscout.data.images.preprocessing import Preprocessing, Standardisation
from archscout.data.splits import share_of

if TYPE_CHECKING:
    from archscout.data.datasets import SearchData

_PIXELS_FOR_STATISTICS = 2_000_000
_LEAST_DEVIATION = 1.0
_DARK_BELOW = 16


@dataclass(frozen=True)
class Pictures:
    pixels: Pixels  # the whole store, memory-mapped
    rows: NDArray[np.int64]
    labels: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: NDArray[np.integer] | slice) -> Pixels:
        return self.pixels[self.rows[positions]]


@dataclass(frozen=True)
class ImageSet:
    train: Pictures
    validation: Pictures
    refit: Pictures  # the training images, then those added once every choice is made
    label_names: tuple[str, ...]
    preprocessing: Preprocessing
    standardisation: Standardisation
    notes: list[str]


def prepare_images(
    data: "SearchData",
    *,
    train_share: float = 1.0,
    validation_share: float = 1.0,
    per_image: bool = False,
    seed: int = 0,
) -> ImageSet:
    assert data.images is not None
    pixels = data.images.pixels
    train_rng, validation_rng = np.random.default_rng(seed).spawn(2)
    train = _share_of_each_class(data.train, train_share, train_rng)
    validation = _share_of_each_class(data.validation, validation_share, validation_rng)

    def pictures(*parts: Examples) -> Pictures:
        return Pictures(pixels, np.concatenate([p.rows for p in parts]), np.concatenate([p.labels for p in parts]))

    sample = pixels[train.sample(_PIXELS_FOR_STATISTICS).rows]
    channels = [sample[..., channel] for channel in range(sample.shape[3])]
    mean = tuple(float(channel.mean()) for channel in channels)
    deviation = tuple(max(float(channel.std()), _LEAST_DEVIATION) for channel in channels)
    notes = []
    if sample.max() < _DARK_BELOW:
        notes.append(f"The images are nearly black: their brightest value is {sample.max()} of 255. Check their scale.")
    return ImageSet(
        train=pictures(train),
        validation=pictures(validation),
        refit=pictures(train, data.added_for_refit),
        label_names=data.label_names,
        preprocessing=data.images.preprocessing,
        standardisation=Standardisation(mean, deviation, per_image),
        notes=notes,
    )


def _share_of_each_class(examples: Examples, share: float, rng: np.random.Generator) -> Examples:
    by_class = np.argsort(examples.labels, kind="stable")
    classes = np.split(by_class, np.flatnonzero(np.diff(examples.labels[by_class])) + 1)
    return examples.select(np.concatenate([rows[share_of(len(rows), share, rng)] for rows in classes]))

"""A set that needs no download: the handwritten digits that come with scikit-learn."""

from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from archscout.data.images.pixels import Pixels

LABEL_NAMES = tuple("0123456789")
SHAPE = (8, 8, 1)
PARTS = ("train", "test")

_FULL_INK = 16
_TEST_EVERY = 5


def file() -> Path:
    """Read directly, because importing scikit-learn would take longer than evaluating a model."""
    return Path(str(distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")))


def read(part: str) -> Iterator[tuple[Pixels, int]]:
    table = np.loadtxt(file(), delimiter=",")
    images = np.rint(table[:, :-1] * 255 / _FULL_INK).astype(np.uint8).reshape(-1, *SHAPE)
    for label in range(len(LABEL_NAMES)):
        for position, image in enumerate(images[table[:, -1] == label], 1):
            if (position % _TEST_EVERY == 0) == (part == "test"):
                yield image, label

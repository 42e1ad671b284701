"""CIFAR-10, from the official binary archive or from the same batches as .npz files."""

import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from archscout.data.archives import DAMAGED_ARCHIVE, check_gzip, tar_member
from archscout.data.downloads import Download, locate
from archscout.data.images.arrays import read_npz
from archscout.data.images.pixels import Pixels
from archscout.errors import UserError

LABEL_NAMES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
SHAPE = (32, 32, 3)
PUBLISHED_ROWS = {"train": 50_000, "test": 10_000}
PARTS = tuple(PUBLISHED_ROWS)

ARCHIVE = Download(
    "cifar10/cifar-10-binary.tar.gz",
    "https://www.cs.toronto.edu/~kriz",
    "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
)
# Each batch's .npz file, and its name in the archive.
_BATCHES = {
    "train": {f"train_{number}.npz": f"data_batch_{number}.bin" for number in range(1, 6)},
    "test": {"test.npz": "test_batch.bin"},
}
_RECORD = np.dtype([("label", np.uint8), ("pixels", np.uint8, (3, 32, 32))])
_NUMBER_OF_LABEL = {str(number): number for number in range(len(LABEL_NAMES))}


def locate_part(part: str) -> list[Path]:
    """The archive stands in for any batch that has no .npz file."""
    return [locate(ARCHIVE, f"cifar10/{name}") for name in _BATCHES[part]]


def read(part: str) -> Iterator[tuple[Pixels, int]]:
    for path, member in zip(locate_part(part), _BATCHES[part].values(), strict=True):
        images, labels = read_npz(path, part) if path.suffix == ".npz" else _read_batch(path, member)
        if np.shape(images)[1:] != SHAPE or not set(labels) <= _NUMBER_OF_LABEL.keys():
            raise UserError(f"{path} does not hold CIFAR-10's 32x32 colour images and labels 0-9. Replace it.")
        yield from zip(images, map(_NUMBER_OF_LABEL.__getitem__, labels), strict=True)


def _read_batch(path: Path, member: str) -> tuple[Pixels, list[str]]:
    try:
        check_gzip(path)
        with tarfile.open(path, "r:gz") as archive:
            if not (file := tar_member(path, archive, lambda name: name.name == member)):
                raise ValueError(f"it lacks {member}")
            records = np.frombuffer(file.read(), _RECORD)
    except (*DAMAGED_ARCHIVE, OSError, ValueError) as error:
        raise UserError(f"{path} is damaged or incomplete ({error}). Replace it with a whole copy.") from error
    return records["pixels"].transpose(0, 2, 3, 1), list(map(str, records["label"].tolist()))

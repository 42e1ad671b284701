"""Images in a store: uint8 pixels of one shape, end to end, so that the file can be memory-mapped."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from archscout.data.examples import Examples
from archscout.data.images.decoding import IMAGES_AT_A_TIME, Decoder
from archscout.data.images.pixels import Pixels, pixels_of
from archscout.data.images.preprocessing import LEAST_DECODED_SIDE, Preprocessing
from archscout.data.splits import Hashes, Rows


class ImageWriter:
    """Takes images in any form. Their hashes are from before resizing, so the splits are the same at every size."""

    def __init__(self, file: BinaryIO, preprocessing: Preprocessing) -> None:
        self._file, self._preprocessing = file, preprocessing
        self._decoder = Decoder(self._prepared)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, items: Sequence[Any]) -> Hashes:
        digests = []
        for start in range(0, len(items), IMAGES_AT_A_TIME):
            for pixels, digest in self._decoder(items[start : start + IMAGES_AT_A_TIME]):
                self._file.write(pixels)
                digests.append(digest)
        self._count += len(items)
        return np.frombuffer(b"".join(digests), "<u8")

    def check(self) -> None:
        self._decoder.check()

    def extents(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        shape = self._preprocessing.shape
        return np.full(self._count, math.prod(shape)), np.full(self._count, math.prod(shape[:2]), np.int32)

    def _prepared(self, image: Any) -> tuple[bytes, bytes]:
        hashed = decoded = self._preprocessing.decode(image)
        if self._preprocessing.decoded_side != LEAST_DECODED_SIDE:  # A JPEG file's pixels depend on that side.
            hashed = pixels_of(image, LEAST_DECODED_SIDE, self._preprocessing.white)
        digest = hashlib.sha256(str(hashed.shape).encode())
        digest.update(np.ascontiguousarray(hashed).data)
        return self._preprocessing.fit(decoded).tobytes(), digest.digest()[:8]


@dataclass(frozen=True)
class StoredImages:
    preprocessing: Preprocessing
    pixels: Pixels  # read-only and memory-mapped; the `rows` of a split's examples index it

    @classmethod
    def open(cls, path: Path, preprocessing: Preprocessing) -> "StoredImages":
        # As a plain array it is indexed faster than as a memmap.
        return cls(preprocessing, np.asarray(np.memmap(path, np.uint8, "r")).reshape(-1, *preprocessing.shape))

    def examples(self, rows: Rows, labels: NDArray[np.int32], sizes: NDArray[np.int32]) -> Examples:
        return Examples(partial(_views, self.pixels), rows, labels, sizes)


def _views(pixels: Pixels) -> Iterator[Any]:
    return (pixels[start : start + IMAGES_AT_A_TIME] for start in range(0, len(pixels), IMAGES_AT_A_TIME))

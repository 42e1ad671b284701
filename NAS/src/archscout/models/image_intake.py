"""From images in any form to batches of pixels, by the preprocessing that training used."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from archscout.data.images.decoding import IMAGES_AT_A_TIME, Decoder
from archscout.data.images.pixels import Pixels
from archscout.data.images.preprocessing import as_images
from archscout.data.images.unlabelled import read_unlabelled_images
from archscout.data.readers import Chunk, Columns, Unlabelled
from archscout.errors import UserError
from archscout.models.folder import ImageDescription
from archscout.models.intake import Batch, chunks_of

_PIXELS_PER_BATCH = 8192  # The feature maps of a small batch stay in the processor's cache.


class ImageIntake:
    noun, stdin_line = "image", "image's path"
    chunk_items = IMAGES_AT_A_TIME
    names_answers = True

    def __init__(self, model: ImageDescription) -> None:
        self._labels, self._preprocessing = model.labels, model.preprocessing

    def items(self, given: Any) -> Iterator[Pixels]:
        # One decoder serves all chunks, so that its error gives the true index of an image without a name.
        images, decoder = as_images(given, self._preprocessing), Decoder(self._preprocessing)
        for chunk in chunks_of(images, self.chunk_items):
            prepared = decoder(chunk)
            decoder.check()
            yield from prepared

    def batches(self, items: Sequence[Pixels]) -> Iterator[Batch]:
        pixels = self._preprocessing.many(items)
        count = max(1, _PIXELS_PER_BATCH // (self._preprocessing.height * self._preprocessing.width))
        for numbers in np.split(np.arange(len(pixels)), range(count, len(pixels), count)):
            yield numbers, pixels[numbers]

    def unlabelled(self, source: Path | None, columns: Columns) -> Unlabelled:
        if columns != Columns():
            raise UserError("--text and --encoding cannot be used with images. Leave them out.")
        return read_unlabelled_images(source, self._preprocessing)

    def labelled(self, data: str, columns: Columns) -> tuple[Iterator[Chunk], list[str]]:
        from archscout.data.datasets import load_for_evaluation  # Predicting starts faster without.

        return load_for_evaluation(data, columns, Columns(), self._labels, self._preprocessing)

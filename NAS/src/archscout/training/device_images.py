"""Images that lie on the accelerator, and are augmented and standardised there."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from keras import ops
from numpy.typing import NDArray

from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import ImageSet, Pictures
from archscout.networks.annotations import Tensor
from archscout.networks.backend import to_device

# All that the host says of an image: its row among the pixels, and how to change it. The last axis has these fields.
Picks = NDArray[np.int32]
_ROW, _DOWN, _ACROSS, _MIRRORED, _CUT_TOP, _CUT_LEFT = _FIELDS = range(6)

# More would crowd the activations out of a small card.
_MOST_RESIDENT_BYTES = 2_000_000_000


class DeviceImages:
    """It is the bench's feed, and gives picks. With the same seed they lead to the same images as on the host."""

    def __init__(self, images: ImageSet, augmentation: Augmentation) -> None:
        self._pixels, self._standardisation = images.train.pixels, images.standardisation
        self._augmentation = augmentation

    def __call__(self, examples: Pictures, rows: NDArray[np.int64], seed: Sequence[int] | None) -> Picks:
        count, sides, changes = len(rows), self._pixels.shape[1:3], self._augmentation
        picks = np.zeros((count, len(_FIELDS)), np.int32)
        picks[:, _ROW], picks[:, _CUT_TOP] = examples.rows[rows], sides[0]  # The square lies below the image.
        if not seed:
            return picks
        rng = np.random.default_rng(seed)
        if changes.shift:
            for field, side in zip((_DOWN, _ACROSS), sides, strict=True):
                most = min(changes.shift, side // 2)
                picks[:, field] = rng.integers(2 * most + 1, size=count) - most
        if changes.flip:
            picks[:, _MIRRORED] = rng.random(count) < 0.5
        if changes.cutout:
            picks[:, [_CUT_TOP, _CUT_LEFT]] = rng.integers(sides, size=(count, 2)) - changes.cutout // 2
        return picks

    def send(self, picks: Picks) -> tuple[Tensor, Tensor]:
        """The arguments of `ready`. A set that is too large to stay there sends just the picked images."""
        if self._pixels.nbytes <= _MOST_RESIDENT_BYTES:
            return self._resident, to_device(picks)
        rows, renumbered = picks[..., _ROW], picks.copy()
        renumbered[..., _ROW] = np.arange(rows.size).reshape(rows.shape)
        return to_device(self._pixels[rows.ravel()]), to_device(renumbered)

    def ready(self, pixels: Tensor, picks: Tensor) -> Tensor:
        """One batch as a network takes it, in float32. It is meant to be compiled."""
        _, height, width, _ = pixels.shape
        row, down, across, mirrored, cut_top, cut_left = (picks[:, field, None] for field in _FIELDS)
        lines, columns = ops.arange(height, dtype="int32")[None], ops.arange(width, dtype="int32")[None]
        from_lines, from_columns = lines + down, ops.where(mirrored > 0, width - 1 - columns, columns) + across

        images = ops.reshape(ops.take(pixels, row[:, 0], axis=0), (-1, pixels.shape[3]))
        firsts = ops.arange(picks.shape[0], dtype="int32")[:, None] * height
        line_starts = (firsts + _reflected(from_lines, height)) * width
        places = line_starts[:, :, None] + _reflected(from_columns, width)[:, None]
        images = ops.cast(ops.take(images, places, axis=0), "float32")

        side = self._augmentation.cutout
        blank = _in_both(_within(lines - cut_top, side), _within(columns - cut_left, side))
        if self._augmentation.padding == "zeros":
            blank = blank | ~_in_both(_within(from_lines, height), _within(from_columns, width))
        colour = np.rint(self._standardisation.mean).astype(np.float32)
        return self._standardisation(ops.where(blank, colour, images), ops)

    @cached_property
    def _resident(self) -> Tensor:
        return to_device(self._pixels)


def _reflected(places: Tensor, size: int) -> Tensor:
    return size - 1 - ops.abs(size - 1 - ops.abs(places))


def _within(places: Tensor, size: int) -> Tensor:
    return (places >= 0) & (places < size)


def _in_both(lines: Tensor, columns: Tensor) -> Tensor:
    return lines[:, :, None, None] & columns[:, None, :, None]

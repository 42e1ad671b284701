"""Random changes to a batch of training images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from archscout.data.images.pixels import Pixels


@dataclass(frozen=True)
class Augmentation:
    shift: int = 0  # pad by this and crop back; at most half of a side
    flip: bool = False  # left to right, for half of the images
    cutout: int = 0  # the side of a blanked square, which may overhang the edge
    padding: Literal["reflect", "zeros"] = "reflect"  # zeros once standardised, so the colour `fill`

    def __call__(self, pixels: Pixels, rng: np.random.Generator, fill: Sequence[float]) -> Pixels:
        """A changed copy of (n, height, width, channels). `fill` is the mean of each channel."""
        colour = np.rint(fill).astype(np.uint8)
        changed = self._shifted(pixels, rng, colour) if self.shift else pixels.copy()
        if self.flip:
            chosen = rng.random(len(changed)) < 0.5
            changed[chosen] = _mirrored(changed[chosen])
        if self.cutout:
            self._cut_out(changed, rng, colour)
        return changed

    def _shifted(self, pixels: Pixels, rng: np.random.Generator, colour: Pixels) -> Pixels:
        count, height, width, channels = pixels.shape
        down, across = min(self.shift, height // 2), min(self.shift, width // 2)
        # With the channels folded into the rows, NumPy copies whole rows instead of three bytes at a time.
        padded = np.empty((count, height + 2 * down, (width + 2 * across) * channels), np.uint8)
        left, right = across * channels, (across + width) * channels
        if self.padding == "zeros":
            padded[:] = np.tile(colour, width + 2 * across)
        middle = padded[:, down : down + height]
        middle[:, :, left:right] = rows = pixels.reshape(count, height, width * channels)
        if self.padding == "reflect":
            columns = np.pad(np.arange(width * channels).reshape(width, channels), ((across,), (0,)), "reflect").ravel()
            middle[:, :, :left], middle[:, :, right:] = rows[:, :, columns[:left]], rows[:, :, columns[right:]]
            lines = np.pad(np.arange(height), down, "reflect")
            padded[:, :down], padded[:, down + height :] = middle[:, lines[:down]], middle[:, lines[down + height :]]
        windows = sliding_window_view(padded, (height, width * channels), (1, 2))
        tops, lefts = rng.integers(2 * down + 1, size=count), rng.integers(2 * across + 1, size=count)
        return windows[np.arange(count), tops, lefts * channels].reshape(pixels.shape)

    def _cut_out(self, pixels: Pixels, rng: np.random.Generator, colour: Pixels) -> None:
        count, height, width, _ = pixels.shape
        blank = np.tile(colour, (height, width, 1))
        corners = rng.integers((height, width), size=(count, 2)) - self.cutout // 2
        for image, (top, left) in zip(pixels, corners.tolist(), strict=True):
            square = slice(max(top, 0), top + self.cutout), slice(max(left, 0), left + self.cutout)
            image[square] = blank[square]


def _mirrored(pixels: Pixels) -> Pixels:
    """A channel at a time, which is several times faster than reversing whole pixels."""
    mirrored = np.empty_like(pixels)
    for channel in range(pixels.shape[3]):
        mirrored[..., channel] = pixels[:, :, ::-1, channel]
    return mirrored

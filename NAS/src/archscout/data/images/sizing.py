"""The size and channels that suit a set of images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from archscout.data.images.decoding import Decoder
from archscout.data.images.pixels import WHITE_16_BIT, channels_last, is_grey, opened, values_of
from archscout.data.images.preprocessing import Preprocessing
from archscout.data.limits import LARGEST_SIDE
from archscout.errors import UserError

_LEAST_SUITED_SIDE, _LARGEST_SUITED_SIDE = 32, 128
_SIDE_STEP = 8
_USUAL_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_IMAGES_TO_FIND_WHITE = 200
_EXIF_ORIENTATION, _QUARTER_TURNS = 0x0112, (5, 6, 7, 8)


@dataclass(frozen=True)
class ImageRequest:
    """None is suited to the images. A suited size gives all of them together about `pixels` pixels."""

    size: tuple[int, int] | None = None  # height, width
    channels: int | None = None
    pixels: float = math.inf

    def __post_init__(self) -> None:
        if self.size and not 1 <= min(self.size) <= max(self.size) <= LARGEST_SIDE:
            raise UserError(f"An image's height and width must be from 1 to {LARGEST_SIDE}, not {self.size}.")
        if self.channels not in (None, 1, 3):
            raise UserError(f"Images have 1 channel (grey) or 3 (colour), not {self.channels}.")


@dataclass(frozen=True)
class Survey:
    """A set's typical image."""

    count: int
    height: int
    width: int
    channels: int
    white: int = WHITE_16_BIT

    def preprocessing(self, request: ImageRequest) -> Preprocessing:
        height, width = request.size or self._suited_size(request.pixels)
        return Preprocessing(height, width, request.channels or self.channels, self.white)

    def _suited_size(self, pixels: float) -> tuple[int, int]:
        native = max(self.height, self.width)
        affordable = native * math.sqrt(pixels / (self.count * self.height * self.width))
        side = min(max(affordable, _LEAST_SUITED_SIDE), _LARGEST_SUITED_SIDE)
        scale = 1 if side >= native else side // _SIDE_STEP * _SIDE_STEP / native
        return max(round(self.height * scale), 1), max(round(self.width * scale), 1)


def survey(images: Sequence[Any]) -> Survey:
    """From the files' headers. Unreadable ones are left for decoding to name, with those that only it can find."""
    decoder = Decoder(_form)
    if not (forms := decoder(images)):
        decoder.check()
    heights, widths, grey, deep = np.array(forms).T
    aspect, height, width = np.median(widths / heights), np.median(heights), np.median(widths)
    height, width = min(height, width / aspect), min(width, height * aspect)
    white = _white_of(images) if deep.all() else WHITE_16_BIT
    return Survey(len(images), max(int(height + 1e-6), 1), max(int(width + 1e-6), 1), 1 if grey.all() else 3, white)


def _form(image: Any) -> tuple[int, int, bool, bool]:
    """Height, width, whether it is grey, and whether it has 16 bits."""
    if not isinstance(image, Path):
        height, width, channels = (image := channels_last(np.asarray(image))).shape
        return height, width, channels < 3, image.dtype == np.uint16
    with opened(image) as file:
        # Asking a PNG for EXIF that is not in its header would decode it. Pillow gives a TIFF's size as turned.
        turned = "exif" in file.info and file.getexif().get(_EXIF_ORIENTATION) in _QUARTER_TURNS
        height, width = file.size if turned else file.size[::-1]
        return height, width, is_grey(file), file.mode.startswith("I")


def _white_of(images: Sequence[Any]) -> int:
    """Scaled as if they filled 16 bits, a 12-bit camera's images would keep 16 shades."""
    sample = images[:: -(-len(images) // _IMAGES_TO_FIND_WHITE)]
    brightest = max(Decoder(lambda image: int(values_of(image, LARGEST_SIDE).max()))(sample), default=0)
    return next(white for white in _USUAL_WHITES if brightest <= white)

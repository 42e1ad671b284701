"""The one way from a user's image to a network's input, for training and for prediction."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from archscout.data.images.decoding import Decoder
from archscout.data.images.pixels import (
    CHANNEL_COUNTS,
    WHITE_16_BIT,
    Pixels,
    as_levels,
    is_path,
    is_pillow,
    pixels_of,
)
from archscout.errors import UserError

# Enough for every suited size, so that one decoding gives both the pixels and the hash that the splits follow.
LEAST_DECODED_SIDE = 256


@dataclass(frozen=True)
class Preprocessing:
    """An image is stretched to the size, never cropped. Store every field with a model."""

    height: int
    width: int
    channels: int
    white: int = WHITE_16_BIT  # of 16-bit images, which often use only 10, 12 or 14 of their bits

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def decoded_side(self) -> int:
        return max(LEAST_DECODED_SIDE, 2 * self.height, 2 * self.width)

    def __call__(self, image: Any) -> Pixels:
        """`image` is a path, a file's bytes, a PIL image or an array."""
        return self.fit(self.decode(image))

    def many(self, images: Iterable[Any]) -> Pixels:
        """(n, height, width, channels). The error names all that cannot be read."""
        images = list(images)
        if not all(map(self._is_ready, images)):
            decoder = Decoder(self)
            images = decoder(images)
            decoder.check()
        return np.array(images, np.uint8).reshape(-1, *self.shape)

    def decode(self, image: Any) -> Pixels:
        return pixels_of(image, self.decoded_side, self.white)

    def fit(self, decoded: Pixels) -> Pixels:
        if decoded.shape == self.shape:
            return decoded
        from PIL import Image

        image = Image.fromarray(decoded if decoded.shape[2] == 3 else decoded[..., 0])
        image = image.resize((self.width, self.height), Image.Resampling.BICUBIC, reducing_gap=3)
        return np.asarray(image.convert("RGB" if self.channels == 3 else "L")).reshape(self.shape)

    def _is_ready(self, image: object) -> bool:
        return isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape == self.shape


@dataclass(frozen=True)
class Standardisation:
    """The mean and deviation of each channel, on the scale 0-255. `per_image` uses each image's own instead."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    per_image: bool = False

    def __call__(self, pixels: Any, xp: Any = np) -> Any:
        """`pixels` are float32, (n, height, width, channels). `xp` is NumPy or `keras.ops`."""
        if not self.per_image:
            return (pixels - np.array(self.mean, np.float32)) * (1 / np.array(self.deviation, np.float32))
        centred = pixels - xp.mean(pixels, axis=(1, 2, 3), keepdims=True)
        variance = xp.mean(centred * centred, axis=(1, 2, 3), keepdims=True)
        # The floor keeps an image of one colour finite.
        return centred / xp.sqrt(xp.maximum(variance, 1 / math.prod(pixels.shape[1:])))


def is_one_image(given: Any, preprocessing: Preprocessing) -> bool:
    """A 3-d array may be one image with channels or several grey ones. The model's own shape settles a doubt."""
    if is_path(given) or is_pillow(given) or isinstance(given, bytes):
        return True
    if not _is_array(given):
        return False
    shape = tuple(given.shape)
    if len(shape) != 3 or shape == preprocessing.shape:
        return len(shape) <= 3
    if preprocessing.channels == 1:
        return shape[1:] != preprocessing.shape[:2] and shape[2] in CHANNEL_COUNTS
    return shape[2] in CHANNEL_COUNTS or shape[0] == 3


def as_images(given: Any, preprocessing: Preprocessing) -> Iterator[Any]:
    """The images in one image, an array of images or any iterable of them, each as `preprocessing` takes it."""
    if is_one_image(given, preprocessing):
        return iter([given])
    if not isinstance(given, Iterable):
        raise UserError(f"Cannot read {type(given).__name__} as images. Give paths, PIL images or arrays.")
    return iter(as_levels(given) if _is_array(given) and len(given) else given)  # type: ignore[arg-type]


def _is_array(given: object) -> bool:
    """An array with one axis is a list, as of paths."""
    return getattr(given, "ndim", 0) > 1

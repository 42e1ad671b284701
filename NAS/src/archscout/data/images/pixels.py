"""An image in any form as 8-bit pixels, (height, width, 1 or 3), at its own size and the way a viewer shows it."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from archscout.data.limits import MOST_IMAGE_PIXELS, MOST_JPEG_PIXELS
from archscout.data.paths import expanded
from archscout.data.readers.folders import UNSUPPORTED_IMAGE_SUFFIX
from archscout.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image

Pixels = NDArray[np.uint8]

WHITE_16_BIT = 65_535
CHANNEL_COUNTS = (1, 2, 3, 4)  # grey or RGB, each with or without alpha

# Named, because Pillow would also hand a file to an outside program, such as Ghostscript.
_OTHER_FORMATS = ("PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000", "TGA")
_FLOATS_AT_A_TIME = 1 << 22
# Resampling overshoots 0-1 and 0-255 a little.
_OVERSHOOT = 0.25
_TOO_LARGE = "it has more than the limit of {:,} pixels, so scale it down"


class UnreadableImageError(UserError):
    def __init__(self, image: object, cause: str) -> None:
        self.name = os.fspath(image) if is_path(image) else None  # type: ignore[call-overload]
        self.cause = cause
        super().__init__(f"Cannot read {self.name or 'the image'}: {cause}.")


def is_path(image: object) -> bool:
    return isinstance(image, str | os.PathLike)


def is_pillow(image: object) -> bool:
    return hasattr(image, "getbands")


def is_grey(image: "Image") -> bool:
    return image.getbands()[0] in "1LIF"


def pixels_of(image: Any, side: int, white: int = WHITE_16_BIT) -> Pixels:
    """A large JPEG file is decoded at a fraction of its size, but to at least `side` both ways."""
    return _opaque(_eight_bit(values_of(image, side), white))


def values_of(image: Any, side: int) -> NDArray[Any]:
    """Upright and with the channels last, but still with any alpha channel, and uint16 if it has 16 bits."""
    if is_pillow(image):
        with _explained(image):
            return _values_of_pillow(image)
    if is_path(image) or isinstance(image, bytes):
        with opened(image) as file:
            file.draft(None, (side, side))
            return _values_of_pillow(file)
    return channels_last(as_levels(image))


@contextmanager
def opened(image: Any) -> Iterator["Image"]:
    """A file, or a file's bytes, with only its header read."""
    source = io.BytesIO(image) if isinstance(image, bytes) else expanded(image)
    if isinstance(source, Path) and UNSUPPORTED_IMAGE_SUFFIX.fullmatch(source.suffix):
        raise UnreadableImageError(image, f"{source.suffix[1:].upper()} is not supported, so save it as JPEG or PNG")
    with _explained(image), _open(source) as file:
        if file.width * file.height > (most := MOST_JPEG_PIXELS if file.format == "JPEG" else MOST_IMAGE_PIXELS):
            raise UnreadableImageError(image, _TOO_LARGE.format(most))
        yield file


def as_levels(images: Any) -> NDArray[Any]:
    """One image or many as uint8 or uint16. Floats are 0-1 or 0-255 as a whole, so a dark image stays dark."""
    try:
        values = np.asarray(images)
    except ValueError:
        raise UnreadableImageError(images, "its rows differ in length") from None
    if values.dtype.kind not in "buif" or not values.size:
        raise UnreadableImageError(images, "it holds no pixels: give a path, a PIL image or an array of numbers")
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    low, high = float(values.min()), float(values.max())
    top = 1 if values.dtype.kind in "bf" and high < 2 else 255
    slack = top * _OVERSHOOT if values.dtype.kind == "f" else 0
    if not -slack <= low <= high <= top + slack:
        raise UnreadableImageError(
            images, f"the values run from {low:.4g} to {high:.4g}: give 0-255, floats in 0-1 or uint16, unstandardised"
        )
    levels, flat = np.empty(values.size, np.uint8), values.reshape(-1)
    for start in range(0, values.size, _FLOATS_AT_A_TIME):
        part = slice(start, start + _FLOATS_AT_A_TIME)
        levels[part] = np.rint(flat[part].astype(np.float32) * (255 // top)).clip(0, 255)
    return levels.reshape(values.shape)


def channels_last(values: NDArray[Any]) -> NDArray[Any]:
    if values.ndim == 2:
        return values[..., None]
    if values.ndim == 3 and values.shape[2] in CHANNEL_COUNTS:
        return values
    if values.ndim == 3 and values.shape[0] in CHANNEL_COUNTS:
        return values.transpose(1, 2, 0)
    raise UnreadableImageError(
        values, f"its shape is {values.shape}: give (height, width), with 1 to 4 channels before or after if it has any"
    )


def _open(source: Path | io.BytesIO) -> "Image":
    """`Image.open` would judge a JPEG file by its full size, at which a large one is never decoded."""
    from PIL import Image, JpegImagePlugin

    try:
        return JpegImagePlugin.JpegImageFile(source)
    except SyntaxError:  # Pillow's word for another format
        return Image.open(source, formats=_OTHER_FORMATS)


def _values_of_pillow(image: "Image") -> NDArray[Any]:
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        return as_levels(image)[..., None]
    if image.mode.startswith("I"):  # Pillow's own conversion would clip at 255.
        values = np.asarray(image)
        if values.min() < 0 or values.max() > WHITE_16_BIT:
            raise ValueError("its values are negative or have more than 16 bits")
        return values.astype(np.uint16)[..., None]
    mode = ("L" if is_grey(image) and image.mode != "LAB" else "RGB") + "A" * image.has_transparency_data
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _eight_bit(values: NDArray[Any], white: int) -> Pixels:
    if values.dtype == np.uint8:
        return values
    return np.rint(values * np.float32(255 / white)).clip(max=255).astype(np.uint8)


def _opaque(values: Pixels) -> Pixels:
    """On white, unless all that is drawn is white too."""
    if values.shape[2] in (1, 3):
        return values
    if values[..., -1].min() == 255:  # Blending a large photo would take many times its size.
        return values[..., :-1]
    colours, alpha = values[..., :-1], values[..., -1:].astype(np.uint16)
    drawn = colours * alpha + 127
    on_white = (drawn + 255 * (255 - alpha)) // 255
    return (drawn // 255 if on_white.min() == 255 and alpha.any() else on_white).astype(np.uint8)


@contextmanager
def _explained(image: object) -> Iterator[None]:
    from PIL import Image, UnidentifiedImageError

    try:
        yield
    except UnidentifiedImageError:
        raise UnreadableImageError(image, "it is empty, damaged or not an image") from None
    except Image.DecompressionBombError:
        raise UnreadableImageError(image, _TOO_LARGE.format(MOST_IMAGE_PIXELS)) from None
    except MemoryError:
        raise UnreadableImageError(image, "it does not fit in memory, so scale it down") from None
    except UnreadableImageError as error:
        raise UnreadableImageError(image, error.cause) from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        raise UnreadableImageError(image, (getattr(error, "strerror", None) or str(error)).rstrip(".")) from error

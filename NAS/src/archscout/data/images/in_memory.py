"""Images given in Python, stored as an .npz file so that a run can be resumed and other processes can read it."""

import hashlib
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.data.images.arrays import IMAGE_LIST, checked_images, labels_of
from archscout.data.images.decoding import Decoder
from archscout.data.images.pixels import UnreadableImageError, is_path, is_pillow, values_of
from archscout.data.limits import LARGEST_SIDE
from archscout.data.paths import expanded, is_file
from archscout.data.readers.folders import is_of_kind
from archscout.errors import UserError
from archscout.files import scratch_beside

# Few, because each is held at its full size.
_DECODED_AT_A_TIME = 32


def holds_images(data: Any) -> bool:
    return _is_like_npz(data) or _pair_of(data) is not None


def save_images(data: Any, folder: Path) -> Path:
    """An .npz file that is named by its content."""
    digest = hashlib.sha256()
    arrays = _plain_arrays(data) if _is_like_npz(data) else _arrays_of(*_pair_of(data) or ())
    with scratch_beside(folder / "images.npz") as scratch:
        draft = scratch / "images.npz"
        with zipfile.ZipFile(draft, "w") as archive:
            for name, values in arrays:
                digest.update(f"{name} {values.shape} {values.dtype}".encode())
                digest.update(np.ascontiguousarray(values).data)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, values, allow_pickle=False)
        path = folder / f"images-{digest.hexdigest()[:16]}.npz"
        return path if path.exists() else draft.replace(path)


def _is_like_npz(data: Any) -> bool:
    return isinstance(data, Mapping) and any(_is_array(value) and value.ndim > 2 for value in data.values())


def _plain_arrays(data: Mapping[Any, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, given in data.items():
        values = np.asarray(given)
        if values.dtype == object:
            values = np.array(labels_of(values, len(values), "The data"), str)
        yield str(name), values


def _pair_of(data: Any) -> tuple[Any, Any] | None:
    """The images and the labels, from that pair or from a list of (image, label)."""
    if _is_array(data) and data.ndim > 2:
        raise UserError("The images have no labels. Give a pair (images, labels).")
    if not isinstance(data, tuple | list) or not data:
        return None
    if all(isinstance(item, tuple | list) and len(item) == 2 and _is_image(item[0]) for item in data):
        if all(_is_array(x) and x.ndim > 2 and np.shape(y)[:1] == x.shape[:1] for x, y in data):
            raise UserError("The data is several pairs of arrays. Give one, or a dict of x_train, y_train and so on.")
        return [image for image, _ in data], [label for _, label in data]
    if len(data) == 2 and hasattr(data[0], "__len__") and not isinstance(data[0], str | bytes):
        first = next(iter(data[0]), None)
        # Flattened images count, to be refused as images instead of being read as texts.
        if _is_image(first) or (_is_array(data[0]) and data[0].ndim == 2 and np.asarray(first).dtype.kind in "uif"):
            return data[0], data[1]
    return None


def _is_array(value: object) -> bool:
    return hasattr(value, "ndim") and not hasattr(value, "columns")


def _is_image(value: Any) -> bool:
    if is_path(value):
        return is_of_kind(Path(value), "images") and (not isinstance(value, str) or is_file(value))
    return is_pillow(value) or (_is_array(value) and value.ndim > 1)


def _arrays_of(images: Any, labels: Iterable[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    given = np.asarray(labels if hasattr(labels, "ndim") else list(labels), object)
    yield "labels", np.array(labels_of(given, len(images), "The data"), str)
    if _is_array(images) and images.ndim > 1:
        yield "images", checked_images(np.asarray(images), "the data")
        return
    images, decoder = list(images), Decoder(_kept_of)
    paths = []
    for start in range(0, len(images), _DECODED_AT_A_TIME):
        for index, kept in enumerate(decoder(images[start : start + _DECODED_AT_A_TIME]), start):
            paths.append(kept if isinstance(kept, bytes) else b"")
            if not isinstance(kept, bytes):
                yield f"{IMAGE_LIST}{index}", kept
    decoder.check()
    yield IMAGE_LIST, np.array(paths)


def _kept_of(image: Any) -> bytes | NDArray[Any]:
    """Of a file only the path, so that it is decoded as those of a folder are."""
    if not is_path(image):
        return values_of(image, LARGEST_SIDE)
    if not is_file(image):
        raise UnreadableImageError(image, "there is no such file")
    return os.fsencode(expanded(image).absolute())

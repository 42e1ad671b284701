"""Images and labels in an .npz file."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from archscout.data.archives import DAMAGED_ARCHIVE, check_zip
from archscout.data.images.pixels import UnreadableImageError, as_levels, channels_last
from archscout.data.readers.labels import label_of
from archscout.data.readers.table import cell_of
from archscout.errors import UserError, listed

Images = NDArray[Any] | list[Any]

# A list from Python is kept as an array of paths. An image with an empty path is an array named by this and its index.
IMAGE_LIST = "images/"

_WORDS_OF_ROLE = {
    "images": {"x", "images", "image", "imgs", "data"},
    "labels": {"y", "labels", "label", "targets", "target"},
}
_WORDS_OF_SPLIT = {
    "train": {"train", "training"},
    "validation": {"val", "valid", "validation", "dev"},
    "test": {"test", "testing"},
}
_UNNAMED = {"arr_0": "x", "arr_1": "y"}  # from np.savez(path, images, labels)


class _LazyImage:
    """Read whenever NumPy asks for it, because a list of photos may not fit in memory."""

    def __init__(self, path: Path, file: Any, name: str) -> None:
        self._path, self._file, self._name = path, file, name
        self.nbytes = file.zip.getinfo(f"{name}.npy").file_size

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        with _explained(self._path):
            return self._file[self._name]


def is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def splits_in(path: Path) -> dict[str, str]:
    """The name of the images' array for each split. Those that name no split are "train"."""
    with _opened(path) as file:
        return {split: names["images"] for split, names in _names_by_split(path, file.files).items()}


def choice_notes(path: Path, split: str) -> list[str]:
    """Which array serves, if the file has several."""
    arrays = splits_in(path)
    return [f"The {split} images are {arrays[split]!r}."] if len(arrays) > 1 else []


def read_npz(path: Path, split: str) -> tuple[Images, list[str]]:
    """That split's images, or the file's only ones. A missing label is empty."""
    images = read_npz_images(path, split)
    with _opened(path) as file:
        names = _names_of(path, file.files, split)
        if "labels" not in names:
            raise UserError(f"{path} has no labels for {names['images']!r}. Save x with y, or x_train with y_train.")
        return images, labels_of(file[names["labels"]], len(images), path)


def read_npz_images(path: Path, split: str) -> Images:
    with _opened(path) as file:
        name = _names_of(path, file.files, split)["images"]
        if name != IMAGE_LIST:
            return checked_images(file[name], f"{name!r} in {path}")
        kept_open = np.load(path, allow_pickle=False)  # It closes with the last of its images.
        return [
            _listed_file(path, own) if own else _LazyImage(path, kept_open, f"{name}{index}")
            for index, own in enumerate(file[name])
        ]


def listed_files(path: Path) -> list[Path]:
    """The image files that an .npz file names instead of holding them."""
    if path.is_dir() or not is_npz(path) or IMAGE_LIST not in splits_in(path).values():
        return []
    return [image for image in read_npz_images(path, "train") if isinstance(image, Path)]


def checked_images(values: NDArray[Any], source: str) -> NDArray[Any]:
    """As uint8 or uint16."""
    if values.ndim not in (3, 4) or not values.size:
        raise UserError(
            f"The shape of {source} is {values.shape}, which is not that of images. "
            "Give (images, height, width), with any channels last or second."
        )
    try:
        channels_last(values[0])
        return as_levels(values)
    except UnreadableImageError as error:
        raise UserError(f"Cannot read an image of {source}: {error.cause}.") from None


def labels_of(values: NDArray[Any], count: int, source: Path | str) -> list[str]:
    if values.ndim == 2 and values.shape[1] > 1 and np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all():
        values = values.argmax(1)
    if values.shape not in ((count,), (count, 1)):
        raise UserError(
            f"{source} has {count:,} images, and labels of shape {values.shape}. "
            "Give each image one label: a number, a string, or a row of zeros with a single 1."
        )
    return [label_of(cell_of(value), source) for value in values.ravel().tolist()]


def _listed_file(path: Path, name: object) -> Path:
    """A device or a pipe would be read for ever."""
    if isinstance(name, bytes) and ((file := Path(os.fsdecode(name))).is_file() or not file.exists()):
        return file
    raise UserError(f"{path} lists {name!r:.200}, which is not an image file. Save the images as one array.")


def _names_of(path: Path, arrays: list[str], split: str) -> dict[str, str]:
    found = _names_by_split(path, arrays)
    if split not in found and len(found) > 1:
        raise UserError(f"{path} has several splits, but none for {split}. Save the images to use as x and y.")
    return found.get(split) or next(iter(found.values()))


def _names_by_split(path: Path, arrays: list[str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    arrays = [name for name in arrays if name == IMAGE_LIST or not name.startswith(IMAGE_LIST)]
    for name in arrays:
        # x_train, X_train, trainX and train_images are all alike.
        words = set(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", _UNNAMED.get(name, name)))
        words = {word.lower() for word in words}
        split = next((split for split, own in _WORDS_OF_SPLIT.items() if words & own), "train")
        words -= _WORDS_OF_SPLIT[split]
        role = next((role for role, own in _WORDS_OF_ROLE.items() if words and words <= own), None)
        if role and (other := found.setdefault(split, {}).setdefault(role, name)) != name:
            raise UserError(f"{path} has both {other!r} and {name!r}. Save it with one of them.")
    if not (found := {split: names for split, names in found.items() if "images" in names}):
        raise UserError(
            f"{path} has no images under a known name, only {listed(arrays) or 'nothing'}. Name the arrays x and y, "
            "images and labels, or x_train, y_train, x_test and y_test."
        )
    return found


@contextmanager
def _opened(path: Path) -> Iterator[np.lib.npyio.NpzFile]:
    with _explained(path), path.open("rb") as stored, np.lib.npyio.NpzFile(stored, allow_pickle=False) as file:
        check_zip(path, cast(zipfile.ZipFile, file.zip))
        yield file


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise UserError(
            f"{path} does not fit in memory, or is damaged ({error}). Save the images as files, in class folders."
        ) from error
    except (*DAMAGED_ARCHIVE, KeyError, NotImplementedError, OSError, ValueError) as error:
        if "allow_pickle" in str(error):
            raise UserError(
                f"{path} holds Python objects, which are unsafe to load. Save the images as one array of numbers, "
                "and the labels as numbers or with .astype(str)."
            ) from None
        raise UserError(f"Cannot read {path} ({error}). Save it again with numpy.savez.") from error

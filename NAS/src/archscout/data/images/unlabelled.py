"""Images to predict, prepared, in the order of the input."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from archscout.data.images.arrays import choice_notes, is_npz, read_npz_images
from archscout.data.images.decoding import IMAGES_AT_A_TIME
from archscout.data.images.preprocessing import Preprocessing
from archscout.data.readers import Unlabelled
from archscout.data.readers.decoding import arriving_lines
from archscout.data.readers.folders import files_in
from archscout.data.readers.formats import check_kind
from archscout.data.readers.table import Row


def read_unlabelled_images(source: Path | None, preprocessing: Preprocessing) -> Unlabelled:
    """One image file, a folder at any depth or an .npz file. None is stdin, with a path on each line."""

    def chunks(images: Any, names: list[str]) -> Iterator[tuple[list[Any], list[Row]]]:
        for start in range(0, len(names), IMAGES_AT_A_TIME):
            part = slice(start, start + IMAGES_AT_A_TIME)
            yield list(preprocessing.many(images[part])), [[name] for name in names[part]]

    if source is None:
        return Unlabelled(["file"], lambda: (chunk for paths in _arriving() for chunk in chunks(paths, paths)), [])
    check_kind(source, "images")
    if source.is_dir():
        files, notes = files_in(source, "images")
        names = [file.relative_to(source).as_posix() for file in files]
        return Unlabelled(["file"], lambda: chunks(files, names), [f"{source.name}: {note}" for note in notes])
    if not is_npz(source):
        return Unlabelled(["file"], lambda: chunks([source], [str(source)]), [])
    images = read_npz_images(source, "test")
    notes = [f"{source.name}: {note}" for note in choice_notes(source, "test")]
    return Unlabelled(["index"], lambda: chunks(images, list(map(str, range(len(images))))), notes)


def _arriving() -> Iterable[list[str]]:
    return ([line.strip() for line in lines if line.strip()] for lines in arriving_lines(None))

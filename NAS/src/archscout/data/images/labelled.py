"""A user's images with their labels, from class folders or an .npz file, not yet decoded."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

from archscout.data.images.arrays import choice_notes, is_npz, read_npz, splits_in
from archscout.data.images.decoding import IMAGES_AT_A_TIME, Decoder
from archscout.data.images.preprocessing import Preprocessing
from archscout.data.progress import byte_progress
from archscout.data.readers import Chunk, Columns
from archscout.data.readers.folders import classes_in
from archscout.errors import UserError


class LabelledImages:
    """Nothing is read until it is asked for. `split` chooses among the arrays of an .npz file."""

    columns = Columns()

    def __init__(self, path: Path, split: str) -> None:
        if not (path.is_dir() or is_npz(path)):
            raise UserError(f"{path} has no labels. Give a folder with a folder for each class, or an .npz file.")
        self.path, self._split = path, split

    @property
    def name(self) -> Path:
        """For messages, in which the splits of one file must differ."""
        arrays = {} if self.path.is_dir() else splits_in(self.path)
        return Path(f"{self.path}[{arrays[self._split]}]") if len(arrays) > 1 and self._split in arrays else self.path

    @property
    def images(self) -> Sequence[Any]:
        return self._content[0]

    @property
    def notes(self) -> list[str]:
        return [f"{self.path.name}: {note}" for note in self._content[2]]

    def chunks(self) -> Iterator[Chunk]:
        images, labels, _ = self._content
        sizes = [image.stat().st_size if isinstance(image, Path) else image.nbytes for image in images]
        with byte_progress(f"Reading {self.path.name}", sum(sizes)) as report:
            done = 0
            for start in range(0, len(images), IMAGES_AT_A_TIME):
                part = slice(start, start + IMAGES_AT_A_TIME)
                yield Chunk(images[part], labels[part], None)
                report(done := done + sum(sizes[part]))

    @cached_property
    def _content(self) -> tuple[list[Any], list[str], list[str]]:
        if self.path.is_dir():
            return classes_in(self.path, "images")
        images, labels = read_npz(self.path, self._split)
        if not any(labels):
            raise UserError(f"{self.path} has no labelled examples. Each needs an image and a label.")
        notes = choice_notes(self.path, self._split)
        if unlabelled := labels.count(""):
            notes.append(f"Images skipped for having no label: {unlabelled:,}.")
        return list(compress(images, labels)), list(filter(None, labels)), notes


def with_own_splits(paths: dict[str, Path], *, test: bool) -> dict[str, Path]:
    """An .npz file's own validation and test arrays serve where no option names others."""
    data = paths["train"]
    own = {} if data.is_dir() or not is_npz(data) else splits_in(data)
    held_out = [split for split in own if "train" in own and (test or split != "test")]
    return {split: paths.get(split, data) for split in ("train", "validation", "test") if split in (*paths, *held_out)}


def prepared(chunks: Iterator[Chunk], preprocessing: Preprocessing) -> Iterator[Chunk]:
    """After an unreadable image the rest are only tried, so that the error can name them all."""
    decoder = Decoder(preprocessing)
    for chunk in chunks:
        images = decoder(chunk.items)
        if not decoder.failures:
            yield chunk._replace(items=images)
    decoder.check()

"""The data sets that can be asked for by name. A new one is a module that reads its parts, and an entry here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from archscout.data.examples import Item
from archscout.data.images.sizing import Survey
from archscout.data.named import cifar, demo, digits, sst, zhang
from archscout.data.readers import Columns
from archscout.data.readers.folders import Kind
from archscout.data.splits import MOST_VALIDATION_ROWS, split_rows
from archscout.data.store import Layout, Writer
from archscout.errors import UserError

_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class NamedSet:
    name: str
    label_names: tuple[str, ...]
    # As published. Without "validation", some of "train" is held out. "refit" stands in for validation in the refit.
    parts: tuple[str, ...]
    # A part's items, each with the number of its label.
    read: Callable[[str], Iterator[tuple[Item, int]]]
    # A part's files, downloaded if need be, but not read.
    locate: Callable[[str], list[Path]]
    default_vectors: str = "glove"
    pretokenised: bool = False
    # A file under the data folder that has GloVe's vectors for this set's words only.
    glove_extract: str | None = None
    published_rows: dict[str, int] | None = None
    most_validation: int = MOST_VALIDATION_ROWS
    images: Survey | None = None
    # Whether an image's mirror image has the same label.
    mirrorable: bool | None = None

    @property
    def kind(self) -> Kind:
        return "images" if self.images else "text"

    def files(self) -> list[Path]:
        return list(dict.fromkeys(path for part in self.parts for path in self.locate(part)))

    def chunks(self, part: str, notes: list[str]) -> Iterator[tuple[list[Item], list[int]]]:
        """Adds to `notes` if the part turns out not to be the published one."""
        examples, rows = self.read(part), 0
        while chunk := list(islice(examples, _CHUNK_ROWS)):
            rows += len(chunk)
            yield [item for item, _ in chunk], [label for _, label in chunk]
        if not rows:
            raise UserError(f"The {part} split of {self.name} has no examples. Replace its file with a whole copy.")
        if self.published_rows and (published := self.published_rows.get(part, rows)) != rows:
            notes.append(
                f"This is not the full {self.name}: its {part} file gives {rows:,} examples and the published one "
                f"{published:,}, so scores cannot be compared with published ones."
            )

    def fill(self, writer: Writer) -> Layout:
        notes: list[str] = []
        label_chunks, hash_chunks, rows_of_split = [], [], {}
        for part in self.parts:
            first = len(writer)
            for items, chunk_labels in self.chunks(part, notes):
                hash_chunks.append(writer.add(items))
                label_chunks.append(np.array(chunk_labels, np.int32))
            rows_of_split[part] = np.arange(first, len(writer))
        writer.check()
        labels = np.concatenate(label_chunks)
        if "validation" not in self.parts:
            hashes = np.concatenate(hash_chunks)
            train, groups = rows_of_split["train"], np.zeros_like(hashes)
            rows_of_split |= split_rows(
                train, labels, hashes, groups, validation=True, test=False, most_validation=self.most_validation
            )
            if not len(rows_of_split["validation"]):
                raise UserError(f"The train split of {self.name} is too small. Replace its file with a whole copy.")
        return Layout(labels, rows_of_split, self.label_names, Columns(), notes)


def _treebank(
    name: str, label_names: tuple[str, ...], read: Callable[[str], Iterator[tuple[str, int]]], rows: tuple[int, ...]
) -> NamedSet:
    return NamedSet(
        name,
        label_names,
        sst.PARTS,
        read,
        lambda part: [sst.locate_part(part).path],
        pretokenised=True,
        glove_extract="glove/glove.840B.300d.sst.txt.gz",
        published_rows=dict(zip(sst.PARTS, rows, strict=False)),
    )


def _csv_set(name: str, csv_set: zhang.CsvSet) -> NamedSet:
    return NamedSet(
        name,
        csv_set.label_names,
        zhang.PARTS,
        csv_set.read,
        lambda part: [csv_set.locate_part(part).path],
        published_rows=dict(zip(zhang.PARTS, csv_set.rows, strict=True)),
    )


NAMED_SETS = {
    entry.name: entry
    for entry in (
        NamedSet("demo", demo.LABEL_NAMES, demo.PARTS, demo.read, lambda _: demo.files(), "none", pretokenised=True),
        _treebank("sst", sst.LABEL_NAMES, sst.read, (318_582, 1_101, 2_210)),
        _treebank("sst-b", sst.BINARY_LABEL_NAMES, sst.read_binary, (98_794, 872, 1_821)),
        *(_csv_set(name, csv_set) for name, csv_set in zhang.SETS.items()),
        NamedSet(
            "demo-images",
            digits.LABEL_NAMES,
            digits.PARTS,
            digits.read,
            lambda _: [digits.file()],
            "none",
            images=Survey(1_797, *digits.SHAPE),
            mirrorable=False,
        ),
        NamedSet(
            "cifar10",
            cifar.LABEL_NAMES,
            cifar.PARTS,
            cifar.read,
            cifar.locate_part,
            "none",
            published_rows=cifar.PUBLISHED_ROWS,
            most_validation=5_000,
            images=Survey(60_000, *cifar.SHAPE),
            mirrorable=True,
        ),
    )
}


def named_set(name: str) -> NamedSet:
    if name.lower() not in NAMED_SETS:
        raise UserError(f"There is no data set named {name!r}. Choose one of: {', '.join(NAMED_SETS)}.")
    return NAMED_SETS[name.lower()]

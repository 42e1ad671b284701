"""Image architectures as text. Nothing here imports Keras.

A notation's numbers are the genes, in the order in which the space makes its decisions.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from archscout.spaces.notations import blocks, genetic, macro, motifs, nasbench
from archscout.spaces.settings import NetworkSettings
from general_controller.decisions import Genes

_SPACE_NOTE = re.compile(r"^[ \t]*#[ \t]*space[ \t]*[:=][ \t]*(\w+)", re.MULTILINE | re.IGNORECASE)


class _Notation(NamedTuple):
    read: Callable[[str], list[int]]
    write: Callable[[list[int]], str]
    # How text in this notation begins. Where that does not tell the space, the text has a note that does.
    opening: str | None


_NOTATIONS = {
    "genetic": _Notation(genetic.read, genetic.write, r"[01]-[01]{2}\b"),
    "nasbench": _Notation(nasbench.read, nasbench.write, r"[0-5][1-6]\b"),
    "nasnet": _Notation(partial(blocks.read, "nasnet"), partial(blocks.write, "nasnet"), r"normal\s*:|\w+\(\d\)\s*\+"),
    "micro": _Notation(partial(blocks.read, "micro"), partial(blocks.write, "micro"), None),
    "flat": _Notation(motifs.read_flat, motifs.write_flat, r"[cdsmai][cdsmai-]{9}"),
    "hierarchical": _Notation(motifs.read_hierarchical, motifs.write_hierarchical, r"[cdsmai][cdsmai-]{5}\s"),
    "macro": _Notation(macro.read, macro.write, None),
}


@dataclass(frozen=True)
class ImageArchitecture:
    """`notation` is in its one usual spelling. That leaves out a Nasbench cell's unused nodes."""

    space: str
    notation: str

    @classmethod
    def from_genes(cls, space: str, genes: Genes) -> "ImageArchitecture":
        return cls(space, _NOTATIONS[space].write(genes.tolist()))

    @classmethod
    def read(cls, space: str, text: str) -> "ImageArchitecture":
        notation = _NOTATIONS[space]
        return cls(space, notation.write(notation.read(_bare(text))))

    @property
    def genes(self) -> Genes:
        return np.array(_NOTATIONS[self.space].read(self.notation), np.int32)

    def within(self, settings: NetworkSettings) -> NetworkSettings:
        own = {"layers": len(self.notation.splitlines())} if self.space == "macro" else {}
        return settings.model_copy(update=own)

    def text(self) -> str:
        note = "" if _NOTATIONS[self.space].opening else f"# space: {self.space}\n"
        return f"{note}{self.notation}\n"


def noted_space(text: str) -> str | None:
    """The space that a `# space: NAME` line states."""
    note = _SPACE_NOTE.search(text)
    return note[1].lower() if note else None


def apparent_space(text: str) -> str | None:
    """The image space whose notation begins as `text` does."""
    bare = _bare(text)
    return next((space for space, each in _NOTATIONS.items() if each.opening and re.match(each.opening, bare)), None)


def _bare(text: str) -> str:
    return re.sub(r"#.*", "", text).strip().lower()

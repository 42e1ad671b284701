"""Flat and Hierarchical: a character for each pair of nodes, in the order 01 02 ... 12 13 ..., with - for no edge."""

import re
from itertools import combinations, islice

from general_controller.decisions import ArchitectureError

FLAT_NODES, MOTIF_NODES, CELL_NODES = 11, 4, 5
PRIMITIVES = {"c": "conv1", "d": "depthwise3", "s": "sep3", "m": "max", "a": "avg", "i": "id"}
MOTIFS = "123456"


def pairs(nodes: int) -> list[tuple[int, int]]:
    return list(combinations(range(nodes), 2))


def _offers(nodes: int, characters: str) -> list[str]:
    """What each pair may take. Neighbours always have an edge, so the graph stays connected."""
    return [characters + ("-" if target > source + 1 else "") for source, target in pairs(nodes)]


_FLAT = _offers(FLAT_NODES, "".join(PRIMITIVES))
_HIERARCHICAL = _offers(MOTIF_NODES, "".join(PRIMITIVES)) * len(MOTIFS) + _offers(CELL_NODES, MOTIFS)


def read_flat(text: str) -> list[int]:
    return _read(text, _FLAT)


def read_hierarchical(text: str) -> list[int]:
    return _read(text, _HIERARCHICAL)


def write_flat(genes: list[int]) -> str:
    """A group for each node's outgoing edges."""
    return _write(genes, _FLAT, list(range(FLAT_NODES - 1, 0, -1)))


def write_hierarchical(genes: list[int]) -> str:
    """A group for each motif, then one for the cell."""
    return _write(genes, _HIERARCHICAL, [len(pairs(MOTIF_NODES))] * len(MOTIFS) + [len(pairs(CELL_NODES))])


def _read(text: str, offers: list[str]) -> list[int]:
    characters = re.sub(r"[\s,;]", "", text)
    if len(characters) != len(offers):
        raise ArchitectureError(f"It has {len(characters):,} characters but needs {len(offers)}, one for each edge.")
    for place, (character, offered) in enumerate(zip(characters, offers, strict=True), 1):
        if character not in offered:
            raise ArchitectureError(
                f"Character {place} is {character!r}, but that edge takes one of {' '.join(offered)}."
            )
    return list(map(str.index, offers, characters))


def _write(genes: list[int], offers: list[str], groups: list[int]) -> str:
    characters = (offered[gene] for offered, gene in zip(offers, genes, strict=True))
    return " ".join("".join(islice(characters, size)) for size in groups)

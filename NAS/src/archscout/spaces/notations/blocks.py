"""The cells of Nasnet and micro, as five blocks each: `normal: sep5(0)+sep3(1); ...` and `reduction: ...`."""

import re
from itertools import product

from general_controller.decisions import ArchitectureError

BLOCKS = 5
SIDES = ("left", "right")

_NASNET = ("id", "sep3", "sep5", "sep7", "avg", "max", "1x7_7x1")
_MICRO = ("sep3", "sep5", "avg", "max", "id")
OPERATIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "nasnet": {"normal": (*_NASNET, "dil3"), "reduction": _NASNET},  # A dilated convolution cannot stride.
    "micro": {"normal": _MICRO, "reduction": _MICRO},
}

_TERM = re.compile(r"(\w+)\(([0-9])\)")


def read(space: str, text: str) -> list[int]:
    words = re.findall(r"[^\s;,+]+", re.sub(r"^normal\s*:|reduction\s*:", " ", text))
    places = list(product(OPERATIONS[space], range(BLOCKS), SIDES))
    if len(words) != len(places):
        raise ArchitectureError(
            f"It has {len(words)} terms but needs {len(places)}: {BLOCKS} blocks such as sep5(0)+sep3(1) "
            "for the normal cell, then as many for the reduction cell."
        )
    genes = []
    for word, (kind, block, _) in zip(words, places, strict=True):
        term, offered = _TERM.fullmatch(word), OPERATIONS[space][kind]
        if not term or term[1] not in offered or int(term[2]) > block + 1:
            raise ArchitectureError(
                f"Block {block} of the {kind} cell has {word[:40]!r}. It takes OPERATION(STATE), "
                f"with a state from 0 to {block + 1} and one of {', '.join(offered)}."
            )
        genes += [int(term[2]), offered.index(term[1])]
    return genes


def write(space: str, genes: list[int]) -> str:
    numbers = iter(genes)

    def term(offered: tuple[str, ...]) -> str:
        state = next(numbers)
        return f"{offered[next(numbers)]}({state})"

    return "\n".join(
        f"{kind}: " + "; ".join(f"{term(offered)}+{term(offered)}" for _ in range(BLOCKS))
        for kind, offered in OPERATIONS[space].items()
    )

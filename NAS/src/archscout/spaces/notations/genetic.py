"""Genetic's bits: for each stage, a group for each node from the second on, listing its edges from nodes 1, 2, ..."""

import re

from general_controller.decisions import ArchitectureError

STAGE_NODES = (3, 4, 5)

_FORM = " ".join("-".join("x" * size for size in range(1, nodes)) for nodes in STAGE_NODES)


def read(text: str) -> list[int]:
    bits = re.sub(r"[\s|,-]", "", text)
    if len(bits) != _FORM.count("x") or set(bits) - {"0", "1"}:
        raise ArchitectureError(f"It needs {_FORM.count('x')} bits, each 0 or 1, in the form {_FORM}.")
    return list(map(int, bits))


def write(genes: list[int]) -> str:
    return _FORM.replace("x", "{}").format(*genes)

"""The work that any Keras layers do, counted as TensorFlow runs them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass
class Work:
    multiply_adds: int = 0  # in matrix products and convolutions
    operations: int = 0


@contextmanager
def counting_work() -> Iterator[Work]:
    """Of what TensorFlow runs eagerly meanwhile, whichever layer asks for it and however often it loops."""
    from tensorflow.python.framework import op_callbacks
    from tensorflow.python.util.compat import as_str

    work = Work()

    def count(kind: str | bytes, inputs: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> None:
        work.operations += 1
        if rule := _MULTIPLY_ADDS.get(as_str(kind)):  # Some operations give their name as bytes.
            named = dict(zip(attributes[::2], attributes[1::2], strict=True))
            work.multiply_adds += rule(named, *(tuple(each.shape) for each in (*outputs, *inputs)))

    op_callbacks.add_op_callback(count)
    try:
        yield work
    finally:
        op_callbacks.remove_op_callback(count)


def _product(attributes: dict[str, Any], result: tuple[int, ...], left: tuple[int, ...], *_: Any) -> int:
    return math.prod(result) * left[-2 if attributes.get("transpose_a") or attributes.get("adj_x") else -1]


def _einsum(attributes: dict[str, Any], result: tuple[int, ...], left: tuple[int, ...], *others: Any) -> int:
    terms, _, kept = attributes["equation"].partition("->")
    head, _, tail = terms.partition(",")[0].partition("...")
    sizes = dict(zip(head, left, strict=False)) | dict(zip(tail[::-1], left[::-1], strict=False))
    return len(others) * math.prod(result) * math.prod(size for axis, size in sizes.items() if axis not in kept)


# From an operation's attributes, and the shapes of its result and its inputs.
_MULTIPLY_ADDS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("MatMul", "BatchMatMulV2", "BatchMatMulV3"), _product),
    **dict.fromkeys(("Conv2D", "Conv3D"), lambda _, result, __, kernel: math.prod(result + kernel[:-1])),
    "DepthwiseConv2dNative": lambda _, result, __, kernel: math.prod(result + kernel[:2]),
    "Conv2DBackpropInput": lambda _, __, ___, kernel, source: math.prod(source + kernel[:-1]),
    "Einsum": _einsum,
}

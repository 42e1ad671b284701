"""Differentiation for code that walks backwards by hand."""

from collections.abc import Callable
from functools import partial
from typing import Any

from keras import ops

from archscout.networks.annotations import Tensor


def pull_back(function: Callable[..., Tensor], inputs: tuple[Any, ...], upstream: Tensor) -> tuple[Any, ...]:
    """The gradient for each of `inputs`, given the gradient `upstream` for the function's output."""
    return ops.grad(lambda *values: ops.sum(function(*values) * upstream), tuple(range(len(inputs))))(*inputs)


@ops.custom_gradient
def product(left: Tensor, right: Tensor) -> Any:
    """A matrix product, of two matrices or of two stacks of them, whose gradient is as fast as itself."""

    def gradient(upstream: Tensor) -> tuple[Tensor, Tensor]:
        return product_gradients(left, right, upstream)

    return ops.matmul(left, right), gradient


def product_gradients(left: Tensor, right: Tensor, upstream: Tensor) -> tuple[Tensor, Tensor]:
    """XLA's fast CPU products cannot read their left side crosswise, so the narrower factor is transposed first."""
    crosswise = partial(ops.swapaxes, axis1=-1, axis2=-2)
    if len(left.shape) == 2 and left.shape[-1] > upstream.shape[-1]:
        d_right = crosswise(ops.matmul(crosswise(upstream), left))
    else:
        d_right = ops.matmul(crosswise(left), upstream)
    return ops.einsum("...ik,...jk->...ij", upstream, right), d_right

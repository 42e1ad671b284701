"""Classic features of an image: a thumbnail, and histograms of oriented gradients."""

import numpy as np
from numpy.typing import NDArray

from archscout.data.examples import Examples

_MOST_SIDE = 32  # Larger images are shrunk first.
_THUMBNAIL_SIDE = 8
_CELLS, _POOLED_CELLS = 8, 6  # along a side
_DIRECTIONS = 12  # around the full circle, so that a mirror image differs
_PIXELS_AT_ONCE = 200_000


def features_of(examples: Examples, mirrored: bool = False) -> NDArray[np.float32]:
    """A row for each example. There must be at least one."""
    at_once = max(1, _PIXELS_AT_ONCE // int(examples.sizes[0]))
    batches = (
        np.stack(chunk[first : first + at_once])
        for chunk in examples.chunks()
        for first in range(0, len(chunk), at_once)
    )
    return np.concatenate([_features(batch[:, :, ::-1] if mirrored else batch) for batch in batches])


def _features(images: NDArray[np.uint8]) -> NDArray[np.float32]:
    planes = _shrunk(images.transpose(0, 3, 1, 2).astype(np.float32, order="C"), _MOST_SIDE)
    parts = _shrunk(planes, _THUMBNAIL_SIDE), _oriented_gradients(planes.mean(1))
    return np.concatenate([part.reshape(len(images), -1) for part in parts], axis=1)


def _oriented_gradients(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    count, height, width = grey.shape
    padded = np.pad(grey, [(0, 0), (1, 1), (1, 1)], "edge")
    down, right = padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1], padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
    direction = np.rint(np.arctan2(down, right) * (_DIRECTIONS / (2 * np.pi))).astype(np.int32) % _DIRECTIONS
    row, column = (np.arange(side) * _CELLS // side for side in (height, width))
    histogram = np.arange(count)[:, None, None] * _DIRECTIONS + direction
    places = (histogram * _CELLS + row[:, None]) * _CELLS + column
    sums = np.bincount(places.ravel(), np.sqrt(down**2 + right**2).ravel(), count * _DIRECTIONS * _CELLS**2)
    pooled = _shrunk(sums.astype(np.float32).reshape(count, _DIRECTIONS, _CELLS, _CELLS), _POOLED_CELLS)
    # A cell's directions count relative to its contrast. The added part keeps flat cells from amplifying noise.
    contrast = pooled.sum(1, keepdims=True)
    return np.sqrt(pooled / (contrast + 0.5 * contrast.mean((2, 3), keepdims=True) + 1))


def _shrunk(planes: NDArray[np.float32], most_side: int) -> NDArray[np.float32]:
    """With the last two axes no longer than this."""
    height, width = planes.shape[-2:]
    if max(height, width) <= most_side:
        return planes
    return _averages(height, most_side) @ (planes @ _averages(width, most_side).T)


def _averages(length: int, most: int) -> NDArray[np.float32]:
    """The matrix of a linear filter that shrinks a line."""
    count = min(length, most)
    distance = np.abs((np.arange(length) + 0.5) * count / length - (np.arange(count)[:, None] + 0.5))
    weights = np.maximum(1 - distance, 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)

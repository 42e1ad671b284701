"""Made-up inputs, on which a converted model is compared with the trained one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def random_ids(lengths: Sequence[int], max_length: int, words: int) -> NDArray[np.int32]:
    """A padded row for each length."""
    kept = np.minimum(lengths, max_length)
    ids = np.random.default_rng(0).integers(1, words, (len(kept), kept.max()), np.int32)
    ids[np.arange(kept.max()) >= kept[:, None]] = 0
    return ids


def random_pixels(count: int, shape: tuple[int, int, int]) -> NDArray[np.uint8]:
    return np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from archscout.data.images.augmentation import Augmentation

FILL = (200.2, 201.0, 201.8)


def copies(height, width, channels, count):
    image = np.arange(height * width * channels, dtype=np.uint8).reshape(height, width, channels)
    return image, np.repeat(image[None], count, axis=0)


@pytest.mark.parametrize("padding", ["reflect", "zeros"])
def test_every_crop_of_the_padded_image_and_its_mirror_image_occurs_and_no_other(padding):
    image, batch = copies(5, 6, 3, 1000)
    padded = np.pad(image, ((2,), (2,), (0,)), "reflect")
    if padding == "zeros":
        padded[:] = (200, 201, 202)
        padded[2:-2, 2:-2] = image
    crops = [padded[top : top + 5, left : left + 6] for top, left in itertools.product(range(5), repeat=2)]
    changed = Augmentation(2, True, padding=padding)(batch, np.random.default_rng(0), FILL)
    assert {one.tobytes() for one in changed} == {crop[:, ::way].tobytes() for crop in crops for way in (1, -1)}


def test_cutout_blanks_one_square_that_may_overhang():
    image, batch = copies(8, 8, 3, 300)
    changed = Augmentation(cutout=4)(batch, np.random.default_rng(0), FILL)
    blank = (changed != image).any(axis=3)
    assert (changed[blank] == (200, 201, 202)).all()
    heights, widths = blank.any(axis=2).sum(axis=1), blank.any(axis=1).sum(axis=1)
    assert set(heights) == set(widths) == {2, 3, 4}
    assert (blank.sum(axis=(1, 2)) == heights * widths).all()


@given(
    shape=st.tuples(st.integers(1, 7), st.integers(1, 7), st.sampled_from([1, 3])),
    augmentation=st.builds(
        Augmentation, st.integers(0, 9), st.booleans(), st.integers(0, 9), st.sampled_from(["reflect", "zeros"])
    ),
)
def test_any_size_keeps_its_shape_follows_the_seed_and_leaves_the_input_alone(shape, augmentation):
    image, batch = copies(*shape, 3)
    first, second = (augmentation(batch, np.random.default_rng(1), FILL[: shape[2]]) for _ in range(2))
    assert (first.shape, first.dtype) == (batch.shape, np.uint8)
    assert np.array_equal(first, second)
    assert (batch == image).all()

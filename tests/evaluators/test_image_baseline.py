"""The image baseline, and the test of mirroring."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits

from archscout.data.examples import Examples
from archscout.evaluators import image_baseline
from archscout.evaluators.image_baseline import ImageBaseline, mirroring_is_safe

# Each is some lines through points in a square of side 10.
SHAPES = {
    "left": [[(10, 5), (0, 5)], [(3, 2), (0, 5), (3, 8)]],
    "right": [[(0, 5), (10, 5)], [(7, 2), (10, 5), (7, 8)]],
    "up": [[(5, 10), (5, 0)], [(2, 3), (5, 0), (8, 3)]],
    "box": [[(0, 0), (10, 0), (10, 10), (0, 10), (0, 0)]],
    "cross": [[(0, 0), (10, 10)], [(0, 10), (10, 0)]],
}


def examples_of(images, labels):
    chunks = [images[first : first + 70] for first in range(0, len(images), 70)]
    sizes = np.full(len(images), images[0, ..., 0].size, np.int32)
    return Examples(lambda: chunks, np.arange(len(images)), np.asarray(labels, np.int32), sizes)


def data_of(train, validation=None):
    names = tuple(map(str, range(train.labels.max() + 1)))
    return SimpleNamespace(label_names=names, train=train, validation=validation, added_for_refit=validation)


def digits(rows=slice(None)):
    found = load_digits()
    return examples_of((found.images[rows, ..., None] * 15).astype(np.uint8), found.target[rows])


def drawings(names, count, side=32, seed=0):
    """Shapes or letters at random places, on noise."""
    rng, labels, images = np.random.default_rng(seed), np.arange(count) % len(names), []
    for label in labels:
        image, place = Image.fromarray(rng.integers(0, 40, (side, side), np.uint8)), rng.integers(0, side - 11, 2)
        for line in SHAPES.get(names[label], []):
            ImageDraw.Draw(image).line((place + line).ravel().tolist(), 255)
        if names[label] not in SHAPES:
            ImageDraw.Draw(image).text(place.tolist(), names[label], 255)
        images.append(np.asarray(image)[..., None])
    return examples_of(np.stack(images), labels)


def test_it_reads_digits_and_predicts_in_order_across_chunks(monkeypatch):
    monkeypatch.setattr(image_baseline, "_MOST_IMAGES", 600)
    validation, test = digits(slice(400, 500)), digits(slice(500, None))
    fitted = ImageBaseline(data_of(digits(slice(400)), validation), False, None)
    assert fitted.rows_used == fitted.rows_available == 500
    assert np.mean(fitted.validation_predictions == validation.labels) > 0.85
    assert np.mean(fitted.predict(test) == test.labels) > 0.9


def test_without_time_it_learns_from_a_sample_and_still_predicts_all_of_validation():
    fitted = ImageBaseline(data_of(digits(slice(1000)), digits(slice(1000, None))), False, 0)
    assert fitted.rows_used < 600 < fitted.rows_available
    assert len(fitted.validation_predictions) == 797


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 50, 3), (70, 9, 1)])
def test_any_shape_works_and_balancing_finds_a_rare_class(shape):
    labels = (np.arange(100) % 20 == 0).astype(int)
    brightness = np.where(labels, 100, np.arange(100) % 10 * 10).astype(np.uint8)
    examples = examples_of(brightness[:, None, None, None] * np.ones(shape, np.uint8), labels)
    assert ImageBaseline(data_of(examples, examples), True, None).predict(examples)[labels == 1].all()


@pytest.mark.parametrize(
    ("names", "count", "safe"),
    [
        (["up", "box", "cross"], 600, True),
        (["up", "box", "cross"], 20, False),
        (["left", "right"], 600, False),
        (["left", "right", "up", "box", "cross"], 1000, False),
        ("bdpq", 800, False),
        ("FGJKLR", 900, False),
    ],
)
def test_mirroring_is_safe_only_for_enough_symmetric_shapes(names, count, safe):
    assert mirroring_is_safe(data_of(drawings(names, count))) is safe


@pytest.mark.parametrize("count", [150, 1400])
def test_digits_are_not_mirrored(count):
    assert not mirroring_is_safe(data_of(digits(slice(count))))


def test_photos_are_mirrored(real_data):
    with np.load(real_data / "cifar10/train_1.npz") as arrays:
        photos = examples_of(arrays["x_train"], arrays["y_train"].ravel())
    for draw in np.arange(4000).reshape(2, -1):
        assert mirroring_is_safe(data_of(photos.select(draw)))

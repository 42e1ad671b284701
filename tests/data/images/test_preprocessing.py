import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

from archscout.data.images.preprocessing import Preprocessing, Standardisation, as_images
from archscout.errors import UserError

COLOUR = np.random.default_rng(0).integers(256, size=(6, 10, 3), dtype=np.uint8)
GREY = COLOUR[..., :1]
AS_IT_IS = Preprocessing(6, 10, 3)


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def distance(first, second):
    return np.abs(first.astype(int) - second).max()


@pytest.mark.parametrize(
    "form",
    [
        lambda: COLOUR.transpose(2, 0, 1),
        lambda: COLOUR / 255,
        lambda: (COLOUR / 255).astype(np.float16),
        lambda: COLOUR.astype(np.float32),
        lambda: COLOUR.astype(np.int64),
        lambda: (COLOUR.astype(np.uint16) * 257).astype(">u2"),
        lambda: Image.fromarray(COLOUR),
        lambda: saved(Image.fromarray(COLOUR).convert("RGBA")),
        lambda: saved(Image.fromarray(COLOUR).convert("CMYK"), "TIFF"),
        lambda: saved(Image.fromarray(COLOUR).quantize(), "GIF"),
        lambda: saved(COLOUR, "BMP"),
        lambda: saved(COLOUR, "WEBP", lossless=True),
    ],
)
def test_every_form_of_a_colour_image_gives_its_pixels(form):
    assert np.array_equal(AS_IT_IS(form()), COLOUR)


@pytest.mark.parametrize(
    "form",
    [
        lambda grey: grey,
        lambda grey: saved(Image.fromarray(grey).convert("LA")),
        lambda grey: saved(Image.fromarray(grey).convert("RGB")),
        lambda grey: saved(grey.astype(np.uint16) * 257),
        lambda grey: saved(grey.astype(np.uint16) * 257, "TIFF"),
        lambda grey: saved(grey.astype(np.uint16) * 257, "PPM"),
        lambda grey: saved((grey / 255).astype(np.float32), "TIFF"),
    ],
)
def test_every_form_of_a_grey_image_gives_its_pixels_in_each_channel(form):
    assert np.array_equal(Preprocessing(6, 10, 1)(form(GREY[..., 0])), GREY)
    assert np.array_equal(AS_IT_IS(form(GREY[..., 0])), GREY.repeat(3, axis=2))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_an_image_is_turned_as_its_exif_says(kind, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(np.rot90(COLOUR, turns), kind, exif=exif, lossless=True)
    assert np.array_equal(AS_IT_IS(file), COLOUR)
    assert np.array_equal(AS_IT_IS(Image.open(io.BytesIO(file))), COLOUR)


def test_transparency_shows_white_unless_the_drawing_is_white():
    prepare = Preprocessing(1, 3, 1)
    black_ink = np.array([[[0, 0, 0, alpha] for alpha in (0, 51, 255)]], np.uint8)
    assert prepare(saved(black_ink)).ravel().tolist() == [255, 204, 0]
    assert prepare(saved(black_ink | np.uint8([255, 255, 255, 0]))).ravel().tolist() == [0, 51, 255]
    palette = Image.fromarray(np.uint8([[0, 1, 0]]))
    palette.putpalette([0, 0, 0, 9, 9, 9])
    assert prepare(saved(palette, transparency=0)).ravel().tolist() == [255, 9, 255]


def test_resizing_keeps_the_edges_and_averages_fine_detail():
    stripes = np.tile(np.uint8([0, 200]), (40, 200))
    stripes[:, :100] = 255
    assert distance(Preprocessing(2, 8, 1)(stripes)[0, [0, 4, 7], 0], np.array([255, 100, 100])) <= 1


def test_a_large_jpeg_is_decoded_small_and_looks_the_same():
    file = saved(Image.fromarray(COLOUR).resize((1600, 1100), Image.Resampling.BICUBIC), "JPEG", quality=95)
    prepare = Preprocessing(24, 32, 3)
    assert prepare.decode(file).shape == (275, 400, 3)
    assert distance(prepare(file), prepare(Image.open(io.BytesIO(file)))) <= 3


@pytest.mark.filterwarnings("error")
def test_a_photo_of_200_million_pixels_is_read_upright_and_without_a_warning():
    photo, turned = Image.new("L", (16_320, 12_240)), Image.Exif()
    photo.paste(255, (0, 0, 8160, 12_240))
    turned[ExifTags.Base.Orientation] = 6
    prepare = Preprocessing(8, 6, 1)
    decoded = prepare.decode(saved(photo, "JPEG", exif=turned))
    assert decoded.shape == (2040, 1530, 1)
    assert prepare.fit(decoded)[[0, -1], 0, 0].tolist() == [255, 0]


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (COLOUR / 127.5 - 1, "values run from -"),
        (COLOUR.astype(int) * 4, "values run from"),
        (np.full((4, 4), np.nan), "from nan"),
        (np.zeros((5, 6, 7)), r"shape is \(5, 6, 7\)"),
        ([[1, 2], [3]], "rows differ"),
        (None, "no pixels"),
        (b"", "empty, damaged or not an image"),
        ("a fine film", "a fine film: No such file"),
        ("photo.HEIC", "HEIC is not supported"),
    ],
)
def test_what_is_no_image_is_refused_with_the_cause(image, cause):
    with pytest.raises(UserError, match=cause):
        AS_IT_IS(image)


def test_many_keeps_the_order_and_names_every_failure():
    images = [np.full((side, side), side, np.uint8) for side in range(5, 12)]
    assert AS_IT_IS.many(images)[:, 0, 0, 0].tolist() == list(range(5, 12))
    assert AS_IT_IS.many([]).shape == (0, 6, 10, 3)
    with pytest.raises(UserError, match=r"(?s)2 images cannot.*index 0.*index 8"):
        AS_IT_IS.many([b"", *images, saved(COLOUR)[:-60]])


@pytest.mark.parametrize(
    ("shape", "channels", "count"),
    [
        ((8, 8), 3, 1),
        ((20, 30, 3), 1, 1),
        ((3, 20, 30), 3, 1),
        ((3, 8, 8), 1, 3),
        ((5, 20, 30), 3, 5),
        ((2, 3, 9, 9), 3, 2),
    ],
)
def test_one_image_is_told_from_several(shape, channels, count):
    prepare = Preprocessing(8, 8, channels)
    assert len(prepare.many(as_images(np.zeros(shape), prepare))) == count


def test_a_dark_image_among_floats_to_255_stays_dark():
    batch = np.stack([np.ones((6, 10, 3)), np.full((6, 10, 3), 200.0)])
    assert AS_IT_IS.many(as_images(batch, AS_IT_IS))[:, 0, 0, 0].tolist() == [1, 200]


def test_standardising_by_channel_and_by_image():
    pixels = np.stack([COLOUR, np.full_like(COLOUR, 7)]).astype(np.float32)
    assert Standardisation((1, 3, 7), (2, 4, 8))(pixels)[1, 0, 0].tolist() == [3, 1, 0]
    varied, plain = Standardisation((1, 3, 7), (2, 4, 8), per_image=True)(pixels)
    assert (varied.mean(), varied.std()) == pytest.approx((0, 1), abs=1e-5)
    assert not plain.any()


def test_nothing_heavy_is_imported_to_evaluate_on_prepared_images():
    script = (
        "import sys; from archscout.data.datasets import *; "
        "assert list(load_for_evaluation('demo-images', Columns(), Columns(), (), Preprocessing(8, 8, 1))[0]); "
        "assert not {'PIL', 'sklearn', 'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

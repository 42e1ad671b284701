import io
import sys
import tarfile
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from archscout.data import fingerprint
from archscout.data.datasets import (
    Source,
    data_kind,
    fetch_data,
    load_for_evaluation,
    load_search_data,
    load_test,
    store_in_memory_data,
)
from archscout.data.images.image_set import prepare_images
from archscout.data.images.preprocessing import Preprocessing
from archscout.data.images.sizing import ImageRequest, Survey
from archscout.data.images.unlabelled import read_unlabelled_images
from archscout.data.readers import Columns, read_unlabelled
from archscout.errors import UserError

pytestmark = pytest.mark.usefixtures("cache")

X = np.random.default_rng(0).integers(256, size=(30, 6, 10, 3), dtype=np.uint8)
Y = np.arange(30) % 3
AS_IT_IS = Preprocessing(6, 10, 3)


@pytest.fixture
def folder(tmp_path):
    def folder(images=X, labels=Y, name="set"):
        for index, (image, label) in enumerate(zip(images, labels, strict=True)):
            (tmp_path / name / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(tmp_path / name / str(label) / f"{index:02}.png")
        return tmp_path / name

    return folder


@pytest.fixture
def npz(tmp_path):
    def npz(*unnamed, **arrays):
        np.savez(tmp_path / "set.npz", *unnamed, **arrays)
        return str(tmp_path / "set.npz")

    return npz


@pytest.fixture
def photos(tmp_path):
    """Large enough to be decoded at one scale for sizes up to 128, and at another above."""
    files = [tmp_path / f"photos/{index % 2}/{index:02}.jpg" for index in range(12)]
    for file, image in zip(files, X, strict=False):
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).resize((640, 520)).save(file)
    return files, [file.parent.name for file in files]


def pairs(images, labels):
    return sorted((image.tobytes(), str(label)) for image, label in zip(images, labels, strict=True))


def splits(source):
    data = load_search_data(source)
    parts = data.train, data.validation, load_test(source)
    return [pairs(part.items(), [data.label_names[label] for label in part.labels]) for part in parts]


def test_a_folder_is_split_three_ways_and_nothing_is_lost(folder):
    source = Source(str(folder()))
    data, found = load_search_data(source), splits(source)
    assert (data_kind(source), data.kind, data.image_shape, data.mirrorable) == ("images", "images", (6, 10, 3), None)
    assert list(map(len, found)) == [19, 5, 6]
    assert sorted(pair for split in found for pair in split) == pairs(X, Y)
    assert data.train.size == 19 * 60


@pytest.mark.parametrize(
    "form",
    [
        lambda npz: npz(X, Y),
        lambda npz: npz(x=X / 255, y=np.eye(3)[Y]),
        lambda npz: npz(images=X.transpose(0, 3, 1, 2), labels=Y[:, None].astype(float)),
        lambda npz: npz(X_train=X.astype(np.float32), Y_train=Y.astype(str), class_names=["unused"]),
        lambda npz: npz(trainX=X[::-1], trainY=Y[::-1].astype(bytes)),
        lambda _: store_in_memory_data((X, Y)),
        lambda _: store_in_memory_data((X.astype(int), np.eye(3)[Y])),
        lambda _: store_in_memory_data(([Image.fromarray(image) for image in X], list(map(str, Y)))),
        lambda _: store_in_memory_data(zip(X, Y, strict=True)),
        lambda _: store_in_memory_data({"images": X, "labels": Y.astype(object)}),
    ],
)
def test_arrays_in_any_form_give_the_splits_of_the_folder(form, npz, folder):
    assert splits(Source(form(npz))) == splits(Source(str(folder())))


def test_paths_in_python_are_read_as_a_folder_is(photos, tmp_path, monkeypatch):
    files, labels = photos
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        data = store_in_memory_data(([str(file.relative_to(tmp_path)) for file in files], labels))
    assert Path(data).stat().st_size < 5_000
    source = Source(data, images=ImageRequest((32, 32)))
    assert splits(source) == splits(replace(source, data=str(tmp_path / "photos")))
    Image.fromarray(X[-1]).save(files[0])
    stored = sorted(pair for split in splits(source) for pair in split)
    assert stored == pairs(map(Preprocessing(32, 32, 3), files), labels)


def test_a_list_of_arrays_is_not_held_in_memory(photos, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    images = [np.full((400 + index, 400, 3), index, np.uint8) for index in range(59)]
    images.insert(7, photos[0][0])
    source = Source(store_in_memory_data((images, np.arange(60) % 2)), images=ImageRequest((6, 10)))
    tracemalloc.start()
    try:
        stored = sorted(pair for split in splits(source) for pair in split)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10e6  # of 30 MB
    assert stored == pairs(map(AS_IT_IS, images), np.arange(60) % 2)


def test_a_table_of_image_files_is_not_trained_on_as_text():
    source = Source(store_in_memory_data(([f"img/cat {n}.JPG" for n in range(30)], Y)))
    with pytest.raises(UserError, match="lists image files"):
        load_search_data(source)
    assert load_search_data(replace(source, columns=Columns(text=("text",)))).kind == "text"


def test_a_files_own_splits_are_kept_and_an_option_replaces_one(npz, folder):
    path = npz(x_train=X[:20], y_train=Y[:20], x_val=X[18:24], y_val=Y[18:24], x_test=X[24:], y_test=Y[24:])
    assert splits(Source(path)) == [pairs(X[part], Y[part]) for part in np.split(np.arange(30), [18, 24])]
    assert (
        "Left out 2 images of set.npz[x_train] whose picture is also in set.npz[x_val]."
        in load_search_data(Source(path)).notes
    )
    assert splits(Source(path, test=str(folder(X[27:], Y[27:]))))[2] == pairs(X[27:], Y[27:])
    assert load_test(Source(path, test="none")) is None
    (chunk,), notes = load_for_evaluation(path, Columns(), Columns(), (), AS_IT_IS)
    assert pairs(chunk.items, chunk.labels) == pairs(X[24:], Y[24:])
    assert notes == ["set.npz: The test images are 'x_test'."]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"pictures": X}, "only 'pictures'"),
        ({"x": X}, "no labels for 'x'"),
        ({"x": X, "x_train": X, "y": Y}, "both 'x' and 'x_train'"),
        ({"x": X, "y": Y[1:]}, r"30 images, and labels of shape \(29,\)"),
        ({"x": X, "y": np.ones((30, 3))}, "one label"),
        ({"x": X, "y": Y.astype(object)}, "Python objects"),
        ({"x": X, "y": Y * 0}, "at least two classes"),
        ({"x": X.reshape(30, -1), "y": Y}, r"\(30, 180\)"),
        ({"x": (X - 128.0) / 64, "y": Y}, "unstandardised"),
    ],
)
def test_arrays_that_cannot_serve_are_refused(npz, arrays, cause):
    with pytest.raises(UserError, match=cause):
        load_search_data(Source(npz(**arrays)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (X, "no labels"),
        ((X.reshape(30, -1), Y), "not that of images"),
        (((X, Y), (X, Y[:, None])), "several pairs"),
        ((X[:2], [["a", "b"], ["a"]]), "multi-label"),
        (([X[0], None, X[1]], Y[:3]), "index 1"),
        (([X[0], "gone.png", "lost.png"], Y[:3]), r"(?s)^2 images.*gone\.png: there is no such file"),
    ],
)
def test_python_data_that_cannot_serve_is_refused(data, cause):
    with pytest.raises(UserError, match=cause):
        store_in_memory_data(data)


def test_an_untidy_folder_trains_on_what_prediction_would_see(folder):
    root = folder()
    photo, exif = Image.fromarray(X[0]).resize((900, 1200)), Image.Exif()
    exif[0x0112] = 6
    (root / "0/holiday").mkdir()
    photo.save(root / "0/holiday/A.JPG", exif=exif)
    photo.convert("CMYK").resize((50, 7)).save(root / "1/b.jpeg")
    photo.convert("1").resize((3, 3)).save(root / "2/c.Bmp")
    for stray in "0/notes.txt", "0/._00.png", "1/Thumbs.db", "cover.png":
        (root / stray).write_text("no image")
    files = [file for file in root.glob("*/**/*.*") if file.stat().st_size > 8]
    stored = [pair for split in splits(Source(str(root))) for pair in split]
    assert sorted(stored) == pairs(map(AS_IT_IS, files), [file.relative_to(root).parts[0] for file in files])
    assert "not image files in a class folder: 2," in load_search_data(Source(str(root))).notes[0]


def test_unreadable_images_of_every_split_are_named_together(folder, cache):
    root, test = folder(), folder(X[:3], Y[:3], "held")
    (root / "0/00.png").write_bytes((root / "0/00.png").read_bytes()[:-60])
    (root / "0/01.HEIC").write_text("ftyp")
    for number in range(9):
        (test / f"1/empty{number}.jpg").touch()
    with pytest.raises(UserError, match=r"(?s)^11 images.*00\.png.*HEIC is not.*empty7\.jpg.*and 1 more$"):
        load_search_data(Source(str(root), test=str(test)))
    assert {path.suffix for path in (cache / "datasets").iterdir()} == {".lock"}
    with pytest.raises(UserError, match=r"^9 images"):
        list(load_for_evaluation(str(test), Columns(), Columns(), (), AS_IT_IS)[0])


def test_equal_images_stay_in_one_split_and_the_size_does_not_move_any(folder):
    root = folder()
    for file in list(root.rglob("*.png")):
        Image.open(file).save(file.with_suffix(".bmp"))
    source = Source(str(root))
    assert all(split[::2] == split[1::2] for split in splits(source))
    small = replace(source, images=ImageRequest((2, 2), 1))
    assert load_search_data(small).image_shape == (2, 2, 1)
    assert np.array_equal(load_test(small).rows, load_test(source).rows)


def test_large_photos_keep_their_splits_at_a_large_size(photos, tmp_path):
    small, large = (Source(str(tmp_path / "photos"), images=ImageRequest((side, side))) for side in (32, 224))
    assert np.array_equal(load_test(small).rows, load_test(large).rows)
    assert np.array_equal(load_search_data(small).train.rows, load_search_data(large).train.rows)
    stored = sorted(pair for split in splits(large) for pair in split)
    assert stored == pairs(map(Preprocessing(224, 224, 3), photos[0]), photos[1])


def test_an_unchanged_folder_is_not_read_again_even_with_its_shape_spelt_out(folder, monkeypatch):
    monkeypatch.setattr(fingerprint, "REMEMBERED_FROM_BYTES", 0)
    source = Source(str(root := folder()))
    key = load_search_data(source).key
    with monkeypatch.context() as patch:
        patch.delattr(fingerprint, "_sha256")
        patch.delattr(Image, "open")
        assert load_search_data(replace(source, images=ImageRequest((6, 10), 3))).key == key
    (root / "0/03.png").rename(root / "1/03.png")
    assert load_search_data(source).key != key


@pytest.mark.parametrize(
    ("native", "pixels", "suited"),
    [
        ((8, 8), 1, (8, 8)),
        ((50, 75), np.inf, (50, 75)),
        ((3000, 4000), np.inf, (96, 128)),
        ((3000, 4000), 100 * 54 * 72 - 1, (48, 64)),
        ((4000, 3000), 1, (32, 24)),
        ((2, 4000), np.inf, (1, 128)),
    ],
)
def test_the_suited_size(native, pixels, suited):
    assert Survey(100, *native, 3).preprocessing(ImageRequest(pixels=pixels)).shape[:2] == suited


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_turned_photos_count_at_their_upright_size(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    for index in range(6):
        (tmp_path / f"set/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(X[index]).save(tmp_path / f"set/{index % 2}/{index}.{suffix}", exif=exif)
    assert load_search_data(Source(str(tmp_path / "set"))).image_shape == (10, 6, 3)


def test_twelve_bits_in_sixteen_keep_their_shades(folder):
    root = folder(np.rint(X[..., 0] * (4095 / 255)).astype(np.uint16))
    assert sorted(pair for split in splits(Source(str(root))) for pair in split) == pairs(X[..., 0], Y)
    assert prepare_images(load_search_data(Source(str(root)))).preprocessing == Preprocessing(6, 10, 1, white=4095)


def test_text_and_images_are_not_mixed(folder, tmp_path):
    images, table = str(folder()), store_in_memory_data((["so good", "so bad"], ["a", "b"]))
    refusals = {
        "--label and --encoding cannot be used with images": lambda: fetch_data(
            Source(images, Columns(label="a", encoding="b"))
        ),
        "parquet does not hold images": lambda: fetch_data(Source(images, test=table)),
        "set holds images": lambda: read_unlabelled(tmp_path / "set", Columns()),
        "^sst does not hold images": lambda: load_for_evaluation("sst", Columns(), Columns(), (), AS_IT_IS),
        "^cifar10 holds images": lambda: load_for_evaluation("cifar10", Columns(), Columns(), ()),
        "no class folders with image files": lambda: load_search_data(Source(f"{images}/0")),
    }
    for cause, attempt in refusals.items():
        with pytest.raises(UserError, match=cause):
            attempt()


@pytest.mark.parametrize(
    ("texts", "images", "chosen", "kind"),
    [
        (9, 1, None, "text"),
        (1, 9, None, "images"),
        (9, 1, "images", "images"),
        (0, 3, "text", "images"),
        (3, 0, "images", "text"),
        (8, 1, None, None),
        (4, 4, None, None),
        (250, 250, None, None),
    ],
)
def test_the_kind_of_a_folder(tmp_path, texts, images, chosen, kind):
    (tmp_path / "set/a").mkdir(parents=True)
    for name in "README", "cover.png", *(f"a/{n}.txt" for n in range(texts)), *(f"a/{n}.jpg" for n in range(images)):
        (tmp_path / "set" / name).touch()
    source = Source(str(tmp_path / "set"), kind=chosen)
    if kind:
        assert data_kind(source) == kind
    else:
        with pytest.raises(UserError, match=rf"text files \({texts}\) and image files \({images}\).*--space text"):
            data_kind(source)


def test_a_folder_of_both_kinds_is_read_as_the_kind_of_the_search_or_the_model(folder):
    root = folder(X[:18], Y[:18])
    for index, label in enumerate(Y):
        (root / f"{label}/mail{index}.txt").write_text(f"mail {index}")
    for kind, preprocessing, count in ("text", None, 30), ("images", AS_IT_IS, 18):
        data = load_search_data(Source(str(root), test="none", kind=kind))
        assert (data.kind, len(data.train) + len(data.validation)) == (kind, count)
        (chunk,), _ = load_for_evaluation(str(root), Columns(), Columns(), (), preprocessing)
        table = read_unlabelled_images(root, AS_IT_IS) if preprocessing else read_unlabelled(root, Columns())
        assert len(chunk.items) == sum(len(items) for items, _ in table.chunks()) == count


def test_images_to_predict_come_in_order_with_their_names(folder, npz, monkeypatch):
    def read(source):
        table = read_unlabelled_images(source, AS_IT_IS)
        rows = [(name, image) for images, names in table.chunks() for image, (name,) in zip(images, names, strict=True)]
        return table.header, [(name, int(np.flatnonzero((image == X).all(axis=(1, 2, 3)))[0])) for name, image in rows]

    root = folder(X[:4], Y[:4])
    assert read(root) == (["file"], [("0/00.png", 0), ("0/03.png", 3), ("1/01.png", 1), ("2/02.png", 2)])
    assert read(root / "1/01.png") == (["file"], [(str(root / "1/01.png"), 1)])
    npz(x=X[2:4] / 255)
    assert read(root.with_suffix(".npz")) == (["index"], [("0", 2), ("1", 3)])
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"2/02.png \r\n\n0/00.png")))
    assert read(None) == (["file"], [("2/02.png", 2), ("0/00.png", 0)])


def test_a_share_keeps_every_class_and_statistics_are_from_training_alone(npz):
    dark = X // 16
    data = load_search_data(
        Source(npz(x_train=dark, y_train=np.minimum(np.arange(30), 2), x_val=X, y_val=Y), test="none")
    )
    images = prepare_images(data, train_share=0.25, validation_share=0.5)
    assert np.bincount(images.train.labels).tolist() == [1, 1, 7]
    assert (len(images.validation), len(images.refit)) == (15, 39)
    assert np.array_equal(images.refit.take(np.array([38, 1])), [X[29], dark[1]])
    train = images.train.take(np.arange(9))
    assert images.standardisation.mean == pytest.approx(train.mean(axis=(0, 1, 2)))
    assert images.standardisation.deviation == pytest.approx(train.std(axis=(0, 1, 2)))
    assert "nearly black" in images.notes[0]


def test_demo_images_are_scikit_learns_digits():
    from sklearn.datasets import load_digits

    digits, found = load_digits(), splits(Source("demo-images"))
    assert list(map(len, found)) == [1154, 288, 355]
    expected = pairs(np.rint(digits.images * 255 / 16).astype(np.uint8), digits.target)
    assert sorted(pair for split in found for pair in split) == expected


def test_cifar_is_the_same_from_the_archive_as_from_arrays_and_a_sample_says_so(tiny_data):
    images = np.random.default_rng(0).integers(256, size=(6, 10, 32, 32, 3), dtype=np.uint8)
    (tiny_data / "cifar10").mkdir()
    with tarfile.open(tiny_data / "cifar10/cifar-10-binary.tar.gz", "w:gz") as archive:
        for batch, name in zip(images, [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"], strict=True):
            content = b"".join(bytes([n]) + image.transpose(2, 0, 1).tobytes() for n, image in enumerate(batch))
            entry = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    data, from_archive = load_search_data(Source("CIFAR10")), splits(Source("cifar10"))
    assert from_archive[2] == pairs(images[5], data.label_names)
    assert "not the full cifar10" in data.notes[0]
    (tiny_data / "cifar10/cifar-10-binary.tar.gz").write_text("cut off")
    with pytest.raises(UserError, match="damaged"):
        load_search_data(Source("cifar10"))
    for number, batch in enumerate(images[:5], 1):
        np.savez(tiny_data / f"cifar10/train_{number}.npz", x_train=batch, y_train=np.arange(10))
    np.savez(tiny_data / "cifar10/test.npz", x_test=images[5], y_test=np.arange(10))
    assert splits(Source("cifar10")) == from_archive


def test_the_real_cifar_test_split_is_whole(real_data):
    if not (real_data / "cifar10").is_dir():
        pytest.skip("needs CIFAR-10 in ARCHSCOUT_DATA")
    chunks, notes = load_for_evaluation("cifar10", Columns(), Columns(), (), Preprocessing(32, 32, 3))
    labels = [label for chunk in chunks for label in chunk.labels]
    assert (labels[:4], len(labels), notes) == (["cat", "ship", "ship", "airplane"], 10_000, [])

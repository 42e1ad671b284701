"""Delivering and using a model that reads images."""

import csv
import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from scipy.special import softmax

from archscout.cli.main import main
from archscout.errors import UserError
from archscout.models import image_intake
from archscout.models.classifier import Classifier
from archscout.models.delivery import Delivered, deliver
from archscout.models.parts import image_model_bytes
from models.tiny_model import LABELS, image_parts

PIXELS = np.random.default_rng(0).integers(0, 256, (7, 9, 12, 3), np.uint8)


@pytest.fixture(scope="module")
def pair():
    return image_parts(["nasbench", "micro"], head_dropout=0.5, drop_path=0.5, auxiliary_weight=0.4)


@pytest.fixture(scope="module")
def model(pair, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "model"
    deliver(pair, folder)
    return Classifier.load(folder)


@pytest.fixture
def photos(tmp_path):
    """Files of mixed sizes and modes in a folder for each class, in sorted order."""
    paths = [tmp_path / "photos" / name for name in ("10/a.png", "10/b.JPG", "2/c.png", "spam/d.png")]
    for number, (path, mode) in enumerate(zip(paths, ("RGB", "RGB", "L", "RGBA"), strict=True)):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PIXELS[number]).resize((12 + 20 * number, 9 + 5 * number)).convert(mode).save(path)
    (tmp_path / "photos/Thumbs.db").write_text("stray")
    return paths


def run(*arguments):
    main(list(map(str, arguments)))


def probabilities_of(predictions):
    return np.array([list(prediction["probabilities"].values()) for prediction in predictions])


def assert_matches_keras(parts, model, pixels):
    standardised = parts.standardisation(pixels.astype("float32"))
    members = [network.keras_model()(standardised).numpy() for network in parts.networks]
    for count in 1, len(pixels):
        probabilities, member_logits = model.outputs(list(pixels[:count]))
        np.testing.assert_allclose(member_logits, np.stack(members, 1)[:count], rtol=1e-3, atol=1e-4)
        np.testing.assert_allclose(probabilities, softmax(parts.mixture.logits(members), 1)[:count], atol=1e-3)


def test_onnx_matches_the_keras_layers_alone_and_in_batches(pair, model):
    assert_matches_keras(pair, model, PIXELS)


def test_a_grey_model_that_standardises_each_image_replaces_a_text_model(model_folder, tmp_path):
    parts, folder = image_parts(["genetic"], (9, 5, 1), per_image=True), shutil.copytree(model_folder, tmp_path / "m")
    delivered = deliver(parts, folder)
    assert sorted(path.name for path in folder.iterdir()) == ["model.json", "model.onnx"]
    assert delivered == Delivered(sum(path.stat().st_size for path in folder.iterdir()), None)
    assert_matches_keras(parts, Classifier.load(folder), PIXELS[:, :, :5, :1])
    with pytest.raises(UserError, match=r"bytes even with int8 weights, and the limit is 1,000. Raise --max-size"):
        deliver(parts, folder, 1000)


def test_a_size_limit_gives_int8_kernels(tmp_path):
    parts = image_parts(["genetic"], width=16)
    delivered = deliver(parts, tmp_path, image_model_bytes([parts.networks[0].program]) // 2)
    assert delivered.weights == Classifier.load(tmp_path).description.weights == "int8"


def test_the_file_is_standard_onnx_with_normalisation_folded_and_few_transposes(pair, model):
    file = onnx.load(model.folder / "model.onnx")
    onnx.checker.check_model(file, full_check=True)
    assert [opset.domain for opset in file.opset_import] == [""]
    assert onnx.helper.printable_value_info(file.graph.input[0]) == "%images[UINT8, batchx9x12x3]"
    counts = Counter(node.op_type for node in file.graph.node)
    assert counts["Transpose"] <= 2 * len(pair.networks)
    assert counts["Mul"] + counts["BatchNormalization"] < counts["Conv"] / 4


def test_the_estimate_is_a_little_above_the_size(pair, model):
    size = sum(path.stat().st_size for path in model.folder.iterdir())
    assert size <= image_model_bytes([network.program for network in pair.networks]) < 1.5 * size


def test_a_copy_reads_paths_from_stdin_and_prepares_them_as_training_did(pair, model, photos, tmp_path):
    shutil.copytree(model.folder, tmp_path / "elsewhere")
    code = """
import sys
from archscout.cli.main import main
main(["predict", "elsewhere", "--json"])
assert not {"tensorflow", "keras", "nni", "sklearn", "pandas", "onnx"} & set(sys.modules)
"""
    lines = "".join(f"{path}\n" for path in photos)
    done = subprocess.run([sys.executable, "-c", code], input=lines, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answers = list(map(json.loads, done.stdout.splitlines()))
    assert [(answer["file"], *answer["probabilities"]) for answer in answers] == [(str(p), *LABELS) for p in photos]
    expected = model.outputs(list(pair.preprocessing.many(photos)))[0]
    np.testing.assert_allclose(probabilities_of(answers), expected, atol=1e-5)


def test_every_form_of_an_image_gives_one_answer(model, photos):
    forms = [photos[0], str(photos[0]), photos[0].read_bytes(), Image.open(photos[0]), PIXELS[0]]
    (expected,) = model.predict(PIXELS[:1])
    assert [model.predict(form) for form in forms] == [[expected]] * len(forms)
    np.testing.assert_allclose(probabilities_of(model.predict(forms)), probabilities_of([expected] * 5), atol=1e-5)
    assert model.predict([]) == []
    assert model.latency(photos) > 0


def test_order_survives_chunks_and_batches(model, monkeypatch):
    alone = np.concatenate([model.outputs([image])[0] for image in PIXELS])
    monkeypatch.setattr(model.intake, "chunk_items", 5)
    monkeypatch.setattr(image_intake, "_PIXELS_PER_BATCH", 2 * 9 * 12)
    np.testing.assert_allclose(model.outputs(list(PIXELS))[0], alone, atol=1e-5)
    np.testing.assert_allclose(probabilities_of(model.predict(PIXELS)), alone, atol=1e-5)


def test_lines_and_out_name_the_file_or_the_index(model, photos, tmp_path, capsys):
    expected = [(found["label"], path.name) for found, path in zip(model.predict(photos), photos, strict=True)]
    run("predict", model.folder, tmp_path / "photos")
    lines = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    assert [(label, Path(file).name) for label, _, file in lines] == expected
    run("predict", model.folder, tmp_path / "photos", "--out", tmp_path / "out.csv")
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [(row["predicted_label"], Path(row["file"]).name) for row in rows] == expected
    np.savez(tmp_path / "arrays.npz", x=PIXELS)
    run("predict", model.folder, tmp_path / "arrays.npz", "--json")
    assert [int(json.loads(line)["index"]) for line in capsys.readouterr().out.splitlines()] == list(range(7))


def test_a_file_name_that_is_not_utf8_is_escaped(model, tmp_path, capsys):
    Image.fromarray(PIXELS[0]).save(tmp_path / "caf\udce9.png")
    run("predict", model.folder, tmp_path)
    run("predict", model.folder, tmp_path, "--out", tmp_path / "out.csv")
    assert r"caf\udce9.png" in capsys.readouterr().out
    assert r"caf\udce9.png" in (tmp_path / "out.csv").read_text()


def test_an_image_without_a_name_is_refused_by_its_index(model, monkeypatch):
    monkeypatch.setattr(model.intake, "chunk_items", 5)
    with pytest.raises(UserError, match="index 7"):
        model.predict([*PIXELS, None])


def test_evaluate_takes_class_folders_and_arrays(model, photos, tmp_path):
    right = [found["label"] == path.parent.name for found, path in zip(model.predict(photos), photos, strict=True)]
    scores = model.evaluate(tmp_path / "photos")
    assert (scores["accuracy"], scores["examples"]) == (np.mean(right), 4)
    labels = ["ham", *(found["label"] for found in model.predict(PIXELS[1:]))]
    scores = model.evaluate((PIXELS, labels))
    assert (scores["accuracy"], scores["unknown_labels"]) == (6 / 7, ["ham"])


def test_input_of_the_other_kind_is_refused(model, classifier, photos, tmp_path, capsys):
    (tmp_path / "texts.csv").write_text("words,kind\nw5 w6,10\nw7,spam\n")
    np.savez(tmp_path / "arrays.npz", x=PIXELS)
    for arguments in (
        ("predict", model.folder, tmp_path / "texts.csv"),
        ("predict", model.folder, photos[0], "--text", "words"),
        ("evaluate", model.folder, tmp_path / "texts.csv"),
        ("predict", classifier.folder, photos[0]),
        ("predict", classifier.folder, photos[0].parent),
        ("predict", classifier.folder, tmp_path / "arrays.npz"),
        ("evaluate", classifier.folder, tmp_path / "photos"),
    ):
        with pytest.raises(SystemExit, match="2"):
            run(*arguments)
        assert "image" in capsys.readouterr().err.replace(str(tmp_path), "")
    with pytest.raises(UserError, match="image"):
        model.predict("a fine film")
    for image in photos[0], PIXELS[0], Image.fromarray(PIXELS[0]):
        with pytest.raises(UserError, match="classifies texts"):
            classifier.predict(image)

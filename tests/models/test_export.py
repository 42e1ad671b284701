"""Exports, used as docs/export.md says: from raw input, in a process without archscout."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.tools import flatbuffer_utils
from PIL import Image
from scipy.special import softmax

import archscout
from archscout import SearchError, UserError
from archscout.cli.main import main
from archscout.data.images.preprocessing import Preprocessing
from archscout.data.text.corpus import EncodedTexts
from archscout.models.delivery import deliver
from archscout.models.export import litert_weights
from archscout.models.export.keras_file import open_keras
from archscout.models.export.litert_file import open_litert
from archscout.models.export.onnx_copy import open_onnx
from archscout.models.joint import Mixture
from archscout.runs.record.final_weights import keep_weights
from archscout.spaces.pyramid import Pyramid
from archscout.spaces.settings import IMAGE_SPACES
from archscout.spaces.text import text_decisions
from models.tiny_model import LABELS, PYRAMIDS, image_network, image_parts, texts_of, tiny_parts

MANUAL = (Path(__file__).parents[2] / "docs/export.md").read_text()
CODE = dict(re.findall(r"### (.*?)\n.*?```python\n(.*?)```", MANUAL, re.DOTALL))
RUNNING = {"onnx": CODE["Run ONNX"], "litert": CODE["Run LiteRT"], "keras": CODE["Run Keras"]}
PLAIN_PYTHON = os.environ.get("ARCHSCOUT_PLAIN_PYTHON", sys.executable)
SEEDS = range(5 if os.environ.get("ARCHSCOUT_SLOW") else 1)

# One token, one window, several, and more than the model reads.
TEXTS = [*texts_of([1, 8, 9, 23, 60]), "", "W7, w7 w7 and naïve words"]


def without(*modules):
    return f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"


def by_the_manual(reading, format, folder, inputs):
    """The probabilities of the first input alone, and of all in one batch."""
    python, barred = PLAIN_PYTHON, without("archscout", "tensorflow", "keras")
    if format == "keras":
        python, barred = sys.executable, without("archscout")
    program = CODE[reading] + RUNNING[format]
    twice = f"every = sys.argv\nfor sys.argv in every[:3], every:\n    exec({program!r})"
    done = subprocess.run([python, "-c", barred + twice, folder, *inputs], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answers = list(map(json.loads, done.stdout.splitlines()))
    assert {tuple(answer) for answer in answers} == {LABELS}
    found = np.array([list(answer.values()) for answer in answers])
    return found[:1], found[1:]


def make_run(parts, path, max_bytes=None):
    deliver(parts, path / "model", max_bytes)
    keep_weights(path, parts.networks, getattr(parts, "ngrams", None))
    return path


def in_keras(parts, texts):
    """Each window by itself through the networks' own Keras models, and the n-grams in NumPy."""
    tokens, lengths, _ = parts.tokeniser.encode(texts, parts.max_length)
    starts, (width, stride) = np.cumsum(lengths) - lengths, (parts.windows.length, parts.windows.stride)
    windows = [
        (text, tokens[start : start + length][number * stride :][:width])
        for text, (start, length, count) in enumerate(zip(starts, lengths, parts.windows.counts(lengths), strict=True))
        for number in range(count)
    ]
    ids = np.array([np.pad(window, (0, width - len(window))) for _, window in windows])
    shares = np.array([[len(window) * (owner == text) for owner, window in windows] for text in range(len(texts))])
    shares = shares / shares.sum(1, keepdims=True)
    members = [shares @ each.keras_model()([ids, np.sign(ids)]).numpy()[:, 0] for each in parts.networks]
    members += [parts.ngrams.logits(EncodedTexts(tokens, starts, lengths, labels=0 * lengths))] if parts.ngrams else []
    return softmax(parts.mixture.logits(members), 1)


def settled(network, images):
    """With these images' moments, without which a deep untrained network answers all alike, and with its logits."""
    model = network.keras_model()
    norms = [layer for layer in model.layers if hasattr(layer, "moving_mean")]
    for layer in norms:
        layer.momentum = 0.1
    model(images, training=True)
    moments = {f"{layer.name}/{each.name}": each.numpy() for layer in norms for each in layer.non_trainable_weights}
    return replace(network, weights=network.weights | moments), model(images).numpy()


def assert_exports_match(run, formats, reading, inputs, expected, tmp_path):
    assert np.ptp(expected, axis=0).max() > 0.002, "answers so alike would hide a fault"
    for format in formats:
        archscout.export(run, format=format, out=tmp_path / "made" / format)
    shutil.rmtree(run)
    for format in formats:
        folder = shutil.move(tmp_path / "made" / format, tmp_path / format)
        alone, together = by_the_manual(reading, format, folder, inputs)
        np.testing.assert_allclose(alone, expected[:1], atol=1e-4, rtol=0, err_msg=format)
        np.testing.assert_allclose(together, expected, atol=1e-4, rtol=0, err_msg=format)


@pytest.fixture
def run(parts, model_folder, tmp_path):
    """Of a joint model with every text operation, the GRU among them, and n-grams."""
    shutil.copytree(model_folder, tmp_path / "run" / "model")
    keep_weights(tmp_path / "run", parts.networks, parts.ngrams)
    return tmp_path / "run"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Seven files of mixed sizes, shapes and modes, in which every step of the preprocessing has work."""
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)

    def picture(size, channels=3):
        return Image.fromarray(rng.integers(0, 256, (3, 4, channels), np.uint8)).resize(size)

    turned, white_mark = Image.Exif(), Image.new("LA", (20, 20), 255)
    turned[0x0112] = 6
    white_mark.putalpha(picture((20, 20)).convert("L"))
    picture((1100, 640)).save(folder / "a.jpg", exif=turned)
    picture((12, 9)).save(folder / "b.png")
    picture((31, 70), 4).save(folder / "c.png")
    picture((5, 4)).convert("L").save(folder / "d.bmp")
    picture((40, 33)).convert("P").save(folder / "e.gif", transparency=0)
    Image.fromarray(rng.integers(0, 5000, (50, 20), np.uint16)).save(folder / "f.png")
    white_mark.save(folder / "g.png")
    return sorted(folder.iterdir())


def test_every_text_operation_and_the_ngrams_match_keras_in_every_format(parts, run, tmp_path):
    assert_exports_match(run, RUNNING, "Read texts", TEXTS, in_keras(parts, TEXTS), tmp_path)
    model = flatbuffer_utils.read_model(str(tmp_path / "litert/model.tflite"))
    assert not [code.customCode for code in model.operatorCodes if code.customCode]  # as Flex operations are


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_text_architecture_matches_keras(seed, tmp_path):
    genes = text_decisions(6, 5).uniform(1, np.random.default_rng(seed))[0]
    parts = tiny_parts([Pyramid.from_genes(genes, 5).text()], with_ngrams=False)
    run = make_run(parts, tmp_path / "run")
    assert_exports_match(run, ["onnx", "litert"], "Read texts", TEXTS, in_keras(parts, TEXTS), tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("space", IMAGE_SPACES)
def test_a_random_image_architecture_matches_keras(space, seed, photos, tmp_path):
    grey = space == "genetic"
    shape, settings = (9, 12, 1 if grey else 3), {"layers": 4} if space == "macro" else {}
    parts = image_parts([], shape, per_image=grey)
    pixels = (preprocessing := Preprocessing(*shape, white=4095)).many(photos)
    network, logits = settled(image_network(space, shape, seed, **settings), parts.standardisation(np.float32(pixels)))
    networks = (network,) * (1 + grey)
    parts = replace(parts, networks=networks, preprocessing=preprocessing)
    # An untrained network's logits may be of any size, and this temperature brings them near 1.
    temperature = float(np.ptp(logits, axis=1).max() / 3)
    run = make_run(replace(parts, mixture=Mixture((1 / len(networks),) * len(networks), temperature)), tmp_path / "run")
    expected = softmax(logits / temperature, 1)
    if space in ("genetic", "nasnet") or len(SEEDS) > 1:
        archscout.export(run, format="keras", out=tmp_path / "keras")
        np.testing.assert_allclose(open_keras(tmp_path / "keras/model.keras")(pixels), expected, atol=1e-4)
    assert_exports_match(run, ["onnx", "litert"], "Read images", photos, expected, tmp_path)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_manual_prepares_images_exactly_as_training_did(channels, photos, tmp_path, monkeypatch):
    preprocessing, names = Preprocessing(9, 12, channels, white=4095), {}
    (tmp_path / "model.json").write_text(json.dumps({"preprocessing": vars(preprocessing)}))
    monkeypatch.setattr(sys, "argv", ["program", tmp_path, *photos])
    exec(CODE["Read images"], names)
    np.testing.assert_array_equal(names["inputs"]["images"], preprocessing.many(photos))


@pytest.mark.parametrize(("format", "opened"), [("onnx", open_onnx), ("litert", open_litert)])
def test_int8_halves_the_tables_and_keeps_the_answers(format, opened, tmp_path):
    parts = tiny_parts(["0 1"])
    run, ids = make_run(parts, tmp_path / "run"), np.arange(2, 72, dtype="int32").reshape(7, 10)
    whole, small = (archscout.export(run, format=format, out=tmp_path / str(int8), int8=int8) for int8 in (False, True))
    assert whole["bytes"] - small["bytes"] > 0.9 * sum(table.size for table in parts.tables.values())
    assert json.loads((tmp_path / "True/model.json").read_bytes())["weights"] == small["weights"] == "int8"
    expected, found = (opened(Path(each["out"], each["file"]))(ids) for each in (whole, small))
    assert 0 < np.abs(found - expected).max() < 0.01


def test_ngrams_alone_match_in_every_format(tmp_path):
    parts, ids = tiny_parts([]), np.int32([[5, 6, 5, 0], [7, 8, 9, 10]])
    run, expected = make_run(parts, tmp_path / "run"), in_keras(parts, ["w5 w6 w5", "w7 w8 w9 w10"])
    for format, opened in ("onnx", open_onnx), ("litert", open_litert), ("keras", open_keras):
        file = archscout.export(run, format=format, out=tmp_path / format)["file"]
        np.testing.assert_allclose(opened(tmp_path / format / file)(ids), expected, atol=1e-4)


def test_an_export_in_another_format_is_not_taken_for_a_damaged_model(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "exported")
    (folder / "model.onnx").rename(folder / "model.tflite")
    with pytest.raises(archscout.UserError, match="is a litert export"):
        archscout.load(folder)


def test_a_model_cut_and_rounded_to_a_size_limit_exports_with_its_vocabulary(tmp_path):
    parts = tiny_parts(["0 4"])
    limit = deliver(parts, tmp_path / "whole").bytes - 20_000
    run = make_run(parts, tmp_path / "run", limit)
    words = len(json.loads((run / "model/tokenizer.json").read_bytes())["model"]["vocab"])
    assert words < parts.tokeniser.size
    again = archscout.export(run, format="onnx", out=tmp_path / "onnx", int8=True)
    assert (again["weights"], again["difference"]) == ("int8", 0) and again["bytes"] <= limit
    assert_exports_match(run, ["litert"], "Read texts", TEXTS, in_keras(parts.first(words), TEXTS), tmp_path)


def test_onnx_needs_only_the_model_folder_and_no_tensorflow(model_folder, classifier, tmp_path):
    code = without("tensorflow", "keras") + "from archscout.cli.main import main; main()"
    arguments = ["export", model_folder, "--format", "onnx", "--out", tmp_path, "--int8", "--json"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["bytes"] == sum(path.stat().st_size for path in tmp_path.iterdir())
    np.testing.assert_allclose(archscout.load(tmp_path).outputs(TEXTS)[0], classifier.outputs(TEXTS)[0], atol=0.02)


def test_an_export_that_differs_from_the_model_is_not_written(tmp_path, monkeypatch):
    run = make_run(tiny_parts(["0 4"], with_ngrams=False), tmp_path / "run")
    monkeypatch.setattr(litert_weights, "_LEVELS", 300)  # more than int8 holds
    with pytest.raises(SearchError, match=r"differ from the trained model's by .* the limit is 0\.05"):
        archscout.export(run, format="litert", out=tmp_path / "out", int8=True)
    assert list(tmp_path.iterdir()) == [run]


def of_own_function(run):
    description = run / "model/model.json"
    description.write_text(description.read_text().replace('"space": "text"', '"space": "mine.py:build"'))


def with_other_weights(run):
    keep_weights(run, tiny_parts(PYRAMIDS[::-1]).networks, None)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda run: shutil.rmtree(run / "weights"), "litert", "Give the run folder .* or use --format onnx"),
        (lambda run: (run / "weights/ngrams.npz").unlink(), "keras", "ngrams.npz is missing"),
        (lambda run: (run / "weights/network-1.npz").write_text("PK"), "keras", "network-1.npz is damaged"),
        (with_other_weights, "litert", "belong to another model"),
        (lambda run: keep_weights(run, [tiny_parts().first(500).networks[0]], None), "keras", "another model"),
        (lambda run: keep_weights(run, image_parts(["genetic"]).networks, None), "keras", "another model"),
        (of_own_function, "litert", "mine.py:build can be exported only to ONNX"),
        (None, "keras --int8", "Leave out --int8"),
        (None, "torch", "litert"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(run, tmp_path, capsys, change, options, message):
    if change:
        change(run)
    with pytest.raises(SystemExit, match="2"):
        main(["export", str(run), "--out", str(tmp_path / "out"), "--format", *options.split()])
    assert re.search(message, " ".join(capsys.readouterr().err.split()))
    assert list(tmp_path.iterdir()) == [run]


@pytest.mark.parametrize(("out", "message"), [("", "exists"), ("mine", "exists"), ("mine/below", "Cannot make")])
def test_nothing_is_overwritten(model_folder, tmp_path, out, message):
    (tmp_path / "mine").write_text("kept")
    with pytest.raises(UserError, match=message):
        archscout.export(model_folder, format="onnx", out=tmp_path / out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_an_empty_working_folder_is_filled_and_not_replaced(model_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archscout.export(model_folder, format="onnx", out=".")
    assert sorted(path.name for path in Path().iterdir()) == ["model.json", "model.onnx", "tokenizer.json"]

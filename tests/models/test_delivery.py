import json
import re
from dataclasses import replace

import numpy as np
import onnx
import pytest
from scipy.special import softmax

from archscout.data.text.corpus import EncodedTexts
from archscout.errors import SearchError, UserError
from archscout.models import delivery, quantise
from archscout.models.classifier import Classifier
from archscout.models.delivery import deliver
from archscout.models.folder import folder_bytes
from archscout.models.runtime import open_session
from models.tiny_model import LABELS, WORDS, texts_of, tiny_parts


@pytest.fixture(scope="module")
def small_parts():
    return tiny_parts(["0 1"])


def windows_of(ids, length, stride):
    starts = [start for start in range(0, len(ids), stride) if start == 0 or start - stride + length < len(ids)]
    return [ids[start : start + length] for start in starts]


def expected_logits(parts, texts):
    """Each member's logits, from the trained Keras networks and the window rule spelled out."""
    tokens, lengths, _ = parts.tokeniser.encode(texts, parts.max_length)
    starts = np.cumsum(lengths) - lengths
    cut = [windows_of(ids, parts.windows.length, parts.windows.stride) for ids in np.split(tokens, starts[1:])]
    rows = np.array([np.pad(ids, (0, parts.windows.length - len(ids))) for windows in cut for ids in windows])
    sizes = np.eye(len(texts))[:, np.repeat(range(len(texts)), list(map(len, cut)))] * (rows > 0).sum(1)
    shares = sizes / sizes.sum(1, keepdims=True)
    segments = (rows > 0).astype("int32")
    members = [shares @ network.keras_model()([rows, segments]).numpy()[:, 0] for network in parts.networks]
    if parts.ngrams:
        members.append(parts.ngrams.logits(EncodedTexts(tokens, starts, lengths, np.zeros_like(lengths))))
    return members


def test_onnx_matches_keras_and_the_window_rule_alone_and_in_batches(parts, classifier):
    texts = texts_of([0, 1, 2, 7, 8, 9, 12, 13, 14, 18, 19, 31, 40, 55])
    members = expected_logits(parts, texts)
    for size in 1, 7:
        batches = [classifier.outputs(texts[start : start + size]) for start in range(0, len(texts), size)]
        probabilities, member_logits = map(np.concatenate, zip(*batches, strict=True))
        np.testing.assert_allclose(member_logits, np.stack(members, 1), atol=1e-4)
        np.testing.assert_allclose(probabilities, softmax(parts.mixture.logits(members), 1), atol=1e-4)


def test_padding_changes_nothing(model_folder):
    session, ids = open_session(model_folder / "model.onnx"), np.arange(5, 16, dtype="int32")[None]
    for length in 3, 11:
        plain = session.run(["member_logits"], {"ids": ids[:, :length]})
        for padding in 1, 30:
            padded = np.pad(ids[:, :length], [(0, 0), (0, padding)])
            np.testing.assert_allclose(session.run(["member_logits"], {"ids": padded}), plain, atol=1e-5)


def test_the_file_is_standard_onnx_with_half_precision_tables(model_folder):
    model = onnx.load(model_folder / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    assert [value.name for value in (*model.graph.input, *model.graph.output)] == [
        "ids",
        "probabilities",
        "member_logits",
    ]
    tables = [array for array in model.graph.initializer if array.dims[:1] in ([WORDS], [64])]
    assert [array.data_type for array in tables] == [onnx.TensorProto.FLOAT16] * 4


def test_the_folder_describes_itself_and_holds_no_path(parts, model_folder):
    assert sorted(path.name for path in model_folder.parent.rglob("*")) == [
        "model",
        "model.json",
        "model.onnx",
        "tokenizer.json",
    ]
    description = json.loads((model_folder / "model.json").read_text())
    assert (description["version"], description["labels"], description["temperature"]) == (1, list(LABELS), 0.5)
    assert [member["kind"] for member in description["members"]] == ["network", "network", "ngrams"]
    assert tuple(member["share"] for member in description["members"]) == parts.mixture.shares
    for path in model_folder.iterdir():
        assert not re.search(rb"site-packages|pytest-|\.py\b", path.read_bytes())


@pytest.mark.parametrize(("pyramids", "with_ngrams"), [([], True), (["0 4"], False)])
def test_either_kind_of_member_can_stand_alone(tmp_path, pyramids, with_ngrams):
    parts, texts = tiny_parts(pyramids, with_ngrams), texts_of([3, 20])
    assert deliver(parts, tmp_path, max_bytes=10**9) == delivery.Delivered(folder_bytes(tmp_path), WORDS)
    (expected,) = expected_logits(parts, texts)
    np.testing.assert_allclose(Classifier.load(tmp_path).outputs(texts)[1][:, 0], expected, atol=1e-4)


def test_a_size_limit_takes_precision_first_then_as_few_words_as_it_can(small_parts, tmp_path):
    folder, texts = tmp_path / "model", texts_of([4, 20], words=300)
    as_floats = deliver(small_parts, folder)
    exact = Classifier.load(folder).outputs(texts)[0]

    as_int8 = deliver(small_parts, folder, as_floats.bytes - 1000)
    assert (as_floats.weights, as_int8.weights, as_int8.words) == ("float", "int8", WORDS)
    assert json.loads((folder / "model.json").read_text())["weights"] == "int8"
    rounded = Classifier.load(folder).outputs(texts)[0]
    np.testing.assert_allclose(rounded, exact, atol=0.01)

    limit = as_int8.bytes - 6543
    delivered = deliver(small_parts, folder, limit)
    assert delivered.bytes == sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    word_bytes = 8 + 4 + len('"w700":700,')
    assert limit - word_bytes < delivered.bytes <= limit
    cut = Classifier.load(folder)
    np.testing.assert_allclose(cut.outputs(texts)[0], exact, atol=0.01)
    last, dropped, unknown = cut.predict([f"w{delivered.words - 1}", f"w{delivered.words}", "zebra"])
    assert last != dropped == unknown


def test_a_limit_that_cannot_be_met_names_the_least_size(small_parts, tmp_path):
    with pytest.raises(UserError, match=r"takes [\d,]+ bytes.*--max-size") as refusal:
        deliver(small_parts, tmp_path / "model", 1000)
    assert not any(tmp_path.iterdir())
    least = int(re.search(r"takes ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    assert deliver(small_parts, tmp_path / "model", least + 100).words >= delivery.FEWEST_WORDS


def test_a_file_that_fails_the_check_leaves_the_earlier_model(tmp_path, monkeypatch):
    parts, folder, write_onnx = tiny_parts([]), tmp_path / "model", delivery.write_onnx
    deliver(parts, folder)
    earlier = {path: path.read_bytes() for path in folder.iterdir()}

    with pytest.raises(SearchError, match="not finite"):
        deliver(replace(parts, ngrams=replace(parts.ngrams, bias=np.full(3, np.nan, "float32"))), folder)
    other = replace(parts, ngrams=replace(parts.ngrams, tokens=parts.ngrams.tokens[::-1]))
    monkeypatch.setattr(delivery, "write_onnx", lambda converted, _, *rest: write_onnx(converted, other, *rest))
    with pytest.raises(SearchError, match="differ from Keras"):
        deliver(parts, folder)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path != folder} == earlier


def test_int8_weights_that_stray_from_keras_are_not_delivered(tmp_path, monkeypatch):
    monkeypatch.setattr(quantise, "_LARGEST", 1)
    parts = tiny_parts([])
    with pytest.raises(SearchError, match=r"differ from Keras.*Raise --max-size"):
        deliver(parts, tmp_path / "model", 20_000)
    assert not any(tmp_path.iterdir())


def test_a_folder_of_other_files_is_not_replaced(small_parts, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="not a model folder"):
        deliver(small_parts, tmp_path)

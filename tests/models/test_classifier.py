import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from archscout.errors import UserError
from archscout.models import text_intake
from archscout.models.classifier import Classifier
from models.tiny_model import LABELS, texts_of

TEXTS = texts_of(np.arange(60) % 23 + 1)


@pytest.fixture
def copy(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "elsewhere")


def labels_of(predictions):
    return [prediction["label"] for prediction in predictions]


def test_a_copy_gives_the_labels_as_typed_in_a_process_without_tensorflow(classifier, copy, tmp_path):
    """microsoft/nni#2869, keras-team/autokeras#1590"""
    (tmp_path / "data.csv").write_text("words,kind\nw5 w6,10\nw7,spam\n")
    code = """
import json, sys
from archscout.models.classifier import Classifier
model = Classifier.load("elsewhere")
print(json.dumps([model.predict(sys.argv[1:]), model.evaluate("data.csv")["examples"], list(sys.modules)]))
"""
    done = subprocess.run([sys.executable, "-c", code, *TEXTS], cwd=tmp_path, capture_output=True, check=True)
    predictions, examples, modules = json.loads(done.stdout)
    assert (predictions, examples) == (classifier.predict(TEXTS), 2)
    assert not {"tensorflow", "keras", "nni", "sklearn", "pandas", "scipy", "onnx", "PIL"} & set(modules)
    for prediction in predictions:
        probabilities = prediction["probabilities"]
        assert tuple(probabilities) == LABELS
        assert sum(probabilities.values()) == pytest.approx(1)
        assert prediction["label"] == max(probabilities, key=probabilities.get)


def test_order_survives_chunks_and_batches(classifier, monkeypatch):
    alone = np.concatenate([classifier.outputs([text])[0] for text in TEXTS])
    monkeypatch.setattr(classifier.intake, "chunk_items", 25)
    monkeypatch.setattr(text_intake, "_TOKENS_PER_BATCH", 20)
    np.testing.assert_allclose(classifier.outputs(TEXTS)[0], alone, atol=1e-5)
    predicted = [list(prediction["probabilities"].values()) for prediction in classifier.predict(iter(TEXTS))]
    np.testing.assert_allclose(predicted, alone, atol=1e-5)


def test_a_bare_text_is_one_text_and_a_missing_value_is_an_empty_one(classifier):
    assert classifier.predict("w5 w6") == classifier.predict(pd.Series(["w5 w6"]))
    assert classifier.predict([None, float("nan"), pd.NA]) == classifier.predict(["", "", ""])
    assert classifier.predict([]) == []


@pytest.mark.parametrize("texts", [pd.DataFrame({"words": ["w5"]}), {"words": "w5"}, b"w5", 5, ["w5", 5], [["w5"]]])
def test_what_is_not_text_is_refused(classifier, texts):
    with pytest.raises(UserError, match="Give"):
        classifier.predict(texts)


def test_cutting_is_said_once(classifier, capsys):
    classifier.predict(texts_of([40]))
    assert not capsys.readouterr().err
    classifier.predict(texts_of([41]))
    classifier.predict(texts_of([90]))
    assert capsys.readouterr().err.count("first 40 tokens") == 1


def test_latency(classifier):
    assert classifier.latency(TEXTS) > 0
    with pytest.raises(UserError, match="none was given"):
        classifier.latency([])


def test_evaluate_counts_unknown_labels_as_wrong_and_names_them(classifier, tmp_path, capsys):
    predicted = labels_of(classifier.predict(TEXTS))
    labels = ["ham"] * 6 + predicted[6:]
    table = pd.DataFrame({"words": TEXTS, "kind": labels})
    table.to_csv(tmp_path / "data.csv", index=False)
    scores = classifier.evaluate(tmp_path / "data.csv")
    assert (scores["accuracy"], scores["examples"], scores["unknown_labels"]) == (0.9, 60, ["ham"])
    assert scores["classes"]["ham"] == {"precision": 0, "recall": 0, "f1": 0, "examples": 6}
    assert scores["classes"][predicted[-1]]["recall"] == 1
    assert scores["macro_f1"] == pytest.approx(np.mean([row["f1"] for row in scores["classes"].values()]))
    assert "6 of 60 examples count as wrong" in capsys.readouterr().err
    assert classifier.evaluate((TEXTS, labels)) == scores
    assert classifier.evaluate(table.set_axis(["a", "b"], axis=1), text="a", label="b") == scores


def test_evaluate_shows_both_sets_of_labels_when_none_is_shared(classifier):
    with pytest.raises(UserError, match=r"'10', '2', 'spam'.*'good', 'bad'"):
        classifier.evaluate((TEXTS, ["good", "bad"] * 30))


def test_a_run_folder_gives_its_model(model_folder):
    assert Classifier.load(str(model_folder.parent)).labels == LABELS


def test_a_path_without_a_model_says_what_it_is(model_folder, tmp_path):
    for path, message in (
        (tmp_path / "nowhere", "no model at"),
        (model_folder / "model.onnx", "is a file"),
        (tmp_path, "neither a model folder"),
    ):
        with pytest.raises(UserError, match=message):
            Classifier.load(path)
    (tmp_path / "settings.yml").touch()
    with pytest.raises(UserError, match=r"no model yet.*archscout resume"):
        Classifier.load(tmp_path)


@pytest.mark.parametrize("name", ["model.json", "model.onnx", "tokenizer.json"])
def test_a_file_that_is_cut_short_or_missing_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-20])
    with pytest.raises(UserError, match=f"damaged: {name}"):
        Classifier.load(copy)
    (copy / name).unlink()
    with pytest.raises(UserError, match=f"{name} is missing"):
        Classifier.load(copy)


def test_another_models_tokeniser_is_refused(parts, copy):
    """microsoft/nni#2869"""
    parts.tokeniser.with_words(parts.tokeniser.words[:1:-1]).save(copy / "tokenizer.json")
    with pytest.raises(UserError, match="belongs to another model"):
        Classifier.load(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2, "labels": None}, "Upgrade archscout"),
        ({"version": "one"}, "not a model's description"),
        ({"max_length": 0}, "not a model's description"),
        ({"labels": ["2", "10", "spam"]}, "labels in model.json are not those"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(copy, change, message):
    (copy / "model.json").write_text(json.dumps(json.loads((copy / "model.json").read_text()) | change))
    with pytest.raises(UserError, match=message):
        Classifier.load(copy)

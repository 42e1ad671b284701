"""Given architectures, trained from scratch and delivered."""

import io
import json
import re
import shutil
from contextlib import redirect_stdout
from statistics import fmean, stdev
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import softmax

import archscout
from archscout.cli.main import main
from archscout.errors import UserError
from archscout.models.joint import fit_mixture
from archscout.runs.candidates import first_architectures, load_trained
from archscout.runs.costs import Costs
from archscout.runs.modalities import open_workshop
from archscout.runs.opening import load_inputs, open_run
from archscout.runs.record.folder import Run
from archscout.runs.settings import make_settings
from report_pages import cells, opened_report, words
from small_runs import KEYWORDS, messages, search_without_training, write_csv

PYRAMIDS = {"convolutions.txt": "0 1\n0 0 1\n", "pooling.txt": "0 0\n0 5 0\n"}
TINY = {"vectors": "none", "network.width": 8, "training.batch_size": 32, "retrain.passes": 8, "grid.rate": 0.02}
SIGNS = {"好评": "赞", "差评": "烂", "广告": "奖"}


def reviews(counts, seed):
    """Chinese, without spaces. One character tells the class, but a tenth of the texts lack it."""
    rng = np.random.default_rng(seed)
    labels = [label for label, count in zip(SIGNS, counts, strict=True) for _ in range(count)]
    fillers = list("这个东西我们今天买了一下真的还是很不太就那样吧")
    texts = [[SIGNS[label]] * (row % 10 > 0) + rng.choice(fillers, 5).tolist() for row, label in enumerate(labels)]
    return ["".join(rng.permutation(text)) for text in texts], labels


def write_pyramids(folder):
    for name, text in PYRAMIDS.items():
        (folder / name).write_text(text)
    return [str(folder / name) for name in PYRAMIDS]


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    """Two architectures and two runs, on imbalanced Chinese data with empty texts and a class of one example."""
    folder = tmp_path_factory.mktemp("joint")
    texts, labels = reviews((400, 60, 25), seed=0)
    data = write_csv(folder / "reviews.csv", [*texts, "", " ", "请问几点开门"], [*labels, "好评", "差评", "提问"])
    texts, labels = reviews((150, 30, 20), seed=1)
    test = write_csv(folder / "test.csv", texts, labels)
    options = ["--arch", ",".join(write_pyramids(folder)), "--test", test, "--out", folder / "run"]
    options += [f"--set={name}={value}" for name, value in TINY.items()]
    with redirect_stdout(io.StringIO()) as out:
        main(list(map(str, ["train", data, *options, "--runs", 2, "--metric", "macro-f1"])))
    run = Run(folder / "run")
    result = json.loads(run.result_path.read_text())
    return SimpleNamespace(run=run, result=result, out=out.getvalue(), test=test, texts=texts, labels=labels)


def test_the_report_draws_each_given_architecture_and_tells_the_mean_from_the_delivered(joint):
    with opened_report(joint.result["report"]) as page:
        assert page.locator(".architecture:has(svg) h2").all_text_contents() == list(PYRAMIDS)
        assert words(page, "#accuracy .figure") == f"{joint.result['test_accuracy']:.1%}"
        assert f"The delivered model has {joint.result['test_accuracies'][0]:.1%}" in words(page, "#accuracy")
        assert cells(page, "#scores")[0][:3:2] == [
            "Model (test: mean of 2 runs)",
            f"{joint.result['test_accuracy']:.1%}",
        ]
        assert words(page, "#repeat pre").startswith("archscout train --config")
        assert page.locator("#verdict, #progress").count() == 0


def test_several_runs_give_the_mean_and_the_spread_and_the_first_is_delivered(joint):
    result, models = joint.result, [joint.run.path / "model", joint.run.path / "repeats/2"]
    accuracies = [archscout.evaluate(model, joint.test)["accuracy"] for model in models]
    assert result["test_accuracies"] == accuracies
    assert (result["test_accuracy"], result["test_accuracy_std"]) == (fmean(accuracies), stdev(accuracies))
    assert f"{fmean(accuracies):.3f} ± {stdev(accuracies):.3f}" in joint.out
    assert f"Model (test: mean of {len(accuracies)} runs)" in joint.out
    assert result["model"] == str(models[0]) == str(archscout.load(joint.run.path).folder)
    assert archscout.predict(models[0], joint.texts) != archscout.predict(models[1], joint.texts)
    refits = joint.run.entries("refitted")
    assert [(entry["run"], entry["name"]) for entry in refits] == [(run, name) for run in (1, 2) for name in PYRAMIDS]
    assert len({entry["seed"] for entry in refits}) == 4


def test_the_given_architectures_are_joined_and_each_is_reported_alone(joint):
    members, model = joint.result["members"], archscout.load(joint.run.path)
    assert {member["name"]: member["architecture"] for member in members} == PYRAMIDS
    assert sum(member["share"] for member in members) == pytest.approx(1)
    alone = np.array(model.labels)[model.outputs(joint.texts)[1].argmax(-1)]
    for member, predicted in zip(members, alone.T, strict=True):
        assert member["test_accuracies"][0] == pytest.approx((predicted == joint.labels).mean())
        assert re.search(rf"{member['name']} .*alone", joint.out)
    assert joint.result["evaluated"] == 0
    assert "shared-weight" not in joint.out


def test_shares_and_temperature_are_fitted_before_the_refit_and_carried_over(joint):
    shop = open_workshop(joint.run, load_inputs(joint.run))
    before_refit = [trained.logits for trained in load_trained(joint.run)]
    mixture = fit_mixture(before_refit, shop.prepared.validation.labels, shop.class_weights)
    assert joint.result["temperature"] == pytest.approx(mixture.temperature) != 1
    for repeat in range(2):
        probabilities, members = archscout.load(joint.run.model_path(repeat)).outputs(joint.texts)
        np.testing.assert_allclose(probabilities, softmax(mixture.logits(members.swapaxes(0, 1)), -1), atol=1e-4)


def test_macro_f1_on_imbalanced_chinese_with_a_rare_class_and_empty_texts(joint):
    model = archscout.load(joint.run.path)
    assert set(model.labels) == {*SIGNS, "提问"}
    scores = model.evaluate(joint.test)["classes"]
    assert min(scores[label]["recall"] for label in SIGNS) > 0.7
    assert joint.result["metric"] == "macro-f1" and "test macro-F1" in joint.out
    assert joint.result["test_macro_f1"] > 0.6  # Always giving the largest class scores 0.29.
    assert any("Too rare" in note and "提问" in note for note in joint.run.start["notes"])
    for prediction in model.predict(["", " "]):
        assert sum(prediction["probabilities"].values()) == pytest.approx(1, abs=1e-5)

    shop = open_workshop(joint.run, load_inputs(joint.run))
    weight_of_class = np.bincount(shop.prepared.train.labels) * shop.class_weights
    assert weight_of_class == pytest.approx(np.full(4, len(shop.prepared.train) / 4))


@pytest.fixture(scope="module")
def from_python(tmp_path_factory):
    """A DataFrame and lists, with no test and no refit. `selected` is a copy of the run before its delivery."""
    folder = tmp_path_factory.mktemp("python")
    texts, labels = messages(300)
    frame = pd.DataFrame({"row": range(300), "message": texts, "kind": labels})
    options = {"valid": messages(60, seed=2), "test": "none", "settings": TINY | {"retrain.refit": False}}
    archscout.train(frame, arch=write_pyramids(folder)[0], until="shortlist", out=folder / "run", **options)
    selected = shutil.copytree(folder / "run", folder / "selected")
    return SimpleNamespace(result=archscout.resume(folder / "run"), run=Run(folder / "run"), selected=selected)


def test_a_data_frame_and_lists_train_a_model(from_python):
    result = from_python.result
    assert result == json.loads(from_python.run.result_path.read_text())
    assert [each["label"] for each in archscout.predict(result["model"], KEYWORDS.values())] == list(KEYWORDS)
    # With no refit, the delivered model is the very one that was validated.
    assert archscout.evaluate(result["model"], messages(60, seed=2))["accuracy"] == result["validation_accuracy"] > 0.75


def test_without_a_test_all_rows_are_trained_on_and_no_test_score_is_given(from_python):
    result = from_python.result
    assert len(load_inputs(from_python.run).data.train) == 300
    assert (result["stage"], result["test_examples"], result["test_accuracy"]) == ("test", 0, None)
    assert result["baseline"]["test_accuracy"] is None
    assert result["baseline"]["validation_accuracy"] > 0.75


def limit_latency(folder):
    stored = folder / "settings.yml"
    stored.write_text(yaml.safe_dump(yaml.safe_load(stored.read_text()) | {"max_latency": "1us"}))


def assert_too_slow(run, work):
    with pytest.raises(UserError, match=r"ms for one text. Raise --max-latency"):
        work()
    assert "--max-latency" in run.entries("failure")[0]["message"]
    assert [*run.path.rglob("*.onnx"), *run.path.glob("model")] == []


def test_an_impossible_latency_is_refused_before_a_given_architecture_trains(tmp_path):
    run, options = Run(tmp_path / "run"), {"arch": write_pyramids(tmp_path)[1], "settings": TINY}
    assert_too_slow(run, lambda: archscout.train(messages(60), max_latency="1us", out=run.path, **options))
    assert run.entries("trained") == []


def test_given_architectures_must_fit_a_count_together(tmp_path):
    data, paths = write_csv(tmp_path / "messages.csv", *messages(60)), write_pyramids(tmp_path)
    free, *_ = open_run(make_settings(TINY, {"data": data, "architectures": paths}), tmp_path / "free", tune=False)
    counts = [Costs(free).of(each.genes).parameters for each in first_architectures(free).values()]
    with pytest.raises(UserError, match=f"model would take {sum(counts):,} parameters. Raise --max-parameters"):
        archscout.train(data, arch=paths, settings=TINY, max_parameters=max(counts), out=tmp_path / "run")
    assert Run(tmp_path / "run").entries("trained") == []


def test_an_impossible_latency_is_refused_before_a_shortlist_trains(tmp_path):
    data = write_csv(tmp_path / "messages.csv", *messages(60))
    settings = make_settings(TINY, {"data": data, "trials": 1, "network.layers": 1})
    run, *_ = open_run(settings, tmp_path / "run")
    search_without_training(run, lambda _: 0.5)
    limit_latency(run.path)  # as if the search's estimates had been too low
    assert_too_slow(run, lambda: archscout.resume(run.path))
    assert run.entries("trained") == []


def test_a_delivered_model_that_measures_too_slow_is_taken_back(from_python):
    limit_latency(from_python.selected)
    assert_too_slow(Run(from_python.selected), lambda: archscout.resume(from_python.selected))


def test_architectures_in_files_of_one_name_stay_apart(tmp_path):
    paths = [tmp_path / folder / "architecture.txt" for folder in ("one", "other")]
    for path, text in zip(paths, PYRAMIDS.values(), strict=True):
        path.parent.mkdir()
        path.write_text(text)
    run, *_ = open_run(make_settings({"data": "demo", "architectures": paths}), tmp_path / "run")
    assert len(first_architectures(run)) == 2

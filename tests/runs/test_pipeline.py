"""From a small CSV file to a model: once by one command, and once more in stages with other test labels."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import yaml

import archscout
from archscout.errors import UserError
from archscout.reports.wording import VERDICTS
from archscout.runs.candidates import first_architectures
from archscout.runs.costs import Costs
from archscout.runs.opening import load_inputs, open_run
from archscout.runs.record.folder import Run
from archscout.runs.record.stored import load_arrays
from archscout.runs.settings import make_settings
from archscout.runs.text import linear
from archscout.runs.workshop import Workshop
from report_pages import cells, opened_report, words
from small_runs import KEYWORDS, messages, untimed, write_csv

ARCHSCOUT = Path(sys.executable).with_name("archscout")
SETTINGS = {
    "vectors": "none",
    "trials": 20,
    "network": {"layers": 2, "width": 16},
    "training": {"batch_size": 32},
    "round": {"steps": 20},
    "retrain": {"shortlist": 3, "passes": 6, "joint": 2},
    "grid": {"rate": [0.02, 1e-6], "dropout": 1},
}
LIMIT = "50kB"  # Without it, the model would take 58.
TEST_TEXTS, TEST_LABELS = messages(90, seed=1)
STOPS = "search", "grid", "refit", "test"


def write_inputs(folder, test_labels):
    write_csv(folder / "messages.csv", *messages(400))
    write_csv(folder / "test.csv", TEST_TEXTS, test_labels)
    (folder / "settings.yml").write_text(yaml.safe_dump(SETTINGS | {"test": "test.csv", "out": "run"}))


def command(*arguments, **options):
    done = subprocess.run([ARCHSCOUT, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    write_inputs(folder, TEST_LABELS)
    done = command("search", "messages.csv", "--config", "settings.yml", "--max-size", LIMIT, cwd=folder)
    run = Run(folder / "run")
    return SimpleNamespace(run=run, result=json.loads(run.result_path.read_text()), out=done.stdout, err=done.stderr)


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """Each run costs compilations, so this one differs from the whole one in both ways that must not matter."""
    folder = tmp_path_factory.mktemp("staged")
    write_inputs(folder, [{"10": "2", "2": "spam", "spam": "unheard of"}[label] for label in TEST_LABELS])
    results = [
        archscout.search(folder / "messages.csv", config=folder / "settings.yml", max_size=LIMIT, until="search")
    ]
    shutil.copytree(folder / "run", folder / "searched")
    with (
        patch.object(Workshop, "start", autospec=True, side_effect=Workshop.start) as start,
        patch.object(linear, "fit_ngrams", wraps=linear.fit_ngrams) as fit_ngrams,
    ):
        results += [archscout.resume(folder / "run", until=stage) for stage in STOPS[1:]]
    return SimpleNamespace(
        run=Run(folder / "run"),
        searched=folder / "searched",
        results=dict(zip(STOPS, results, strict=True)),
        trained_on=[len(call.args[2]) for call in start.call_args_list],
        ngrams_refitted_on=len(fit_ngrams.call_args.args[1]),
    )


def test_a_moved_model_predicts_the_labels_as_typed_and_its_reported_accuracy_in_a_new_process(whole, tmp_path):
    shutil.copytree(whole.result["model"], tmp_path / "model")
    write_csv(tmp_path / "test.csv", TEST_TEXTS, TEST_LABELS)
    home = whole.run.path.parent
    hidden = home.rename(home.with_name("hidden"))  # For the new process, the run and its data are gone.
    try:
        lines = "".join(f"w1 {keyword} w2\n" for keyword in KEYWORDS.values())
        predicted = command("predict", "model", "--json", input=lines, cwd=tmp_path).stdout
        scores = json.loads(command("evaluate", "model", "test.csv", "--json", cwd=tmp_path).stdout)
    finally:
        hidden.rename(home)
    predictions = list(map(json.loads, predicted.splitlines()))
    assert [each["label"] for each in predictions] == ["10", "2", "spam"]
    for each in predictions:
        assert list(each["probabilities"]) == ["2", "10", "spam"]
        assert sum(each["probabilities"].values()) == pytest.approx(1, abs=1e-5)
    assert 0.75 < scores["accuracy"] == whole.result["test_accuracy"] < 1
    assert scores["examples"] == whole.result["test_examples"] == len(TEST_TEXTS)


def test_the_report_keeps_the_shared_weight_score_apart_from_the_trained_ones(whole, staged):
    result, searched = whole.result, staged.results["search"]
    assert (searched["validation_accuracy"], searched["test_accuracy"], searched["model"]) == (None, None, None)
    assert result["shared_weight_score"] == searched["shared_weight_score"]
    assert f"shared-weight score, {result['shared_weight_score']:.3f}, is not a trained model's" in whole.out
    rows = {line[:15]: line.split()[-2:] for line in whole.out.splitlines()}
    for name, figures in ("Delivered model", result), ("TF-IDF linear b", result["baseline"]):
        assert rows[name] == [f"{figures[split + '_accuracy']:.3f}" for split in ("validation", "test")]
    assert result["baseline"]["test_accuracy"] > 0.75


def test_the_run_leaves_a_page_with_the_figures_of_its_result(whole):
    result, baseline = whole.result, whole.result["baseline"]
    assert f"Report: {result['report']}\n" in whole.out
    predictions = archscout.predict(whole.run.path, TEST_TEXTS)
    wrong = {
        text: max(each["probabilities"].values())
        for text, label, each in zip(TEST_TEXTS, TEST_LABELS, predictions, strict=True)
        if each["label"] != label
    }
    with opened_report(result["report"]) as page:
        low, high = result["test_accuracy_interval"]
        answer = f"Test accuracy {result['test_accuracy']:.1%} 95% interval {low:.1%} to {high:.1%}, on 90 examples."
        assert words(page, "#accuracy").startswith(answer)
        assert words(page, "#size .figure") == f"{result['model_bytes'] / 1000:.1f} kB"
        assert float(words(page, "#latency .figure").split()[0]) == pytest.approx(result["latency_ms"], rel=0.05)
        assert words(page, "#baseline .figure") == f"{baseline['test_accuracy']:.1%}"
        assert VERDICTS[result["against_random"]["verdict"]] in words(page, "#verdict")
        assert [row[1:3] for row in cells(page, "#scores")] == [
            [f"{each[split + '_accuracy']:.1%}" for split in ("validation", "test")]
            for each in (result, *result["members"], baseline)
        ]
        assert [row[0] for row in cells(page, "#trained-front")] == [each["id"] for each in result["trained_front"]]
        quoted = page.locator("blockquote").all_text_contents()
        assert quoted == sorted(wrong, key=wrong.get, reverse=True)[:12] != []
        assert page.locator("#status").count() == 0
    assert not any(quoted[0].encode() in path.read_bytes() for path in Path(result["model"]).iterdir())


def test_the_interval_is_wilsons(whole):
    share, count = whole.result["test_accuracy"], len(TEST_TEXTS)
    errors = [(end - share) / np.sqrt(end * (1 - end) / count) for end in whole.result["test_accuracy_interval"]]
    assert errors == pytest.approx([-1.96, 1.96], abs=1e-3)


def test_a_resumed_runs_page_repeats_all_its_stages_and_counts_a_label_that_training_lacks(staged):
    with opened_report(staged.results["test"]["report"]) as page:
        assert words(page, "#repeat pre").endswith("settings.yml --until test")
        assert cells(page, "#class-scores")[-1][::4] == ["(unknown label 1)", str(TEST_LABELS.count("spam"))]


def test_the_searched_network_is_reported_alone_beside_the_other_members(whole):
    members = whole.result["members"]
    assert [member["kind"] for member in members] == ["network", "network", "ngrams"]
    assert members[0]["architecture"] == (whole.run.path / "architecture.txt").read_text()
    assert whole.result["network_test_accuracy"] == members[0]["test_accuracy"] > 0.7
    assert all(re.search(rf"{member['name']} .*alone", whole.out) for member in members)


def test_the_shortlist_and_the_grid_follow_the_settings_and_pick_on_validation(whole):
    trained = whole.run.entries("trained")
    assert [(entry["stage"], entry["rate"]) for entry in trained] == [("shortlist", 0.02)] * 6 + [("grid", 1e-6)]
    best = min((entry for entry in trained if not entry["dropped"]), key=lambda entry: entry["loss"])
    assert whole.result["architecture_id"] == best["name"] == trained[-1]["name"]
    assert whole.result["hyperparameters"]["rate"] == 0.02
    assert [whole.result[name] for name in ("shortlisted", "grid_points_tried", "grid_points")] == [6, 2, 2]
    assert all(part in whole.err for part in ("Round 1", "Shortlist: ", "Grid: ", "Final training: "))


def test_random_architectures_are_trained_alike_and_the_verdict_is_printed(whole):
    trained, evidence = whole.run.entries("trained")[:6], whole.result["against_random"]
    assert [entry["origin"] for entry in trained] == ["search", "random"] * 3
    assert [entry["passes"] for entry in trained] == pytest.approx([6] * 6, abs=0.2)
    losses = {}
    for side, entries in ("searched", trained[::2]), ("random", trained[1::2]):
        losses[side] = [entry["loss"] for entry in entries]
        assert evidence[side]["architectures"] == [entry["name"] for entry in entries]
        assert evidence[side]["validation_loss"] == pytest.approx(np.mean(losses[side]))
    assert (evidence["verdict"] == "better") == (max(losses["searched"]) < min(losses["random"]))
    assert re.search("The search (beat|did not beat|did worse than) random architectures.*by log loss", whole.out)


def test_a_point_of_the_front_is_opened_for_training_at_its_own_width(whole, tmp_path):
    point, data = whole.result["trained_front"][0], whole.run.settings.data
    given = make_settings({"data": data, "vectors": "none", "architectures": [whole.run.path / point["folder"]]})
    run, *_ = open_run(given, tmp_path / "run", tune=False)
    (architecture,) = first_architectures(run).values()
    assert run.settings.grid.width == (point["width"],) == (16,)
    assert Costs(run).of(architecture.genes).multiply_adds == point["multiply_adds"]
    assert point["multiply_adds"] == min(entry["multiply_adds"] for entry in whole.run.entries("trained"))


def test_points_of_different_widths_are_not_joined_at_the_first_ones(whole, tmp_path):
    point = whole.run.path / whole.result["trained_front"][0]["folder"]
    other = shutil.copytree(point, tmp_path / "front" / point.name.replace("-16", "-8"))
    with pytest.raises(UserError, match=r"these points have 8 and 16\. Choose one with --width"):
        archscout.train(whole.run.settings.data, arch=[point, other], out=tmp_path / "run")


def test_the_model_folder_obeys_the_size_limit(whole):
    size = sum(path.stat().st_size for path in Path(whole.result["model"]).rglob("*"))
    assert size == whole.result["model_bytes"] <= 50_000
    assert whole.result["model_weights"] == archscout.load(whole.run.path).description.weights


def test_the_refit_alone_learns_from_training_and_validation(staged):
    data = load_inputs(staged.run).data
    train, both = len(data.train), len(data.train) + len(data.validation)
    assert staged.trained_on == [train] * 7 + [both] * 2
    assert staged.ngrams_refitted_on == both


def test_each_stage_stops_where_it_is_told_to(staged):
    found = [
        (each["stage"], *(each[name] is not None for name in ("validation_accuracy", "model", "test_accuracy")))
        for each in staged.results.values()
    ]
    assert found == [
        ("search", False, False, False),
        ("grid", True, False, False),
        ("refit", True, True, False),
        ("test", True, True, True),
    ]


def test_resuming_a_finished_run_changes_nothing_and_says_how_to_extend(staged, capsys):
    journal = staged.run.journal().path.read_bytes()
    assert archscout.resume(staged.run.path) == staged.results["test"]
    assert "--trials" in capsys.readouterr().err
    assert staged.run.journal().path.read_bytes() == journal


def test_neither_stopping_between_stages_nor_the_test_labels_change_a_choice_a_weight_or_the_model(whole, staged):
    assert staged.results["test"]["test_accuracy"] < 0.25 < whole.result["test_accuracy"]
    for event in "round", "trained", "refitted":
        assert list(map(untimed, staged.run.entries(event))) == list(map(untimed, whole.run.entries(event))) != []

    def contents(run, pattern, read):
        return {path.relative_to(run.path): read(path) for path in run.path.glob(pattern)}

    arrays = [contents(each.run, "*/*.npz", lambda path: load_arrays(path)[1]) for each in (staged, whole)]
    np.testing.assert_equal(*arrays)
    # The converter orders the nodes anew in each process, so the ONNX files are compared by what they compute.
    np.testing.assert_equal(*(archscout.load(each.run.path).outputs(TEST_TEXTS) for each in (staged, whole)))
    np.testing.assert_equal(*(contents(each.run, "model/tokenizer.json", Path.read_bytes) for each in (staged, whole)))


def test_resume_notices_changed_data(staged, tmp_path):
    run = Run(shutil.copytree(staged.searched, tmp_path / "run"))
    texts, labels = messages(400)
    changed = write_csv(tmp_path / "messages.csv", ["another text", *texts[1:]], labels)
    stored = run.path / "settings.yml"
    stored.write_text(yaml.safe_dump(yaml.safe_load(stored.read_text()) | {"data": str(changed)}))
    with pytest.raises(UserError, match="has changed since that run began"):
        archscout.resume(run.path)
    write_csv(changed, texts, labels)
    assert load_inputs(run).data.label_names == ("2", "10", "spam")

"""NNI's own tuners over our stand-alone trials."""

import json
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

import archscout
from archscout.cli.main import app
from archscout.errors import SearchError, UserError
from archscout.experiment.nearest import nearest_valid
from archscout.experiment.other_tuners import Trial
from archscout.experiment.parameters import FlatChoices
from archscout.runs.modalities import search_space
from archscout.runs.record.folder import Run
from archscout.runs.searching.rounds import Outcome, Progress

pytest.importorskip("nni", reason="NNI exists for x86-64 only")

TUNERS = {"tpe": "TpeTuner", "random": "RandomTuner", "evolution": "EvolutionTuner"}


def prepare(folder, *options):
    app(["prepare", "demo-images", "--width=8", f"--out={folder}", *options])
    return Run(folder)


def proposals(kind, run, count):
    tuner = getattr(import_module(f"nni.algorithms.hpo.{kind}_tuner"), TUNERS[kind])()
    tuner.update_search_space(json.loads((run.path / "search_space.json").read_text()))
    return [tuner.generate_parameters(number) for number in range(count)]


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("cells"))


@pytest.mark.parametrize("kind", TUNERS)
def test_whatever_a_tuner_proposes_stands_for_a_valid_cell_near_it(cells, kind):
    decisions = search_space(cells).decisions
    wanted = np.array(list(map(FlatChoices(decisions).genes, proposals(kind, cells, 6))))
    trained = np.array([nearest_valid(decisions, genes) for genes in wanted])
    assert all(map(decisions.is_valid, trained))
    assert (wanted[:, -5:] == trained[:, -5:]).all()  # The rule is about edges alone.
    assert len(set(map(decisions.architecture_id, trained))) > 1


def test_trials_report_rewards_train_an_architecture_once_and_keep_the_best_and_the_front(tmp_path, monkeypatch):
    run = prepare(tmp_path, "--space=macro", "--layers=1", "--cost-weight=2")
    final_scores = [0.5, 0.6, 0.601, None]

    def play(plan, report):
        if (score := final_scores.pop(0)) is None:
            return Outcome(plan.number, failure="Training diverged.")
        for done in 0.5, 1.0:
            report(Progress(plan.number, done, 1.0, done * score, 1.0))
        return Outcome(plan.number, curve=[score / 2, score])

    monkeypatch.setattr("archscout.runs.searching.player.open_player", lambda shop: SimpleNamespace(play=play))
    checkpoints = []
    metrics = [
        Trial(Run(tmp_path)).score({"layer_0": operation}, checkpoints.append)
        for operation in ("conv3", "sep3", "conv3", "conv5")
    ]
    overtaken, best, again, dear = metrics
    assert again == overtaken
    penalty = 0.02 * np.log2(best["multiply_adds"])
    assert (best["default"], best["score"], best["changed"]) == (pytest.approx(0.6 - penalty, abs=1e-6), 0.6, 0)
    assert len(checkpoints) == 3
    assert checkpoints[1] == pytest.approx(0.3 - penalty, abs=1e-6)
    assert json.loads((tmp_path / "architecture.json").read_text())["architecture_id"] == best["id"]
    assert {folder.name for folder in (tmp_path / "front").iterdir()} == {f"{best['id']}-8", f"{dear['id']}-8"}
    with pytest.raises(SearchError, match="diverged"):
        Trial(run).score({"layer_0": "sep5"}, checkpoints.append)


def test_a_budget_that_nothing_meets_is_refused_before_any_trial(tmp_path):
    with pytest.raises(UserError, match="--max-parameters"):
        prepare(tmp_path, "--space=macro", "--layers=1", "--max-parameters=10")
    assert not (tmp_path / "search_space.json").exists()


def test_a_trial_needs_a_prepared_run_and_an_experiment(cells, tmp_path):
    for folder, cure in (tmp_path, "archscout prepare"), (cells.path, "trialCommand"):
        with pytest.raises(UserError, match=cure):
            app(["trial", str(folder)])


def test_the_example_leads_from_tpe_to_a_trained_network(lab):
    run = prepare(lab.folder / "runs/digits", "--set=round.passes=1")
    tuner = {"name": "TPE", "classArgs": {"optimize_mode": "maximize", "seed": 0}}
    assessor = {"name": "Medianstop", "classArgs": {"start_step": 4}}  # It hears all checkpoints, and stops at none.
    lab.create_example("nni_tuners.yml", maxTrialNumber=2, tuner=tuner, assessor=assessor)
    assert lab.wait_for_end() == {"status": "DONE", "errors": []}
    assert [trial.status for trial in lab.manager.trials()] == ["SUCCEEDED"] * 2
    assert len(lab.manager.get("metric-data?type=PERIODICAL")) == 2 * 3
    metrics = [json.loads(trial.metric) for trial in lab.manager.trials()]
    scores = {entry["id"]: round(entry["score"], 6) for entry in run.entries("trial")}
    assert {metric["id"]: metric["default"] for metric in metrics} == scores
    best = max(metrics, key=lambda metric: metric["default"])
    assert best["default"] > 0.3

    quick = {"until": "shortlist", "settings": {"retrain.passes": 0.1}, "out": lab.folder / "trained"}
    result = archscout.train("demo-images", arch=run.path, width=8, **quick)
    assert (result["architecture_id"], result["parameters"]) == (best["id"], best["parameters"])

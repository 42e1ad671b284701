"""Stand-alone searches: the strategy's side with made-up scores, and then real trainings."""

import errno
import math
import time
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import archscout
from archscout.errors import SearchError, UserError
from archscout.runs.in_process import run_in_process
from archscout.runs.modalities import open_workshop, search_space
from archscout.runs.searching.player import open_player
from archscout.runs.searching.rounds import Outcome, Progress, Round
from archscout.runs.searching.search import Search
from archscout.runs.searching.stand_alone_rounds import outcome_after
from archscout.spaces.pyramid import read_pyramid
from general_controller.strategies import STRATEGIES
from general_controller.strategies.base import Strategy
from small_runs import INPUTS, keyword_run, untimed
from text_networks import small_space

SMALL = {
    "evaluator": "stand-alone",
    "until": "search",
    "trials": 6,
    "network": {"layers": 2, "width": 8, "embedding_dropout": 0.1},
    "training": {"batch_size": 32, "max_rate": 0.02},
    "round": {"passes": 2},
}
SPACE = small_space(layers=2)
DIVERGED = Outcome(0, scores=[None], failure="Training diverged.")


def new_run(folder, **settings):
    return keyword_run(folder, SMALL, settings)


def trained(*curve, stopped=None):
    return outcome_after(0, [Progress(0, 1.0, 1.0, score, 1.0) for score in curve], 1, stopped)


def searched(run, *outcomes):
    """The search after these rounds, each played by a new one that goes on from the checkpoint."""
    for outcome in outcomes:
        search = Search(run, SPACE, time.time(), 0)
        assert search.spent_budget() is None
        search.record(next(iter(search.in_flight), None) or search.plan_round(), outcome)
    return Search(run, SPACE, time.time(), 0)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_architecture_is_trained_twice_and_a_space_that_runs_out_ends_the_search(strategy, tmp_path):
    # These rates settle the controller on one operation long before all eight have been tried.
    eager = {"batch": 2, "bias_rate": 20, "logit_limit": 20}
    run = new_run(tmp_path, strategy=strategy, trials=100, controller=eager, **{"network.layers": 1})
    search, operations = Search(run, small_space(layers=1), time.time(), 0), []
    while not (limit := search.spent_budget()):
        plan = search.plan_round()
        operations.append(operation := plan.candidates[0, 1])
        search.record(plan, trained(1 - abs(operation - 3) / 10))
    search.finish(limit)
    assert sorted(operations) == list(range(8))
    result = run.findings()
    assert (result["ended_by"], result["evaluated"], result["architecture"]) == ("space", 8, "0 3\n")
    assert result["stand_alone_score"] == 1
    assert "shared_weight_score" not in result


def test_the_bars_are_medians_of_earlier_mean_scores_and_survive_a_resume(tmp_path):
    run = new_run(tmp_path)
    assert searched(run, trained(0.2, 0.4, 0.6, 0.8), trained(0.4, 0.6, 0.8, 0.9)).plan_round().bars == []
    assert searched(run, trained(0.1, stopped="rule")).plan_round().bars == [0.2]
    assert searched(run, trained(0.6, 0.6, 0.9, 0.9)).plan_round().bars == pytest.approx([0.3, 0.5, 0.6])
    assert searched(replace(run, changes={"round.stop_early": False})).plan_round().bars == []


def test_only_a_whole_training_is_the_best_and_the_strategy_hears_of_each_end(tmp_path, monkeypatch):
    told, tell = [], Strategy.tell
    monkeypatch.setattr(Strategy, "tell", lambda *arguments: told.append(arguments[2]) or tell(*arguments))
    run = new_run(tmp_path)
    ends = trained(0.8, stopped="nni"), DIVERGED, trained(0.5), trained(stopped="nni"), trained(0.9, stopped="time")
    searched(run, *ends).finish("time")
    assert told == [0.8, None, 0.5, None, None]
    rounds, result = run.entries("round"), run.findings()
    assert [len(entry["candidates"]) for entry in rounds] == [1, 0, 1, 0, 0]
    assert rounds[1]["failure"] == "Training diverged."
    assert (result["architecture_id"], result["stand_alone_score"]) == (rounds[2]["id"], 0.5)
    assert (result["evaluated"], result["stopped_early"], result["failed"], result["notes"]) == (4, 2, 1, [])


def test_three_failures_in_a_row_end_the_search_and_keep_its_best(tmp_path):
    run = new_run(tmp_path, trials=20)
    search = searched(run, DIVERGED, DIVERGED, trained(0.5), DIVERGED, DIVERGED, DIVERGED)
    search.finish(search.spent_budget())
    result = run.findings()
    assert (result["ended_by"], result["stand_alone_score"]) == ("failures", 0.5)
    assert "3 rounds in a row failed. Training diverged." in result["notes"][0]


@pytest.mark.parametrize(
    ("outcomes", "limit", "error", "words"),
    [
        ([DIVERGED] * 3, "failures", SearchError, "3 failed. Training diverged"),
        ([trained(0.9, stopped="time")], "time", UserError, "before any architectures were compared. Raise --time"),
    ],
)
def test_without_a_score_nothing_is_called_the_best(outcomes, limit, error, words, tmp_path):
    with pytest.raises(error, match=words):
        searched(new_run(tmp_path), *outcomes).finish(limit)
    assert not (tmp_path / "architecture.json").exists()


@pytest.mark.parametrize(("seconds", "limit"), [(1000, None), (4000, "time")])
def test_a_training_that_would_pass_the_deadline_is_not_started(seconds, limit, tmp_path):
    assert searched(new_run(tmp_path, time="1h"), replace(trained(0.5), seconds=seconds)).spent_budget() == limit


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return open_workshop(new_run(tmp_path_factory.mktemp("run")), INPUTS)


def played(shop, given_up=lambda reports: False, deadline=None, bars=()):
    reports = []
    plan = Round(1, deadline, SPACE.decisions.uniform(1, np.random.default_rng(0)), bars=list(bars))
    return open_player(shop, lambda _: given_up(reports)).play(plan, reports.append), reports


def test_a_candidate_is_scored_at_four_checkpoints_unless_it_is_stopped(shop):
    whole, reports = played(shop)
    assert [report.done for report in reports] == [0.25, 0.5, 0.75, 1]
    assert (whole.curve, whole.stopped, whole.passes) == ([report.score for report in reports], None, 2)
    assert whole.scores[0] == whole.curve[-1] > 0.9
    weak, _ = played(shop, bars=[whole.curve[0], 1.1])
    assert (weak.curve, weak.scores, weak.stopped, weak.passes) == (whole.curve[:2], [whole.curve[1]], "rule", 1)
    abandoned, _ = played(shop, given_up=bool)
    assert (abandoned.curve, abandoned.stopped) == (whole.curve[:1], "nni")
    late, _ = played(shop, deadline=time.time())
    assert (late.scores, late.stopped) == ([], "time")


def test_diverging_fails_one_candidate(shop, monkeypatch):
    def reckless(*arguments, usual=shop.candidate):
        candidate = usual(*arguments)
        return replace(candidate, point=candidate.point._replace(rate=1e30))

    monkeypatch.setattr(shop, "candidate", reckless)
    outcome, _ = played(shop)
    assert outcome.scores == [None]
    assert "Training diverged" in outcome.failure


@pytest.mark.parametrize(("error", "words"), [(MemoryError(), "Memory ran out"), (ValueError("odd"), "odd")])
def test_running_out_of_memory_or_raising_fails_one_candidate(error, words, shop, monkeypatch):
    monkeypatch.setattr(shop, "start", Mock(side_effect=error))
    outcome, _ = played(shop)
    assert outcome.scores == [None]
    assert words in outcome.failure


def test_a_full_disk_is_not_held_against_a_candidate(shop, monkeypatch):
    monkeypatch.setattr(shop, "start", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
    with pytest.raises(OSError, match="No space"):
        played(shop)


def test_a_long_training_goes_on_exactly_from_its_checkpoint(shop, monkeypatch):
    monkeypatch.setattr("archscout.evaluators.stand_alone._STEPS_BETWEEN_PAUSES", 7)
    monkeypatch.setattr("archscout.runs.workshop._SECONDS_BETWEEN_CHECKPOINTS", 0)
    candidate = shop.candidate("long", read_pyramid("0 1  0 6 1"))

    def trained_until(stop):
        training = shop.start(candidate, shop.prepared.train, 2, 0, math.inf)
        began, logits = training.progress, []
        for goal in 0.3, 1:
            shop.advance(training, candidate, goal, unless=lambda: training.progress > stop)
            logits.append(training.validation_logits())
        return began, logits

    _, unbroken = trained_until(1)
    shop.run.discard_checkpoints("training-*")
    trained_until(0.8)
    began, resumed = trained_until(1)
    assert 0.5 < began < 1
    np.testing.assert_array_equal(resumed, unbroken)
    played(shop)
    assert len(list(shop.run.path.glob("checkpoint/training-*"))) == 1
    shop.run.discard_checkpoints("training-*")


def test_a_search_that_goes_on_from_its_checkpoint_equals_an_unbroken_one(shop, tmp_path, monkeypatch, capsys):
    def sharing_the_compiled_steps(run, _):
        monkeypatch.setattr(shop, "run", run)
        return shop

    monkeypatch.setattr("archscout.runs.in_process.open_workshop", sharing_the_compiled_steps)
    unbroken, broken = new_run(tmp_path / "unbroken"), new_run(tmp_path / "broken")
    result = run_in_process(unbroken, INPUTS, time.time())
    assert f"Round 1: {unbroken.entries('round')[0]['id']} validation accuracy" in capsys.readouterr().err
    assert (result["evaluated"], result["ended_by"], result["validation_accuracy"]) == (6, "trials", None)
    assert 0 < result["stopped_early"] <= 3
    page = archscout.report(unbroken.path).read_text()
    assert all(
        part in page for part in ("Best stand-alone score", f"{result['stand_alone_score']:.3f}", "stopped early")
    )

    search, player = Search(broken, search_space(broken), time.time(), 0), open_player(shop)
    for _ in range(3):
        plan = search.plan_round()
        search.record(plan, player.play(plan, lambda _: None))
    run_in_process(broken, INPUTS, time.time())
    assert list(map(untimed, broken.entries("round"))) == list(map(untimed, unbroken.entries("round")))

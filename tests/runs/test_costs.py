"""Budgets, cost in the reward, and the front, with made-up scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import archscout
from archscout.errors import UserError
from archscout.runs.front import front_of
from general_controller.strategies import STRATEGIES
from small_runs import keyword_run, search_without_training

SMALL = {"until": "search", "network": {"layers": 4, "width": 8}, "grid.width": 8, "round.steps": 5}
OPERATION_GENES = [1, 3, 6, 10]


def more_is_better(genes):
    """Each layer gains from a wider convolution, by a point for each step."""
    operations = genes[OPERATION_GENES]
    return 0.5 + 0.01 * float(np.where(operations < 4, operations + 1, 0).sum())


def searched(folder, **settings):
    run = keyword_run(folder, SMALL, {"rounds": 3, "round.candidates": 40}, settings)
    search_without_training(run, more_is_better)
    return run, [each for entry in run.entries("round") for each in entry["candidates"]]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1))
def test_the_front_is_exactly_what_nothing_dominates(pairs):
    undominated = {(c, s) for c, s in pairs if not any(d <= c and t >= s and (d, t) != (c, s) for d, t in pairs)}
    front = front_of([{"cost": cost, "score": score} for cost, score in pairs], "cost")
    assert [(point["cost"], point["score"]) for point in front] == sorted(undominated)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_strategy_scores_a_candidate_that_is_over_a_budget(strategy, tmp_path):
    run, candidates = searched(tmp_path, strategy=strategy, max_multiply_adds="2k", max_parameters=600, rounds=2)
    assert len(candidates) == 80
    assert 1500 < max(each["multiply_adds"] for each in candidates) <= 2000
    assert max(each["parameters"] for each in candidates) <= 600
    assert run.findings()["multiply_adds"] <= 2000
    assert not run.findings()["notes"]


def test_a_latency_budget_keeps_the_slow_out_of_the_search(tmp_path):
    usual = np.median([each["latency_ms"] for each in searched(tmp_path / "free", rounds=1)[1]])
    _, candidates = searched(tmp_path / "held", max_latency=f"{usual:.6f}ms", rounds=1)
    assert 0 < max(each["latency_ms"] for each in candidates) <= usual * 1.001


def test_a_budget_that_nothing_meets_is_refused_with_what_would(tmp_path):
    with pytest.raises(UserError, match=r"lightest architecture found takes \d+ parameters. Raise --max-parameters"):
        searched(tmp_path, max_parameters=10, max_multiply_adds="1M")


def test_a_weight_on_cost_trades_score_for_it(tmp_path):
    free, thrifty = (searched(tmp_path / str(weight), **{"cost.weight": weight}) for weight in (0, 10))
    assert thrifty[0].findings()["multiply_adds"] < free[0].findings()["multiply_adds"] / 2
    assert all(each["reward"] == each["score"] for each in free[1])
    taken = [(each["score"] - each["reward"]) / np.log2(each["multiply_adds"]) for each in thrifty[1]]
    assert taken == pytest.approx([0.1] * len(taken))


def test_the_front_spans_all_rounds_and_each_point_can_be_read_back(tmp_path):
    run, candidates = searched(tmp_path)
    front = run.findings()["front"]
    assert len(front) > 3
    expected = [(each["multiply_adds"], each["score"]) for each in front_of(candidates, "multiply_adds")]
    assert [(point["multiply_adds"], point["shared_weight_score"]) for point in front] == expected
    shown = archscout.show(run.path / front[1]["folder"])
    assert [shown[key] for key in ("architecture_id", "parameters", "multiply_adds")] == [
        front[1][key] for key in ("id", "parameters", "multiply_adds")
    ]

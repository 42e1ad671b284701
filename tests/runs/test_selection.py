"""The shortlist, the grid and the limits, with trainings whose outcome is made up."""

import math
import time
from itertools import pairwise

import numpy as np
import pytest

from archscout.errors import SearchError
from archscout.runs.candidates import Candidate
from archscout.runs.record.journal import Journal
from archscout.runs.stages.limits import Limits
from archscout.runs.stages.selection import Selection
from archscout.runs.stages.trainers import Result, Trainers, carry_out
from archscout.runs.text.workshop import TextWorkshop
from archscout.spaces.pyramid import read_pyramid
from archscout.spaces.settings import OPERATIONS
from archscout.training.recipe import GridPoint
from archscout.training.steps import DivergedError
from small_runs import CORPUS, INPUTS, keyword_run, untimed

FIRST = GridPoint(rate=0.01, width=16, dropout=1, l2=0)
CANDIDATES = [Candidate(name, read_pyramid(f"0 {number}"), FIRST) for number, name in enumerate(OPERATIONS)]
PASSES = 6


class MadeUpTraining:
    """It is right on the given share of the validation texts. Without one, it diverges."""

    def __init__(self, share_right, passes):
        self._share_right, self._planned = share_right, passes
        self.passes, self.work, self.seconds = 0, 1000, 1

    def advance(self, to, *_):
        if self._share_right is None:
            raise DivergedError
        self.passes = to * self._planned
        return []

    def validation_logits(self):
        labels = CORPUS.validation.labels
        wrong = np.arange(len(labels)) >= self._share_right * len(labels)
        return np.eye(3, dtype=np.float32)[(labels + wrong) % 3]


class MadeUpWorkshop(TextWorkshop):
    def __init__(self, run, share_right):
        super().__init__(run, INPUTS)
        self._share_right, self.started = share_right, []

    def start(self, candidate, texts, passes, *_):
        assert texts is CORPUS.train
        self.started.append(candidate)
        return MadeUpTraining(self._share_right(candidate), passes)


def selecting(run, share_right):
    shop = MadeUpWorkshop(run, share_right)
    return shop, Selection(shop, Limits(shop, None))


def test_on_a_slow_machine_the_first_training_leaves_time_and_the_rest_match_it(tmp_path):
    shop, selection = selecting(keyword_run(tmp_path), lambda _: 0.8)
    allowed = []

    def start(candidate, texts, passes, seed, seconds):
        allowed.append((passes, seconds))
        return MadeUpTraining(0.8, min(passes, 2))

    shop.start = start
    selection.shortlist(CANDIDATES[:2], PASSES, time.time() + 1000, fewest=4)
    assert [passes for passes, _ in allowed] == [PASSES, 2]
    assert allowed[0][1] < 500


def with_grid(folder, **grid):
    return keyword_run(folder, {"grid": FIRST._asdict() | grid})


def test_the_weak_are_dropped_early_and_the_rest_are_ranked_on_validation(tmp_path):
    shares = dict(zip(CANDIDATES, (0.8, 0.7, 0.5, 0.9, 0.6, 0.86), strict=False))
    shop, selection = selecting(keyword_run(tmp_path), shares.get)
    selection.shortlist(shares, PASSES, math.inf)
    trained = shop.run.entries("trained")
    assert [entry["dropped"] for entry in trained] == [False, False, True, False, True, False]
    assert all(entry["passes"] < PASSES / 2 if entry["dropped"] else entry["passes"] == PASSES for entry in trained)
    assert [each.scores.accuracy for each in selection.ranked] == pytest.approx([0.9, 0.86, 0.8, 0.7], abs=0.01)
    assert [shares[each.candidate] for each in selection.ranked] == [0.9, 0.86, 0.8, 0.7]


def test_a_weight_on_cost_lets_the_cheap_win_and_is_named_as_the_measure(tmp_path):
    cheap, dear = CANDIDATES[0], CANDIDATES[3]
    found = []
    for weight in 0, 20:
        run = keyword_run(tmp_path / str(weight), {"cost.weight": weight})
        _, selection = selecting(run, {cheap: 0.8, dear: 0.9}.get)
        selection.shortlist([cheap, dear], PASSES, math.inf)
        found.append((selection.ranked[0].candidate, selection.measure))
    assert found == [(dear, "log loss"), (cheap, "accuracy less the penalty for cost")]


def test_given_architectures_are_never_dropped_and_keep_their_order(tmp_path):
    shares = dict(zip(CANDIDATES, (0.8, 0.9, 0.7, 0.4), strict=False))
    _, selection = selecting(keyword_run(tmp_path), shares.get)
    selection.train_all(list(shares), PASSES, math.inf)
    assert [each.candidate for each in selection.best_of_each] == list(shares)


def test_when_time_has_run_out_one_candidate_is_still_trained_and_no_grid_point(tmp_path):
    shop, selection = selecting(with_grid(tmp_path, rate=[0.01, 0.1]), lambda _: 0.8)
    selection.shortlist(CANDIDATES, PASSES, deadline=0)
    assert selection.grid(selection.ranked[0], deadline=0) == 1
    assert shop.started == [each.candidate for each in selection.ranked] == CANDIDATES[:1]


def test_the_grid_tries_each_point_of_the_setting_once_and_picks_on_validation(tmp_path):
    best = GridPoint(rate=0.1, width=16, dropout=0.5, l2=0.001)
    run = with_grid(tmp_path, rate=[0.01, 0.1, 0.1], width=[16, 32], dropout=[1, 0.5], l2=[0, 0.001])
    shop, selection = selecting(run, lambda candidate: 0.5 + 0.1 * np.equal(candidate.point, best).sum())
    selection.shortlist(CANDIDATES[:1], PASSES, math.inf)
    assert selection.grid(selection.ranked[0], math.inf) == run.settings.grid.points == 16
    points = [candidate.point for candidate in shop.started]
    assert len(points) == len(set(points)) == 16
    assert selection.ranked[0].candidate.point == best
    assert points.index(best) < 8  # It climbs, in case the time does not do for all.


def test_a_grid_point_that_diverges_is_noted_and_passed_over(tmp_path):
    run = with_grid(tmp_path, rate=[0.01, 1000, 0.1])
    _, selection = selecting(run, lambda candidate: {0.01: 0.7, 0.1: 0.8}.get(candidate.point.rate))
    selection.shortlist(CANDIDATES[:1], PASSES, math.inf)
    selection.grid(selection.ranked[0], math.inf)
    assert [each.candidate.point.rate for each in selection.ranked] == [0.1, 0.01]
    assert "diverged at the rate 1000" in run.findings()["notes"][0]


def test_the_shortlist_outlives_a_candidate_that_diverges_but_not_all(tmp_path):
    _, selection = selecting(keyword_run(tmp_path / "one"), {CANDIDATES[1]: 0.8}.get)
    selection.shortlist(CANDIDATES[:3], PASSES, math.inf)
    assert [each.candidate for each in selection.ranked] == [CANDIDATES[1]]
    _, selection = selecting(keyword_run(tmp_path / "all"), lambda _: None)
    with pytest.raises(SearchError, match=r"Lower grid.rate"):
        selection.shortlist(CANDIDATES[:3], PASSES, math.inf)


def test_another_process_goes_on_from_the_finished_trainings(tmp_path):
    run = keyword_run(tmp_path)
    selecting(run, lambda _: 0.8)[1].shortlist(CANDIDATES[:2], PASSES, math.inf)
    shop, selection = selecting(run, lambda _: 0.7)
    selection.shortlist(CANDIDATES[:3], PASSES, math.inf)
    assert shop.started == CANDIDATES[2:3]
    assert [each.candidate for each in selection.ranked] == CANDIDATES[:2]  # the third is behind those, and is dropped
    shop, selection = selecting(run, lambda _: 0.9)
    selection.shortlist(CANDIDATES[:4], PASSES, math.inf)
    assert shop.started == CANDIDATES[3:4]
    assert [each.candidate for each in selection.ranked] == [CANDIDATES[3], *CANDIDATES[:2]]


def shortlist_and_grid(run):
    shares = dict(zip(OPERATIONS, (0.6, None, 0.7, 0.5, 0.9, 0.65), strict=False))

    def share_right(candidate):
        share = shares[candidate.name]
        return share - 0.1 * candidate.point.dropout if share and candidate.point.rate < 1000 else None

    shop, selection = selecting(run, share_right)
    selection.shortlist(CANDIDATES[:6], PASSES, math.inf)
    selection.grid(selection.ranked[0], math.inf)
    return shop.started, [each.candidate for each in selection.trained]


def test_a_kill_before_any_line_of_the_journal_repeats_one_training_and_changes_nothing(tmp_path, monkeypatch):
    grid = {"rate": [0.01, 1000, 0.1], "dropout": [1, 0.5]}
    unbroken = with_grid(tmp_path / "unbroken", **grid)
    order, kept = shortlist_and_grid(unbroken)
    add = Journal.add
    for kill_at in range(len(order)):
        run, ended = with_grid(tmp_path / str(kill_at), **grid), iter(range(kill_at))

        def dying(journal, event, ended=ended, **fields):
            if event in ("trained", "failed") and next(ended, None) is None:
                raise KeyboardInterrupt
            return add(journal, event, **fields)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Journal, "add", dying)
            shortlist_and_grid(run)
        assert shortlist_and_grid(run) == (order[kill_at:], kept)
        for event in "trained", "failed":
            assert list(map(untimed, run.entries(event))) == list(map(untimed, unbroken.entries(event)))


def test_five_failures_in_a_row_end_the_shortlist_which_keeps_its_best(tmp_path):
    shop, selection = selecting(keyword_run(tmp_path), {CANDIDATES[0]: 0.8, CANDIDATES[7]: 0.9}.get)
    selection.shortlist(CANDIDATES, PASSES, math.inf)
    assert shop.started == CANDIDATES[:6]
    assert [each.candidate for each in selection.ranked] == CANDIDATES[:1]


class LastFirst(Trainers):
    """Three trainers, whose results come back as plain data and in the reverse order."""

    at_once = 3

    def __init__(self, shop):
        super().__init__(shop)
        self.out, self.most = [], 0

    def give(self, task):
        self.out.append(task)
        self.most = max(self.most, len(self.out))

    def take(self):
        task = self.out.pop()
        return task, Result.from_stored(*carry_out(self._shop, task).stored())


def test_several_trainers_are_kept_busy_and_try_each_candidate_and_point_once(tmp_path):
    run = with_grid(tmp_path, rate=[0.01, 0.1], dropout=[1, 0.5])
    shop = MadeUpWorkshop(run, lambda candidate: 0.5 + 0.3 * (candidate.name == OPERATIONS[1]) + candidate.point.rate)
    selection = Selection(shop, Limits(shop, None), trainers := LastFirst(shop))
    selection.shortlist(CANDIDATES[:5], PASSES, math.inf)
    assert selection.grid(selection.ranked[0], math.inf) == 4
    assert (trainers.most, trainers.out) == (3, [])
    assert len(shop.started) == len(set(shop.started)) == 5 + 3
    assert (selection.ranked[0].candidate.name, selection.ranked[0].candidate.point.rate) == (OPERATIONS[1], 0.1)


def test_raising_the_size_limit_excludes_no_candidate(tmp_path):
    shop = TextWorkshop(keyword_run(tmp_path), INPUTS)
    admitted = []
    for limit in "10kB", "13kB", "16kB", "30kB", "1MB", "100MB", "2GB":
        shop.settings = shop.settings.model_copy(update={"max_size": limit})
        admitted.append(set(Limits(shop, None).admitted(CANDIDATES)))
    assert all(lower <= higher for lower, higher in pairwise(admitted))
    assert admitted[0] < admitted[-3] == set(CANDIDATES)

import math

from hypothesis import given
from hypothesis import strategies as st

from archscout.runs.budget import Budget, plan_training, search_deadline
from archscout.runs.settings import STAGES, make_settings

STARTED, RESERVE = 1000.0, 2.0
DURATIONS = st.floats(0.01, 1e6)
LIMITS = st.integers(1, 10**6)


def limited(seconds, **settings):
    return make_settings({"data": "demo", "time": f"{seconds}s", **settings})


@given(LIMITS, st.sampled_from(STAGES), st.none() | st.just(100), DURATIONS)
def test_the_search_ends_in_time_and_leaves_some_for_any_later_stage(seconds, until, trials, first_scores):
    settings = limited(seconds, until=until, trials=trials)
    share, latest = (search_deadline(settings, STARTED, RESERVE, each) for each in (first_scores, None))
    end = Budget.of(settings, STARTED, RESERVE).end
    assert end == STARTED + seconds - RESERVE
    assert share == latest == end if until == "search" else share <= latest < end


@given(st.integers(60, 10**6))
def test_the_fixed_shares_leave_time_for_training(seconds):
    settings = limited(seconds)
    budget = Budget.of(settings, STARTED, RESERVE)
    search = search_deadline(settings, STARTED, RESERVE, first_scores=seconds / 10) - STARTED
    assert 0 < search < search + 2 * budget.for_a_linear_model + budget.for_the_test < 0.7 * seconds


@given(st.floats(1, 1e6), DURATIONS, DURATIONS, st.integers(1, 16), st.booleans())
def test_the_training_plan_never_exceeds_the_time(seconds, one_training, one_refit, most, are_given):
    members = range(most if are_given else 1, most + 1)
    plan = plan_training(seconds, one_training, one_refit, members, most if are_given else 4, 0.6)
    assert plan.members in members
    assert 0 < plan.refit_seconds <= plan.members * one_refit
    assert 0 < plan.selection_share_of_passes <= 1
    trainings = most if are_given else 2  # Fewer would compare nothing.
    assert plan.refit_seconds + trainings * plan.selection_share_of_passes * one_training <= seconds * (1 + 1e-9)


@given(DURATIONS, DURATIONS, DURATIONS, DURATIONS)
def test_more_time_never_means_fewer_members(seconds, more, one_training, one_refit):
    less, plenty = (
        plan_training(each, one_training, one_refit, range(1, 5), 4, 0.6) for each in (seconds, seconds + more)
    )
    assert less.members <= plenty.members


def test_time_that_has_run_out_still_plans_one_short_training():
    plan = plan_training(-30, 10, 10, range(1, 5), 4, 0.6)
    assert plan.members == 1
    assert 0 < plan.refit_seconds <= 1
    assert 0 < plan.selection_share_of_passes < 0.1


def test_without_a_time_limit_nothing_is_cut():
    settings = make_settings({"data": "demo", "trials": 100})
    budget = Budget.of(settings, STARTED, RESERVE)
    assert search_deadline(settings, STARTED, RESERVE, 30) is None
    assert (budget.left, budget.for_the_test, budget.for_a_linear_model) == (math.inf, math.inf, None)
    assert plan_training(budget.left, 10, 10, range(1, 5), 4, 0.6) == (4, 40, 1)

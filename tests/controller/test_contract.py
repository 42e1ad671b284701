"""What every strategy promises."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from controller.toy_spaces import awkward_space, flat_space, ids, layered_space, search
from general_controller.decisions import ArchitectureError, Decision, DecisionSpace
from general_controller.strategies import STRATEGIES, history, make_strategy


def reward(genes):
    return float(genes.sum()) / 10


def picky_space():
    return awkward_space(valid=lambda choices: choices["block"] != choices["last"] and len(choices["edges"]) == 1)


def same_state(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[key], second[key]) for key in first)


def test_the_seed_decides_the_search(name):
    first, again, other = (search(make_strategy(name, picky_space(), seed), reward, 3) for seed in (1, 1, 2))
    assert first == again != other


def searches_of_all():
    strategies = [make_strategy(name, picky_space(), 1) for name in STRATEGIES]
    return [(search(each, reward, 3), ids(each.space, [each.favourite()])) for each in strategies]


def test_a_second_process_with_more_threads_searches_alike():
    script = "from controller.test_contract import searches_of_all; print(searches_of_all())"
    others = {"PYTHONHASHSEED": "123", "OPENBLAS_NUM_THREADS": "2", "PYTHONPATH": str(Path(__file__).parents[1])}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | others, text=True)
    assert printed == f"{searches_of_all()}\n"


@pytest.mark.parametrize(("told", "renewed"), [(0, False), (47, False), (47, True)])
def test_a_restored_search_continues_exactly(name, told, renewed, tmp_path):
    unbroken = make_strategy(name, picky_space(), 1)
    search(unbroken, reward, 1, told)
    pending = unbroken.ask(15)
    if renewed:
        unbroken.renew()
        search(unbroken, reward, 1, 7)
    pending += unbroken.ask(15)
    unbroken.tell(pending.pop().ticket, None)
    np.savez(tmp_path / "state.npz", allow_pickle=False, **unbroken.state())
    restored = make_strategy(name, picky_space(), 99)
    search(restored, reward, 1)
    restored.ask(80)
    with np.load(tmp_path / "state.npz") as saved:
        restored.restore(saved)

    assert np.array_equal(restored.favourite(), unbroken.favourite())
    assert not restored.tell(99, 1.0)
    assert search(restored, reward, 1, 3) == search(unbroken, reward, 1, 3)
    for strategy in (unbroken, restored):
        assert all(strategy.tell(proposal.ticket, reward(proposal.genes)) for proposal in pending)
    assert search(restored, reward, 2) == search(unbroken, reward, 2)
    assert same_state(restored.state(), unbroken.state())


def test_a_snapshot_is_not_changed_by_later_learning(name):
    strategy = make_strategy(name, picky_space(), 1)
    snapshot = strategy.state()
    search(strategy, reward, 1)
    strategy.restore(snapshot)
    search(strategy, reward, 1)
    assert same_state(snapshot, make_strategy(name, picky_space(), 1).state())


def test_a_foreign_state_is_refused(name):
    strategy = make_strategy(name, layered_space(3), 0)
    other_name = next(other for other in STRATEGIES if other != name)
    for differs, state in {
        "space": make_strategy(name, layered_space(4), 0).state(),
        "strategy": make_strategy(other_name, layered_space(3), 0).state(),
        "version": {**strategy.state(), "version": np.array(0)},
    }.items():
        with pytest.raises(ValueError, match=f"another {differs}"):
            strategy.restore(state)


@pytest.mark.parametrize("budget", [False, True])
def test_everything_offered_is_valid(name, budget):
    # The reward draws a strategy over the budget.
    space = picky_space().within(lambda rows: rows.sum(axis=1) - 5.0) if budget else picky_space()
    strategy = make_strategy(name, space, 0)
    offered = [strategy.favourite(), *search(strategy, reward, 3, 30), strategy.favourite()]
    strategy.renew()
    genes = np.array([*offered, *search(strategy, reward, 10, 1), *strategy.sample(100), strategy.favourite()])
    assert genes.shape == (203, space.size)
    assert ((genes >= 0) & (genes < space.option_counts)).all()
    assert all(space.is_valid(row) for row in genes)


def test_conditional_and_single_option_decisions_are_explored(name):
    space = awkward_space()
    drawn = [space.choices(genes) for genes in make_strategy(name, space, 0).sample(300)]
    assert {choices.get("dilation") for choices in drawn} == {None, "1", "2"}
    assert {choices["only"] for choices in drawn} == {"one"}


@pytest.mark.parametrize("decisions", [[], [Decision("none", "skip", ())], [Decision("only", "layer", ("conv",))]])
def test_a_space_of_one_architecture_can_be_searched(name, decisions):
    space = DecisionSpace(decisions)
    strategy = make_strategy(name, space, 0)
    for _ in range(10):
        strategy.renew()
        assert search(strategy, reward, 2) == [[0] * space.size]
    strategy.restore(strategy.state())
    assert strategy.favourite().tolist() == [0] * space.size


def test_tickets_count_up_and_counts_may_be_zero(name):
    strategy = make_strategy(name, picky_space(), 0)
    assert [[proposal.ticket for proposal in strategy.ask(count)] for count in (2, 0, 1)] == [[0, 1], [], [2]]
    nothing = strategy.sample(0)
    assert (nothing.shape, nothing.dtype) == ((0, strategy.space.size), np.int32)
    with pytest.raises(ValueError, match="count must be 0 or more"):
        strategy.ask(-1)


def test_each_result_is_credited_once_to_its_own_genes(name, monkeypatch):
    strategy = make_strategy(name, layered_space(4), 0)
    learned = []
    monkeypatch.setattr(strategy, "_learn", lambda genes, value, _: learned.append((genes.tolist(), value)))
    proposals = strategy.ask(30) + strategy.ask(20)
    proposed = [proposal.genes.tolist() for proposal in proposals]
    proposals[0].genes[:] = 0
    order = np.random.default_rng(0).permutation(50).tolist()

    assert all(strategy.tell(ticket, ticket / 100) for ticket in order)
    assert not any(strategy.tell(ticket, 9.0) for ticket in [*order, -1, 50])
    assert learned == [(proposed[ticket], ticket / 100) for ticket in order]


@pytest.mark.parametrize("failure", [None, math.nan, math.inf, -math.inf])
def test_a_failure_uses_up_its_ticket_and_teaches_no_more_than_no_result(name, failure):
    failed, untold = (make_strategy(name, layered_space(4), 0) for _ in range(2))
    untold.ask(25)
    for proposal in failed.ask(25):
        assert failed.tell(proposal.ticket, failure)
        assert not failed.tell(proposal.ticket, 9.0)
    assert search(failed, reward, 2, 10) == search(untold, reward, 2, 10)
    assert np.array_equal(failed.favourite(), untold.favourite())


@pytest.mark.parametrize("rounds", [0, 2])
def test_asking_for_the_favourite_changes_nothing(name, rounds):
    strategy = make_strategy(name, picky_space(), 0)
    search(strategy, reward, rounds)
    before, favourite = strategy.state(), strategy.favourite().tolist()
    strategy.favourite()[:] = -1
    assert same_state(strategy.state(), before)
    strategy.sample(10)
    assert strategy.favourite().tolist() == favourite


@pytest.mark.parametrize("rewards", [(-3.0, -1.0, -2.0), (-1e300, 1e300, 0.0), (0.0, 1e-300, 0.0)])
def test_of_a_few_results_the_favourite_is_the_best(name, rewards):
    strategy = make_strategy(name, layered_space(4), 0)
    proposals = strategy.ask(3)
    for proposal, value in zip(proposals, rewards, strict=True):
        strategy.tell(proposal.ticket, value)
    assert np.array_equal(strategy.favourite(), proposals[1].genes)


def test_equal_rewards_do_not_stop_a_search(name):
    assert len(search(make_strategy(name, layered_space(3), 0), lambda _: 0.5, 4, 10)) == 40


def test_an_adopted_result_counts_once_and_is_not_proposed_again(name):
    space = flat_space(2, "abc")
    strategy = make_strategy(name, space, 0)
    assert strategy.adopt([2, 1], 1.0) and strategy.adopt(np.array([0, 0]), 0.0) and strategy.adopt([1, 1], None)
    assert not strategy.adopt([0, 0], 9.0)
    assert strategy.favourite().tolist() == [2, 1]
    rest = sorted(proposal.genes.tolist() for proposal in strategy.ask(9))
    assert rest == [[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 2]]


def test_adopting_what_is_in_flight_uses_up_its_ticket(name):
    strategy = make_strategy(name, layered_space(3), 0)
    first, second = strategy.ask(2)
    assert strategy.adopt(second.genes, 1.0)
    assert [strategy.tell(each.ticket, 0.0) for each in (first, second)] == [True, False]
    assert np.array_equal(strategy.favourite(), second.genes)


def test_what_is_outside_the_space_is_not_adopted(name):
    strategy = make_strategy(name, flat_space(2, "abc").within(lambda rows: rows.sum(axis=1) - 3.0), 0)
    assert not strategy.adopt([2, 2], 1.0)
    for genes in ([0], [0, 3], [-1, 0], [0.5, 0], [[0, 0]]):
        with pytest.raises(ArchitectureError, match="each of 2 genes"):
            strategy.adopt(genes, 1.0)


def test_a_result_that_comes_after_a_renewal_stays_in_its_own_round(name):
    high, low = (make_strategy(name, layered_space(3), 0) for _ in range(2))
    for strategy, level in ((high, 100.0), (low, -100.0)):
        earlier = strategy.ask(20)
        strategy.renew()
        search(strategy, reward, 1, 10)
        assert all(strategy.tell(each.ticket, level + each.ticket) for each in earlier)
    assert np.array_equal(high.favourite(), low.favourite())


def test_the_state_stops_growing_and_the_best_is_kept(name, monkeypatch):
    monkeypatch.setattr(history, "_MOST_RESULTS", 40)
    monkeypatch.setattr(history, "_NEVER_FORGOTTEN", 5)
    strategy, sizes = make_strategy(name, layered_space(3), 0), []
    for _ in range(4):
        strategy.renew()
        search(strategy, reward, 1)
        sizes.append(sum(array.size for array in strategy.state().values()))
    assert sizes[0] < sizes[1] == sizes[2] == sizes[3]

    strategy = make_strategy(name, layered_space(3), 0)
    strategy.adopt(np.zeros(strategy.space.size), 9.0)
    search(strategy, reward, 3)
    assert strategy.state()["history_rewards"].max() == 9.0


def test_a_budget_of_no_results_is_refused():
    with pytest.raises(ValueError, match="budget must be 1 or more"):
        make_strategy("bayes", layered_space(2), 0, budget=0)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'lsmt'.*lstm, random"):
        make_strategy("lsmt", layered_space(2), 0)


def test_the_manuals_example_finds_the_best():
    (code,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/strategies.md").read_text(), re.S)
    names = {}
    exec(code, names)
    assert set(names["best"].values()) == {"64"}

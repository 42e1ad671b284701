"""No strategy repeats itself, and each says that a space has run out exactly when it has."""

from itertools import product

import numpy as np
import pytest

from controller.toy_spaces import flat_space, ids, layered_space, search
from general_controller.decisions import Decision, DecisionSpace
from general_controller.strategies import LstmOptions, make_strategy, novelty


def ladder(rungs):
    """Each decision counts only if the one before took its first option, so uniform draws rarely reach the last."""
    conditions = [(), *(((f"d{index}", 0),) for index in range(rungs - 1))]
    return DecisionSpace(
        [Decision(f"d{at}", "value", ("on", "a", "b"), when=when) for at, when in enumerate(conditions)]
    )


SMALL_SPACES = {
    "plain": (flat_space(3, "abc"), 27),
    "conditional": (ladder(15), 2 * 15 + 1),
    "canonical": (flat_space(4, "abc", canonical=lambda choices: {"all": sorted(choices.values())}), 15),
    "rule": (flat_space(4, "abcd", valid=lambda choices: len(set(choices.values())) == 4), 24),
    "budget": (flat_space(5, "abc").within(lambda rows: rows.sum(axis=1) - 2.0), 21),
}


@pytest.mark.parametrize("kind", SMALL_SPACES)
def test_a_small_space_is_proposed_once_in_full_and_again_after_a_renewal(name, kind):
    space, size = SMALL_SPACES[kind]
    strategy = make_strategy(name, space, 0)
    in_flight, failed = strategy.ask(2)
    strategy.tell(failed.ticket, None)
    proposed = [in_flight.genes, failed.genes, *search(strategy, np.sum, 10, 1), *search(strategy, np.sum, 5, 5)]
    assert len(proposed) == len(set(ids(space, proposed))) == size
    assert all(space.is_valid(np.array(genes)) for genes in proposed)
    assert strategy.ask(1) == []

    strategy.renew()
    assert sorted(ids(space, search(strategy, np.sum, 1, 1000))) == sorted(ids(space, proposed))


@pytest.mark.parametrize("kind", ["canonical", "rule", "budget"])
def test_a_space_too_large_to_list_runs_out_too(kind, monkeypatch):
    monkeypatch.setattr(novelty, "_MOST_LISTED_GENES", 0)
    space, size = SMALL_SPACES[kind]
    assert len(make_strategy("random", space, 0).ask(100)) == size


def test_a_controller_with_one_answer_gets_its_neighbours_and_never_runs_out():
    space = layered_space(8)
    strategy = make_strategy("lstm", space, 0, LstmOptions(logit_limit=20))
    strategy.policy.weights["biases"][:] = -9
    strategy.policy.weights["biases"][[step.biases.start for step in strategy.policy._layout.steps]] = 9
    (only,) = np.unique(strategy.sample(50), axis=0)
    proposed = np.array([proposal.genes for proposal in strategy.ask(300)])
    assert len(set(ids(space, proposed))) == 300
    assert (proposed != only).sum(axis=1).mean() < 3


def test_a_restored_search_remembers_what_was_proposed(name):
    first, second = (make_strategy(name, flat_space(2, "abc"), seed) for seed in (0, 1))
    proposed = search(first, np.sum, 1, 8)
    second.restore(first.state())
    assert sorted(proposed + search(second, np.sum, 1)) == list(map(list, product(range(3), repeat=2)))

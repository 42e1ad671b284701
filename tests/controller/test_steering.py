"""What sets each strategy that steers by its history apart, and the parts that they share."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.toy_spaces import awkward_space, flat_space, search
from general_controller.strategies import make_strategy
from general_controller.strategies.features import Features
from general_controller.strategies.gaussian_process import Kernel, Posterior
from general_controller.strategies.history import History
from general_controller.strategies.variation import Variation


def taught(name, space, rows, rewards, seed=0):
    strategy = make_strategy(name, space, seed)
    for genes, reward in zip(rows, rewards, strict=True):
        strategy.adopt(genes, reward)
    return strategy


def changes(first, second):
    return (np.array(first) != second).sum(axis=-1)


@given(st.integers(0, 2**32), st.integers(1, 20))
def test_a_mutation_changes_from_one_to_its_reach_of_the_active_genes(seed, reach):
    space, rng = awkward_space(), np.random.default_rng(seed)
    parents = space.uniform(20, rng)
    children = Variation(space, rng).mutated(parents, reach)
    changed = ((parents != children) & (space.masked(parents) >= 0)).sum(axis=1)
    assert ((changed >= 1) & (changed <= reach)).all()
    assert ((children >= 0) & (children < space.option_counts)).all()


def test_features_are_equal_exactly_when_architectures_are():
    space = awkward_space()
    rows = space.uniform(150, np.random.default_rng(0))
    pairs = {
        (space.architecture_id(genes), row.tobytes()) for genes, row in zip(rows, Features(space)(rows), strict=True)
    }
    assert (
        len(pairs) == len({name for name, _ in pairs}) == len({row for _, row in pairs}) < len(np.unique(rows, axis=0))
    )


def test_features_put_near_numbers_and_equal_counts_closer():
    def distance(space, *rows):
        return np.linalg.norm(np.subtract(*Features(space)(np.array(rows))))

    numbers, words = flat_space(1, ["0.1", "1e-3", "0.01"]), flat_space(2, "abc")
    assert distance(numbers, [0], [2]) < distance(numbers, [0], [1])
    assert distance(words, [0, 0], [0, 2]) == pytest.approx(distance(words, [0, 0], [0, 1]))
    assert distance(words, [0, 1], [1, 0]) < distance(words, [0, 1], [2, 2])


@pytest.mark.parametrize("name", ["bayes", "smbo"])
def test_a_decision_with_too_many_options_to_model_is_refused(name):
    with pytest.raises(ValueError, match="'d0' has 1,001 options"):
        make_strategy(name, flat_space(1, map(str, range(1001))), 0)


def test_ranks_are_within_a_round_and_share_ties():
    history = History(np.zeros((6, 0)), np.array([1, 5, 5, 9, 100, 90.0]), np.array([0, 0, 0, 0, 1, 1]))
    assert history.ranks().tolist() == [0.125, 0.5, 0.5, 0.875, 0.75, 0.25]
    assert history.best_first().tolist() == [4, 5]
    assert history.thinned(2).rewards.tolist() == [1, 90]
    assert history.thinned(9).rewards.tolist() == history.rewards.tolist()


def test_evolution_mutates_one_gene_of_a_young_result_and_forgets_an_old_best():
    space = flat_space(30, "abcd")
    rows = space.uniform(21, np.random.default_rng(0))  # The population is 20.
    strategy = taught("evolution", space, rows, [99, *range(20)])
    distances = np.array([changes(rows, strategy.ask(1)[0].genes) for _ in range(40)])
    assert (distances.min(axis=1) == 1).all()
    assert distances.argmin(axis=1).min() > 0
    assert distances.argmin(axis=1).mean() > 15


def test_local_search_tries_the_bests_neighbours_and_then_the_runner_ups():
    space = flat_space(6, "abc")
    rows = [[0] * 6, [1] * 6, *([2, 2, 2, 2, *rest] for rest in product(range(3), repeat=2))]
    proposed = search(taught("local", space, rows, [2, 1, *[0] * 9]), lambda _: -1, 15, 1)
    assert changes(proposed[:12], rows[0]).tolist() == [1] * 12
    assert changes(proposed[12:], rows[1]).tolist() == [1] * 3


def test_mcts_tries_an_unvisited_child_first_and_then_the_best():
    rows = [[first, second, *[0] * 6] for first in range(3) for second in range(4)]
    strategy = taught("mcts", flat_space(8, "abcd"), rows, [genes[0] == 1 for genes in rows])
    assert [genes[0] for genes in search(strategy, lambda genes: genes[0] - 4, 2, 1)] == [3, 1]


def test_smbo_proposes_the_unseen_best_of_an_additive_reward():
    space = flat_space(5, "abc")
    rows = [genes for genes in space.uniform(40, np.random.default_rng(0)) if genes.sum() < 8]
    firsts = [taught("smbo", space, rows, map(np.sum, rows), seed).ask(1)[0].genes.sum() for seed in range(30)]
    assert 20 < firsts.count(10) < 30  # A tenth are uniform.


def test_the_kernels_gradient_is_that_of_its_likelihood():
    space, rng = awkward_space(), np.random.default_rng(0)
    history, kernel = History(space.uniform(20, rng), rng.random(20), np.arange(20) // 12), Kernel(space)
    start = rng.normal(0, 0.3, kernel.fit.shape[1])

    def log_posterior(logarithms):
        kernel.fit[0] = logarithms
        points, scores = kernel.points(history.genes), history.normal_scores()
        covariance = kernel.between(points, points) + kernel.noise * np.eye(20) + history.same_round()
        misfit = scores @ np.linalg.solve(covariance, scores) + np.linalg.slogdet(covariance)[1]
        return -(misfit + np.sum((logarithms / kernel._priors) ** 2)) / 2

    slopes = [(log_posterior(start + step) - log_posterior(start - step)) / 2e-5 for step in 1e-5 * np.eye(len(start))]
    kernel.fit[0] = start
    np.testing.assert_allclose(kernel.gradient(history), slopes, atol=1e-6)


def test_a_trial_in_flight_lowers_the_variance_near_it_and_moves_no_mean():
    space, rng = flat_space(8, "abcd"), np.random.default_rng(0)
    history, rows = History(space.uniform(20, rng), rng.random(20), np.zeros(20, int)), space.uniform(5, rng)
    means, variances = Posterior(Kernel(space), history).marginal(rows)
    later_means, covariance = Posterior(Kernel(space), history, rows[:1]).joint(rows)
    np.testing.assert_allclose(later_means, means)
    assert covariance[0, 0] < variances[0] / 5
    np.testing.assert_allclose(covariance.diagonal()[1:], variances[1:], rtol=0.2)


def test_bayes_infers_the_noise_and_is_not_fooled_by_a_lucky_score():
    space, rng = flat_space(6, "abc"), np.random.default_rng(0)
    rows = space.uniform(120, rng)
    worths = rows @ np.linspace(0.5, 1.5, 6)
    rewards = worths + rng.normal(0, 2, 120)
    rewards[worths.argsort()[60]] = rewards.max() + 0.1
    exact, noisy = (taught("bayes", space, rows, each) for each in (worths, rewards))
    assert noisy._kernel.noise > 10 * exact._kernel.noise
    assert np.array_equal(exact.favourite(), rows[worths.argmax()])
    assert noisy.favourite() @ np.linspace(0.5, 1.5, 6) >= np.quantile(worths, 0.9)


@pytest.mark.parametrize("at_once", [1, 6])
def test_bayes_spreads_its_trials_in_flight(at_once):
    space = flat_space(8, "abcd")
    rows = space.uniform(12, np.random.default_rng(0))

    def spread(proposals):
        return np.mean([changes(first.genes, second.genes) for first, second in combinations(proposals, 2)])

    unaware = [taught("bayes", space, rows, rows.sum(axis=1), seed).ask(1)[0] for seed in range(6)]
    strategy = taught("bayes", space, rows, rows.sum(axis=1))
    assert spread([each for _ in range(6 // at_once) for each in strategy.ask(at_once)]) > spread(unaware) + 0.5

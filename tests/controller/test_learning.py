"""Every learner beats random search on made-up problems. Rewards are in standard deviations of a uniform draw's."""

import numpy as np
import pytest

from controller.toy_spaces import flat_space, layered_space, search
from general_controller.strategies import STRATEGIES, make_strategy

LEARNERS = [name for name in STRATEGIES if name != "random"]


def landscape(space):
    """A worth for each option of each gene, and for each pair of neighbours' options."""
    rng, places = np.random.default_rng(0), np.arange(space.size)
    most = space.option_counts.max()
    alone, together = rng.normal(size=(space.size, most)), rng.normal(0, 0.5, (space.size, most, most))

    def worth(genes):
        return alone[places, genes].sum() + together[places, genes, np.roll(genes, 1)].sum()

    uniform = [worth(genes) for genes in space.uniform(500, rng)]
    mean, spread = np.mean(uniform), np.std(uniform)
    return lambda genes: (worth(genes) - mean) / spread


def found(name, space, reward, rounds, count, seeds):
    strategies = [make_strategy(name, space, seed, budget=rounds * count) for seed in range(seeds)]
    for strategy in strategies:
        search(strategy, reward, rounds, count)
    return np.mean([reward(strategy.favourite()) for strategy in strategies])


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("budget", [False, True], ids=["free", "budget"])
def test_it_beats_random_search(name, budget):
    space = flat_space(12, "abcd")
    space = space.within(lambda rows: rows.sum(axis=1) - 8.0) if budget else space
    reward = landscape(space)
    assert found(name, space, reward, 30, 5, seeds=2) > found("random", space, reward, 1, 150, seeds=20) + 0.4


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("drift", [5, -5])
def test_it_learns_from_noisy_rounds_on_drifting_levels_and_its_samples_stay_varied(name, drift):
    space, noise = flat_space(12, "abcd"), np.random.default_rng(0)
    reward, strategy = landscape(space), make_strategy(name, space, 0, budget=300)
    for level in range(0, 6 * drift, drift):
        strategy.renew()
        search(strategy, lambda genes, level=level: reward(genes) + noise.normal(level, 0.7), 1, 50)
    draws = strategy.sample(400)
    assert reward(strategy.favourite()) > 1.5
    assert np.mean([reward(genes) for genes in draws]) > 0.6
    assert all(len(set(column)) == 4 for column in draws.T)


def test_bayes_climbs_far_in_the_24_layer_space():
    space = layered_space(24)
    reward = landscape(space)
    assert found("bayes", space, reward, 40, 4, seeds=1) > found("random", space, reward, 1, 160, seeds=5) + 1.5

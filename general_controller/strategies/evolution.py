"""Regularized evolution (Real et al. 2019)."""

import numpy as np

from general_controller.strategies.novelty import Wishes
from general_controller.strategies.steered import SteeredStrategy

_TRIES = 16


class EvolutionStrategy(SteeredStrategy):
    """Mutates the winner of a tournament among the latest results. Age alone removes one from the population."""

    def _steer(self, count: int) -> Wishes:
        # A batch larger than the population would push most of itself out before it had any children.
        size = max(self._options.population, count)
        population, ranks = self._history.genes[-size:], self._history.ranks()[-size:]
        reach = self._variation.reach(count)
        for _ in range(count):
            entrants = self._rng.permutation(len(population))[: self._options.tournament]
            winner = population[entrants[ranks[entrants].argmax()]]
            yield self._variation.mutated(np.tile(winner, (_TRIES, 1)), reach)

"""Local search, best first."""

from itertools import chain, repeat

import numpy as np

from general_controller.strategies.novelty import Wishes
from general_controller.strategies.steered import SteeredStrategy

_TRIES = 64


class LocalStrategy(SteeredStrategy):
    """Tries the best result's neighbours in random order, and moves as soon as one is better.

    At a local optimum it goes on with the next best result's neighbours.
    """

    def _steer(self, count: int) -> Wishes:
        reach = self._variation.reach(count)
        neighbours = (self._variation.mutated(np.tile(each, (_TRIES + count, 1)), reach) for each in self._leaders())
        return repeat(chain.from_iterable(neighbours), count)

"""Sequential model-based optimisation with ridge regression (Negrinho and Gordon 2017)."""

import numpy as np

from general_controller.decisions import DecisionSpace
from general_controller.strategies.features import Features
from general_controller.strategies.history import descending
from general_controller.strategies.novelty import Wishes
from general_controller.strategies.options import Options
from general_controller.strategies.steered import SteeredStrategy

_UNIFORM_SHARE = 0.1
_CANDIDATES = 512
_CANDIDATES_PER_PROPOSAL = 8
_RIDGE = 0.1


class SmboStrategy(SteeredStrategy):
    """Proposes the candidates that the regression rates highest, and now and then a uniform draw."""

    def __init__(self, space: DecisionSpace, seed: int, options: Options) -> None:
        super().__init__(space, seed, options)
        self._features = Features(space)

    def _steer(self, count: int) -> Wishes:
        history, known = self._history, self._features(self._history.genes)
        known -= known.mean(axis=0)
        # The dual form, whose size is the history's however large the space.
        kernel = known @ known.T + history.same_round() + _RIDGE * np.eye(len(history))
        weights = np.linalg.solve(kernel, history.normal_scores()) @ known

        candidates = self._variation.offspring(self._leaders(), max(_CANDIDATES, _CANDIDATES_PER_PROPOSAL * count))
        best_first = iter(candidates[descending(self._features(candidates) @ weights)])
        exploring = self._rng.random(count) < _UNIFORM_SHARE
        uniform = iter(self.space.uniform(int(exploring.sum()), self._rng))
        return (uniform if explores else best_first for explores in exploring)

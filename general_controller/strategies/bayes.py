"""Bayesian optimisation: a Gaussian process, and the architectures with the highest upper confidence bounds."""

from collections.abc import Iterator
from itertools import islice, repeat

import numpy as np

from general_controller.decisions import DecisionSpace, Genes
from general_controller.strategies.base import State
from general_controller.strategies.gaussian_process import Kernel, Posterior, one_thread
from general_controller.strategies.history import Numbers, descending
from general_controller.strategies.novelty import Wishes
from general_controller.strategies.options import Options
from general_controller.strategies.steered import SteeredStrategy

_OPTIMISM = 2.0  # Standard deviations above the mean.
_GENERATIONS, _OFFSPRING, _PARENTS = 3, 128, 4
_GROWTH_PER_STEP = 1 / 40  # The kernel takes a step whenever this share of the history is new to it.
_ROUGHNESS = 0.1  # Of the scores' variance, the most that is put down to architectures themselves and not to noise.


class BayesStrategy(SteeredStrategy):
    """A space may be too large to list, so a short evolution on the model's bounds finds the candidates."""

    def __init__(self, space: DecisionSpace, seed: int, options: Options) -> None:
        super().__init__(space, seed, options)
        self._kernel = Kernel(space)
        self._unfitted = 0  # Results since the kernel's last step.

    def _steer(self, count: int) -> Wishes:
        with one_thread():
            model = Posterior(self._kernel, self._history, self._unscored())
            candidates = self._candidates(model, count)
        for place in islice(self._spread(model, candidates), count):
            yield [candidates[place]]
        yield from repeat(self._history.genes[-1:], count - len(candidates))  # Repeats, which get substitutes.

    def _candidates(self, model: Posterior, count: int) -> Genes:
        """Valid and new, the highest bound first, and enough to choose `count` from where they can be found."""
        leaders = parents = self._history.genes[self._best_by(model)[: _PARENTS + count // 8]]
        rows, bounds = leaders[:0], np.zeros(0)
        for wanted in [len(leaders)] * (_GENERATIONS - 1) + [2 * count - 1]:
            offspring = self._variation.offspring(parents, _OFFSPRING + 3 * count)
            rows, bounds = np.concatenate([rows, offspring]), np.append(bounds, _bound(*model.marginal(offspring)))
            ranked = rows[descending(bounds)]
            best = ranked[list(islice(self._novelty.new_among(ranked), wanted))]
            parents = np.concatenate([best, best, leaders])  # A third of the offspring stay near real results.
        return best

    def _spread(self, model: Posterior, candidates: Genes) -> Iterator[int]:
        """The candidates' places, each the highest bound once those before it count as tried."""
        means, covariance = model.joint(candidates)
        variances, updates = covariance.diagonal().copy(), np.zeros_like(covariance)
        for turn in range(len(candidates)):
            yield (place := int(descending(_bound(means, variances))[0]))
            column = covariance[place] - updates[:turn, place] @ updates[:turn]
            updates[turn] = column / np.sqrt(variances[place] + self._kernel.noise)
            variances -= updates[turn] ** 2
            means[place] = -np.inf

    def _best_first(self) -> np.ndarray:
        return self._best_by(Posterior(self._kernel, self._history))

    def _best_by(self, model: Posterior) -> np.ndarray:
        """The results by the model's estimates.

        What the model cannot explain is partly noise and partly an architecture's own, and without repeats nothing
        tells the two apart. A little of it is believed, so that exact scores decide between near equals.
        """
        return descending(model.fitted(roughness=min(self._kernel.noise, _ROUGHNESS)))

    def _learn(self, genes: Genes, reward: float, round_number: int) -> None:
        self._unfitted += 1
        if self._has_started() and self._unfitted >= _GROWTH_PER_STEP * len(self._history):
            with one_thread():
                self._kernel.improve(self._history)
            self._unfitted = 0

    def _learned_state(self) -> State:
        return {"fit": self._kernel.fit, "unfitted": np.array(self._unfitted)}

    def _restore_learned(self, state: State) -> None:
        self._kernel.fit, self._unfitted = state["fit"], int(state["unfitted"])


def _bound(means: Numbers, variances: Numbers) -> Numbers:
    return means + _OPTIMISM * np.sqrt(np.maximum(variances, 0))

"""Monte Carlo tree search, with a level for each gene."""

import math
from collections.abc import Iterator

import numpy as np

from general_controller.decisions import Genes
from general_controller.strategies.history import Numbers
from general_controller.strategies.novelty import Wishes
from general_controller.strategies.steered import SteeredStrategy

_EXPLORATION = 0.33


class MctsStrategy(SteeredStrategy):
    """The tree is not stored: a node's visits are the results that begin with its genes."""

    def _steer(self, count: int) -> Wishes:
        known = np.concatenate([self._history.genes, self._unscored()])
        visits = np.concatenate([self.space.masked(known), np.empty((count, self.space.size), np.int32)])
        # A trial in flight counts as a loss for now, which sends the next one elsewhere.
        ranks = np.pad(self._history.ranks(), (0, len(visits) - len(self._history)))
        for filled, rollout in enumerate(self.sample(count), len(known)):
            yield self._completions(self._descend(visits[:filled], ranks[:filled], rollout), rollout)
            visits[filled] = self.space.masked(self._pending[self._next_ticket - 1][0])

    def _descend(self, visits: Genes, ranks: Numbers, rollout: Genes) -> list[int]:
        """The genes on the way to a node that has had no visit."""
        path: list[int] = []
        here = np.arange(len(visits))
        for place, options in enumerate(self.space.option_counts.tolist()):
            taken = visits[here, place]
            if taken[0] < 0:  # The genes above have switched this decision off.
                path.append(rollout[place])
                continue
            tries = np.bincount(taken, minlength=options)
            if not tries.all():
                return [*path, self._rng.choice(np.flatnonzero(tries == 0))]
            bonus = _EXPLORATION * np.sqrt(2 * math.log(len(here)) / tries)
            path.append(int((np.bincount(taken, ranks[here]) / tries + bonus).argmax()))
            here = here[taken == path[-1]]
        return path

    def _completions(self, path: list[int], rollout: Genes) -> Iterator[Genes]:
        """The rollout below ever less of the path, as the whole of it may be invalid or used up."""
        for depth in range(len(path), -1, -1):
            yield np.array([*path[:depth], *rollout[depth:].tolist()], np.int32)

"""What the strategies share that steer by their history of results."""

import math
from abc import abstractmethod

from general_controller.decisions import Genes
from general_controller.strategies.base import MOST_AT_ONCE, Strategy
from general_controller.strategies.novelty import Wishes


class SteeredStrategy(Strategy):
    """Starts with uniform draws. A subclass that reads only the history has nothing of its own to save."""

    def sample(self, count: int) -> Genes:
        """Half of each row's genes are a leader's and half are uniform, so no option drops out of shared training."""
        # Blending with valid draws leaves little for a budget's repair to undo.
        uniform, variation = self.space.uniform(count, self._rng), self._variation
        if not self._has_started():
            return uniform
        leaders = self._leaders()
        return self.space.draw_valid(
            count, lambda n: variation.blended(variation.picked(leaders, n), variation.picked(uniform, n)), self._rng
        )

    @abstractmethod
    def _steer(self, count: int) -> Wishes:
        """`_wishes`, once there are results to steer by."""

    def _wishes(self, count: int) -> Wishes:
        return self._steer(count) if self._has_started() else super()._wishes(count)

    def _has_started(self) -> bool:
        return len(self._history) >= self._options.starts

    def _leaders(self) -> Genes:
        """The best few results."""
        order = self._best_first()
        return self._history.genes[order[: math.isqrt(len(order))]]

    def _unscored(self) -> Genes:
        """The latest of this round's failures and proposals in flight. Another trial near them would add little."""
        in_flight = [genes for genes, number in self._pending.values() if number == self._round]
        return self._as_rows([*self._failed, *in_flight][-MOST_AT_ONCE:])

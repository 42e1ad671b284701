"""Random search: the baseline that every other strategy has to beat."""

from general_controller.decisions import Genes
from general_controller.strategies.base import Strategy


class RandomStrategy(Strategy):
    """Draws uniformly from the valid architectures."""

    def sample(self, count: int) -> Genes:
        return self.space.uniform(count, self._rng)

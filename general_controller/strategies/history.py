"""The results that a strategy remembers."""

import numpy as np
from numpy.typing import NDArray

from general_controller.decisions import Genes

Numbers = NDArray[np.float64]

_MOST_RESULTS = 1000  # Bounds the state, and the time to fit a model.
_NEVER_FORGOTTEN = 100  # The best of the latest round.


class History:
    """Results in the order they came. A round is the time between two changes of the evaluator."""

    def __init__(self, genes: Genes, rewards: Numbers, rounds: NDArray[np.int64]) -> None:
        self.genes, self.rewards, self.rounds = genes, rewards, rounds

    def __len__(self) -> int:
        return len(self.rewards)

    def add(self, genes: Genes, reward: float, round_number: int) -> None:
        kept = np.ones(len(self), bool)
        if len(self) == _MOST_RESULTS:
            forgettable = kept.copy()
            forgettable[self.best_first()[:_NEVER_FORGOTTEN]] = False
            kept[forgettable.argmax()] = False
        self.genes = np.concatenate([self.genes[kept], genes[None]])
        self.rewards, self.rounds = np.append(self.rewards[kept], reward), np.append(self.rounds[kept], round_number)

    def thinned(self, most: int) -> "History":
        """At most this many results, evenly spread."""
        kept = np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int)
        return History(self.genes[kept], self.rewards[kept], self.rounds[kept])

    def best_first(self) -> NDArray[np.intp]:
        """The places of the latest round's results."""
        latest = np.flatnonzero(self.rounds == self.rounds.max())
        return latest[np.argsort(-self.rewards[latest], kind="stable")]

    def ranks(self) -> Numbers:
        """For each result, the share of its round that it beat. Ties count half, so ranks lie inside 0 to 1.

        Unlike rewards, they are the same at any scale and level, and one very poor result cannot swamp the others.
        """
        ranks = np.empty(len(self))
        for number in set(self.rounds.tolist()):
            among = self.rounds == number
            rewards = self.rewards[among]
            ordered = np.sort(rewards)
            ranks[among] = (ordered.searchsorted(rewards) + ordered.searchsorted(rewards, "right")) / (2 * len(rewards))
        return ranks

    def normal_scores(self) -> Numbers:
        """The ranks as quantiles of the standard normal distribution, for a regression to fit."""
        from scipy.special import ndtri

        return ndtri(self.ranks())

    def same_round(self) -> NDArray[np.bool_]:
        """For each pair of results. Added to a model's kernel, it gives every round a level of its own."""
        return self.rounds[:, None] == self.rounds


def descending(estimates: Numbers) -> NDArray[np.intp]:
    """The order of a model's estimates. They are rounded, or the number of threads would decide between equals."""
    return np.argsort(-estimates.round(6), kind="stable")

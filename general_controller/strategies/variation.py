"""Architectures near known ones. They may be invalid, as checking costs more than making them."""

import numpy as np

from general_controller.decisions import DecisionSpace, Genes


class Variation:
    def __init__(self, space: DecisionSpace, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        sizes = [decision.size for decision in space.decisions]
        # Every decision is as likely to change, or a deep network's many skip bits would take nearly all changes.
        self._rarity = np.repeat(np.array(sizes, np.float32), sizes)
        self._farthest = max(sum(map(bool, sizes)) // 3, 3)

    def reach(self, count: int) -> int:
        """The most genes that a mutation should change, when `count` proposals are made at once.

        A search in large batches has few generations, so each must go further. Under a rule or a budget one change
        often needs another to make room for it.
        """
        return max(min(count // 8, self._farthest), 2 if self._space.constrained else 1)

    def mutated(self, parents: Genes, reach: int) -> Genes:
        """Each row with from 1 to `reach` active genes changed, more often few than many."""
        space, rng = self._space, self._rng
        children, active = parents.copy(), space.masked(parents) >= 0
        if not space.size:
            return children
        if not active.all():  # A decision that a change switches on starts from any of its options.
            children = np.where(active, children, space.unchecked(len(parents), rng))
        # The genes that change are those with the shortest waits.
        waits = rng.standard_exponential(parents.shape, np.float32) * self._rarity
        waits[~active | (space.option_counts == 1)] = np.inf
        changes = ((min(reach, space.size) + 1) ** rng.random(len(parents))).astype(int)
        longest = np.sort(waits)[np.arange(len(parents)), changes - 1, None]
        rows, places = np.nonzero((waits <= longest) & (waits < np.inf))
        counts = space.option_counts[places]
        children[rows, places] = (children[rows, places] + rng.integers(1, counts)) % counts
        return children

    def blended(self, first: Genes, second: Genes) -> Genes:
        """Each gene from either row, with even chances."""
        return np.where(self._rng.integers(2, size=first.shape, dtype=bool), first, second)

    def picked(self, parents: Genes, count: int) -> Genes:
        return parents[self._rng.integers(len(parents), size=count)]

    def offspring(self, parents: Genes, count: int) -> Genes:
        """A wide choice for a model to rank: mutations near and far, some of two parents blended, and uniform draws."""
        fresh, crossed = count // 8, count // 4
        rows = self.picked(parents, count - fresh)
        rows[:crossed] = self.blended(rows[:crossed], self.picked(parents, crossed))
        return np.concatenate([self.mutated(rows, self._farthest), self._space.unchecked(fresh, self._rng)])

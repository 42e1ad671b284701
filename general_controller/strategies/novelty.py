"""Which architectures have been proposed, and how to find one that has not."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

import numpy as np

from general_controller.decisions import DecisionSpace, Genes
from general_controller.strategies.variation import Variation

# For each proposal, the architectures that a strategy would like it to be, the most wanted first.
Wishes = Iterator[Iterable[Genes]]

_REMEMBERED_CHECKS = 8192
_TRIES = 16
_REACHES = (1, 3, 9)
_MOST_LISTED_GENES = 2**23  # In all rows together: 32 MB.
# Among equally likely architectures, this many draws for each would miss a last one once in 20,000 times.
_DRAWS_PER_TAKEN = 10
_FEWEST_DRAWS = 500


class Novelty:
    def __init__(self, space: DecisionSpace, variation: Variation, rng: np.random.Generator) -> None:
        self._space, self._variation, self._rng = space, variation, rng
        self.taken: set[str] = set()

        # Strategies come back to the same rows, and checking and naming one can take milliseconds.
        @lru_cache(_REMEMBERED_CHECKS)
        def checked(row: bytes) -> str | None:
            genes = np.frombuffer(row, np.int32)
            return space.architecture_id(genes) if space.is_valid(genes) else None

        self._checked = checked

    def name(self, genes: Genes) -> str | None:
        """The architecture's id, or None if it is invalid."""
        return self._checked(genes.astype(np.int32, copy=False).tobytes())

    def take(self, genes: Genes) -> bool:
        """Whether the architecture is valid and was new. It is new no longer."""
        if (name := self.name(genes)) is None or name in self.taken:
            return False
        self.taken.add(name)
        return True

    def new_among(self, rows: Iterable[Genes]) -> Iterator[int]:
        """The places of the rows that are valid, new and unlike those before. It checks no further than it is read."""
        met: set[str | None] = {None}
        for place, name in enumerate(map(self.name, rows)):
            if name not in met and name not in self.taken:
                met.add(name)
                yield place

    def granted(self, wishes: Wishes) -> Iterator[Genes]:
        """Takes each proposal's first wish that is valid and new, or else something near one, or else anything.

        It ends early if nothing is left.
        """
        refused = None  # Kept between proposals, as they may share one stream of wishes that has run dry.
        for rows in wishes:
            for genes in rows:
                if self.take(genes):
                    break
                refused = genes
            else:
                if (substitute := next(filter(self.take, self._substitutes(refused)), None)) is None:
                    return
                genes = substitute
            yield genes

    def _substitutes(self, wish: Genes | None) -> Iterator[Genes]:
        if wish is not None:
            for reach in _REACHES:
                yield from self._variation.mutated(np.tile(wish, (_TRIES, 1)), reach)
        yield from self._space.uniform(_TRIES, self._rng)
        if self._listed is None:
            for _ in range(max(_DRAWS_PER_TAKEN * len(self.taken), _FEWEST_DRAWS) // _TRIES):
                drawn = self._space.uniform(_TRIES, self._rng)
                yield from drawn
                # Repairs stop at a budget's edge, so what lies further inside is reached only from there.
                yield from self._variation.mutated(drawn, _REACHES[-1])
        elif left := [genes for name, genes in self._listed.items() if name not in self.taken]:
            yield left[self._rng.integers(len(left))]

    @cached_property
    def _listed(self) -> dict[str, Genes] | None:
        """Every valid architecture by its id, unless the space is too large to list."""
        space = self._space
        rows = np.zeros((1, space.size), np.int32)
        for decision in space.decisions:
            for place in range(space.size)[space.slices[decision.name]]:
                parents, others = rows[space.masked(rows)[:, place] >= 0], range(1, space.option_counts[place])
                if rows.size + len(others) * parents.size > _MOST_LISTED_GENES:
                    return None
                children = np.repeat(parents, len(others), axis=0)
                children[:, place] = np.tile(others, len(parents))
                rows = np.concatenate([rows, children])
        return {name: genes for genes in rows if (name := self.name(genes))}

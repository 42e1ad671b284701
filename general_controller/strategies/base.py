"""What every search strategy shares: tickets, no repeats, one gate for results, and state that can be saved."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from general_controller.decisions import ArchitectureError, DecisionSpace, Genes
from general_controller.strategies.history import History
from general_controller.strategies.novelty import Novelty, Wishes
from general_controller.strategies.options import Options
from general_controller.strategies.variation import Variation

State = dict[str, np.ndarray]

_STATE_VERSION = 1
MOST_AT_ONCE = 256  # Bounds the work of making wishes that keep clear of each other.
_SPARE_DRAWS = 8


@dataclass(frozen=True, eq=False)
class Proposal:
    """An architecture to evaluate, and the ticket under which to tell its reward."""

    ticket: int
    genes: Genes


class Strategy(ABC):
    """Proposes architectures and learns from their rewards. A higher reward is better."""

    def __init__(self, space: DecisionSpace, seed: int, options: Options) -> None:
        self.space, self._options = space, options
        self._seed = int(seed)
        self._rng = np.random.default_rng(seed)
        self._next_ticket = self._round = 0
        self._pending: dict[int, tuple[Genes, int]] = {}  # With the round in which each was proposed.
        self._failed: list[Genes] = []
        self._history = History(self._as_rows([]), np.zeros(0), np.zeros(0, np.int64))
        self._variation = Variation(space, self._rng)
        self._novelty = Novelty(space, self._variation, self._rng)

    def ask(self, count: int) -> list[Proposal]:
        """Valid architectures that have not been proposed before, under tickets that count up from 0.

        There are fewer than `count` only when the space has run out.
        """
        if count < 0:
            raise ValueError(f"count must be 0 or more, but is {count}.")
        proposals = []
        for start in range(0, count, MOST_AT_ONCE):
            wanted = min(count - start, MOST_AT_ONCE)
            for genes in self._novelty.granted(self._wishes(wanted)):
                # Copies, so that a caller who edits a proposal cannot change what gets the credit.
                proposals.append(Proposal(self._next_ticket, genes.copy()))
                self._pending[self._next_ticket] = genes.copy(), self._round
                self._next_ticket += 1
            if len(proposals) < start + wanted:
                break
        return proposals

    def tell(self, ticket: int, reward: float | None) -> bool:
        """Report a result, and return whether it was new. A repeated or unknown ticket is ignored.

        None, NaN and infinity are failures: they use up the ticket and say nothing of the architecture's worth.
        """
        if ticket not in self._pending:
            return False
        self._record(*self._pending[ticket], reward)
        del self._pending[ticket]
        return True

    def adopt(self, genes: Genes, reward: float | None) -> bool:
        """Report a result that has no ticket, and return whether it was used: not if it is known already or invalid."""
        given, counts = np.asarray(genes), self.space.option_counts
        if given.shape != counts.shape or not ((given >= 0) & (given < counts) & (given % 1 == 0)).all():
            raise ArchitectureError(f"{given.tolist()} is not an option's index for each of {len(counts)} genes.")
        genes = given.astype(np.int32)
        if self._novelty.take(genes):
            self._record(genes, self._round, reward)
            return True
        for ticket, (proposed, round_number) in self._pending.items():
            if round_number == self._round and self._novelty.name(proposed) == self._novelty.name(genes):
                return self.tell(ticket, reward)
        return False

    def renew(self) -> None:
        """The evaluator has changed. Anything may be proposed again, and later rewards do not compare with earlier."""
        self._round += 1
        self._failed = []
        self._novelty.taken = set()

    @abstractmethod
    def sample(self, count: int) -> Genes:
        """Valid draws, one a row, from what the strategy now prefers. No result is expected for them."""

    def favourite(self) -> Genes:
        """The strategy's present answer. It is valid, and asking for it changes no later draw."""
        if not self._history:
            return self.space.uniform(1, self._side_rng())[0]
        return self._history.genes[self._best_first()[0]].copy()

    def state(self) -> State:
        """A snapshot from which `restore` continues exactly. `np.savez` stores it without pickling."""
        # JSON, because the generator's 128-bit counters fit no NumPy type.
        counters = [self._seed, self._rng.bit_generator.state, self._next_ticket, self._round]
        own = {f"history_{name}": array for name, array in vars(self._history).items()} | self._learned_state()
        return {
            **self._identity(),
            "counters": np.array(json.dumps(counters)),
            "pending_tickets": np.array(list(self._pending), np.int64),
            "pending_genes": self._as_rows([genes for genes, _ in self._pending.values()]),
            "pending_rounds": np.array([number for _, number in self._pending.values()], np.int64),
            "failed_genes": self._as_rows(self._failed),
            "taken": np.array(sorted(self._novelty.taken), bytes),
            **{name: array.copy() for name, array in own.items()},
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from a snapshot of the same kind of strategy on the same space."""
        for name, expected in self._identity().items():
            if name not in state or not np.array_equal(state[name], expected):
                raise ValueError(f"This {type(self).__name__} cannot continue from a state saved with another {name}.")
        copied = {name: np.array(array) for name, array in state.items()}
        self._restore_learned(copied)
        self._seed, self._rng.bit_generator.state, self._next_ticket, self._round = json.loads(str(copied["counters"]))
        pending = zip(copied["pending_genes"], copied["pending_rounds"].tolist(), strict=True)
        self._pending = dict(zip(copied["pending_tickets"].tolist(), pending, strict=True))
        self._failed, self._novelty.taken = list(copied["failed_genes"]), set(copied["taken"].astype(str).tolist())
        self._history = History(**{name: copied[f"history_{name}"] for name in vars(self._history)})

    def _wishes(self, count: int) -> Wishes:
        """Wishes for exactly `count` proposals. They may be invalid or repeats, and are read only as far as needed.

        Each proposal is in flight before the next one's wishes are read. By default they are draws from `sample`.
        """
        return repeat(chain.from_iterable(map(self.sample, (count, count // 4 + _SPARE_DRAWS))), count)

    def _learn(self, genes: Genes, reward: float, round_number: int) -> None:  # noqa: B027
        """Called once for each finite reward, when it is in the history."""

    def _learned_state(self) -> State:
        """The subclass's part of `state`."""
        return {}

    def _restore_learned(self, state: State) -> None:  # noqa: B027
        """The subclass's part of `restore`. It may keep the arrays."""

    def _best_first(self) -> np.ndarray:
        """Places in the history, in the order of the strategy's preference."""
        return self._history.best_first()

    def _record(self, genes: Genes, round_number: int, reward: float | None) -> None:
        if reward is not None and math.isfinite(reward := float(reward)):
            self._history.add(genes, reward, round_number)
            self._learn(genes, reward, round_number)
        elif round_number == self._round:
            self._failed = [*self._failed, genes][-MOST_AT_ONCE:]

    def _side_rng(self) -> np.random.Generator:
        """The same stream on every call, apart from the one that proposals come from."""
        return np.random.default_rng(np.random.SeedSequence(self._seed).spawn(1)[0])

    def _as_rows(self, architectures: list[Genes]) -> Genes:
        return np.array(architectures, np.int32).reshape(len(architectures), self.space.size)

    def _identity(self) -> State:
        return {
            "version": np.array(_STATE_VERSION),
            "strategy": np.array(type(self).__name__),
            "space": self.space.option_counts.copy(),
        }

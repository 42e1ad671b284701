"""The decisions of a search space, and an architecture as the plain data that answers them."""

import copy
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["layer", "input", "skip", "value"]

# An architecture as one row of integers: an option's index for each decision, or a bit for each possible skip.
Genes = NDArray[np.int32]

# The same architecture for people and files: an option's label for each decision, or the labels of the skips taken.
Choices = dict[str, str | list[str]]

# For each row of a batch, how far it is over a budget. At 0 or less it is within.
Excess = Callable[[Genes], NDArray[np.float64]]

_MOST_REJECTED_DRAWS = 200_000
_MOST_FAILED_REPAIRS = 8


class ArchitectureError(ValueError):
    """Choices that do not describe an architecture of the space."""


class OverBudgetError(ArchitectureError):
    """No architecture within the budget could be found. `closest` is the one that came nearest."""

    def __init__(self, closest: Genes) -> None:
        super().__init__("No architecture could be brought within the budget.")
        self.closest = closest


@dataclass(frozen=True)
class Decision:
    """One question of a space. A skip decision takes any subset of its options; every other kind takes exactly one."""

    name: str
    kind: Kind
    options: tuple[str, ...]
    # For each option of a skip decision, the earlier decision that shaped that tensor, if one did.
    anchors: tuple[str | None, ...] = ()
    # A conditional decision counts only when one of these (decision, option index) pairs is taken.
    when: tuple[tuple[str, int], ...] = ()

    @property
    def size(self) -> int:
        """How many genes hold the answer."""
        return len(self.options) if self.kind == "skip" else 1


class DecisionSpace:
    """Decisions in the order they are made, with the space's own rules on which answers are valid and which equal."""

    def __init__(
        self,
        decisions: Sequence[Decision],
        valid: Callable[[Choices], bool] | None = None,
        canonical: Callable[[Choices], Choices] | None = None,
    ) -> None:
        self.decisions = tuple(decisions)
        self._valid, self._canonical = valid, canonical
        self.excess: Excess | None = None
        self.slices: dict[str, slice] = {}
        option_counts: list[int] = []
        for decision in self.decisions:
            if decision.name in self.slices:
                raise ValueError(f"Two decisions are named {decision.name!r}.")
            if any(parent not in self.slices for parent, _ in decision.when):
                raise ValueError(f"Decision {decision.name!r} depends on one that does not come before it.")
            self.slices[decision.name] = slice(len(option_counts), len(option_counts) + decision.size)
            option_counts += [2] * decision.size if decision.kind == "skip" else [len(decision.options)]
        self.option_counts = np.array(option_counts, np.int32)
        # A space with a validity rule may turn hundreds of draws into choices for each one that it keeps.
        self._conditional = any(decision.when for decision in self.decisions)
        self._readings = [
            (
                each.name,
                each.options,
                self.slices[each.name].start,
                self.slices[each.name] if each.kind == "skip" else None,
            )
            for each in self.decisions
        ]

    @property
    def size(self) -> int:
        """How many genes an architecture has."""
        return len(self.option_counts)

    @property
    def constrained(self) -> bool:
        """Whether a rule or a budget makes some architectures invalid."""
        return self._valid is not None or self.excess is not None

    def within(self, excess: Excess) -> "DecisionSpace":
        """The same decisions, of which only architectures within the budget are valid."""
        limited = copy.copy(self)
        limited.excess = excess
        return limited

    def active(self, genes: Genes) -> dict[str, NDArray[np.bool_]]:
        """For each decision, whether its conditions hold. `genes` is one architecture or a batch of them."""
        active: dict[str, NDArray[np.bool_]] = {}
        for decision in self.decisions:
            holds = np.full(genes.shape[:-1], not decision.when)
            for parent, option in decision.when:
                holds |= active[parent] & (genes[..., self.slices[parent].start] == option)
            active[decision.name] = holds
        return active

    def masked(self, genes: Genes) -> Genes:
        """With -1 for every gene of a decision whose conditions do not hold."""
        if not self._conditional:
            return genes
        masked = genes.copy()
        for name, active in self.active(genes).items():
            masked[~active, self.slices[name]] = -1
        return masked

    def choices(self, genes: Genes) -> Choices:
        """The answers by label, leaving out decisions whose conditions do not hold."""
        numbers = genes.tolist()
        choices: Choices = {
            name: list(compress(options, numbers[bits])) if bits else options[numbers[start]]
            for name, options, start, bits in self._readings
        }
        if self._conditional:
            return {name: choices[name] for name, active in self.active(genes).items() if active}
        return choices

    def genes(self, choices: Mapping[str, Any]) -> Genes:
        """The inverse of `choices`. Anything unknown, missing or invalid is refused by name."""
        if unknown := [name for name in choices if name not in self.slices]:
            raise ArchitectureError(f"The space has no decision named {unknown[0]!r}.")
        genes = np.zeros(self.size, np.int32)
        for decision in self.decisions:
            if decision.name in choices:
                genes[self.slices[decision.name]] = _encode(decision, choices[decision.name])
        if missing := [name for name, active in self.active(genes).items() if active and name not in choices]:
            raise ArchitectureError(f"The architecture makes no choice for {missing[0]!r}.")
        if not self.is_valid(genes):
            raise ArchitectureError("The architecture breaks the space's rule for valid architectures.")
        return genes

    def keeps_the_rule(self, genes: Genes) -> bool:
        """Whatever the budget. Only such genes make a network, and so have a cost."""
        return self._valid is None or self._valid(self.choices(genes))

    def is_valid(self, genes: Genes) -> bool:
        return self.keeps_the_rule(genes) and (self.excess is None or bool(self.excess(genes[None])[0] <= 0))

    def architecture_id(self, genes: Genes) -> str:
        """A short name that is the same in every process, and for all genes that describe one network."""
        choices = self.choices(genes)
        if self._canonical:
            choices = self._canonical(choices)
        return hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest()[:12]

    def uniform(self, count: int, rng: np.random.Generator) -> Genes:
        """Valid architectures with every gene drawn uniformly."""
        return self.draw_valid(count, lambda n: self.unchecked(n, rng), rng)

    def unchecked(self, count: int, rng: np.random.Generator) -> Genes:
        """Uniform draws, valid or not."""
        return rng.integers(self.option_counts, size=(count, self.size), dtype=np.int32)

    def draw_valid(self, count: int, draw: Callable[[int], Genes], rng: np.random.Generator) -> Genes:
        """Call `draw(n)` until it has given `count` valid architectures.

        One that is over the budget is repaired, not drawn again: a tight budget may admit one draw in millions.
        """
        if self.excess is None or count == 0:
            return self._draw_by_the_rule(count, draw)
        kept, failed = np.zeros((0, self.size), np.int32), 0
        while len(kept) < count:
            rows, over = self.repaired(self._draw_by_the_rule(count - len(kept), draw), rng)
            kept, failed = np.concatenate([kept, rows[over <= 0]]), 0 if (over <= 0).any() else failed + 1
            if failed == _MOST_FAILED_REPAIRS:
                raise OverBudgetError(rows[over.argmin()])
        return kept

    def repaired(self, drawn: Genes, rng: np.random.Generator) -> tuple[Genes, NDArray[np.float64]]:
        """Each row tries every change of one gene in an order of its own, and keeps those that help, until it fits.

        The rows must keep the rule. Gives them, and how far each is still over the budget.
        """
        assert self.excess
        rows, over = drawn.copy(), np.array(self.excess(drawn), np.float64)
        places = np.repeat(np.arange(self.size), self.option_counts)
        options = np.concatenate([np.arange(count) for count in self.option_counts])
        for moves in rng.permuted(np.tile(np.arange(len(places)), (len(rows), 1)), axis=1).T:
            if over.max() <= 0:
                break
            trying = np.flatnonzero((over > 0) & (rows[np.arange(len(rows)), places[moves]] != options[moves]))
            changed = rows[trying]
            changed[np.arange(len(trying)), places[moves[trying]]] = options[moves[trying]]
            if self._valid:
                allowed = np.array(list(map(self.keeps_the_rule, changed)), bool)
                trying, changed = trying[allowed], changed[allowed]
            if len(trying):
                now = self.excess(changed)
                helps = now < over[trying]
                rows[trying[helps]], over[trying[helps]] = changed[helps], now[helps]
        return rows, over

    def _draw_by_the_rule(self, count: int, draw: Callable[[int], Genes]) -> Genes:
        if self._valid is None or count == 0:
            return draw(count)
        kept: list[Genes] = []
        rejected_in_a_row = 0
        while len(kept) < count:
            for genes in draw(max(count - len(kept), 64)):
                if self.keeps_the_rule(genes):
                    kept.append(genes)
                    rejected_in_a_row = 0
                else:
                    rejected_in_a_row += 1
            if rejected_in_a_row >= _MOST_REJECTED_DRAWS:
                raise ArchitectureError(f"None of {rejected_in_a_row:,} draws passed the space's validity rule.")
        return np.stack(kept[:count])


def _encode(decision: Decision, answer: Any) -> list[int]:
    if decision.kind == "skip" and not isinstance(answer, list):
        raise ArchitectureError(f"{decision.name!r} takes a list of skips, but got {answer!r}.")
    if decision.kind != "skip" and isinstance(answer, list):
        raise ArchitectureError(f"{decision.name!r} takes 1 choice, but got a list of {len(answer)}.")
    for label in answer if decision.kind == "skip" else [answer]:
        if label not in decision.options:
            offered = ", ".join(decision.options) or "nothing"
            raise ArchitectureError(f"{decision.name!r} has no option {label!r}. It offers {offered}.")
    if decision.kind == "skip":
        return [option in answer for option in decision.options]
    return [decision.options.index(answer)]

"""The decisions of a search space, and an architecture as the plain data that answers them."""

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

_MOST_REJECTED_DRAWS = 200_000


class ArchitectureError(ValueError):
    """Choices that do not describe an architecture of the space."""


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

    def active(self, genes: Genes) -> dict[str, NDArray[np.bool_]]:
        """For each decision, whether its conditions hold. `genes` is one architecture or a batch of them."""
        active: dict[str, NDArray[np.bool_]] = {}
        for decision in self.decisions:
            holds = np.full(genes.shape[:-1], not decision.when)
            for parent, option in decision.when:
                holds |= active[parent] & (genes[..., self.slices[parent].start] == option)
            active[decision.name] = holds
        return active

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

    def is_valid(self, genes: Genes) -> bool:
        return self._valid is None or self._valid(self.choices(genes))

    def architecture_id(self, genes: Genes) -> str:
        """A short name that is the same in every process, and for all genes that describe one network."""
        choices = self.choices(genes)
        if self._canonical:
            choices = self._canonical(choices)
        return hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest()[:12]

    def uniform(self, count: int, rng: np.random.Generator) -> Genes:
        """Valid architectures with every gene drawn uniformly."""
        return self.draw_valid(count, lambda n: rng.integers(self.option_counts, size=(n, self.size), dtype=np.int32))

    def draw_valid(self, count: int, draw: Callable[[int], Genes]) -> Genes:
        """Call `draw(n)` until it has given `count` valid architectures."""
        if self._valid is None or count == 0:
            return draw(count)
        kept: list[Genes] = []
        rejected_in_a_row = 0
        while len(kept) < count:
            for genes in draw(max(count - len(kept), 64)):
                if self.is_valid(genes):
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

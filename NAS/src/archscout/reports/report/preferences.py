"""How often each option was proposed as the search went on. Going by the candidates, this serves any strategy."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from general_controller.decisions import DecisionSpace, Genes

_MOST_PERIODS = 12
_FEWEST_IN_A_PERIOD = 4
_MOST_POOLED, _MOST_SHOWN = 2, 6
_SKIP_OPTIONS = ("no skip", "skip")


class Trend(NamedTuple):
    name: str
    options: tuple[str, ...]
    shares: NDArray[np.float64]  # (periods, options). All 0 in a period when no candidate faced the decision.

    @property
    def movement(self) -> float:
        """The share of candidates that would have to change their answer, from the first period to the last."""
        faced = self.shares[self.shares.any(axis=1)]
        return float(np.abs(faced[-1] - faced[0]).sum() / 2) if len(faced) else 0.0


class Preferences(NamedTuple):
    trends: list[Trend]  # decisions with the same options taken together, then the single ones that moved most
    period: int  # candidates


def preferences_of(space: DecisionSpace, candidates: Sequence[Sequence[int]]) -> Preferences | None:
    """`candidates` are genes, in the order proposed. None if they are too few for two periods."""
    if (count := min(len(candidates) // _FEWEST_IN_A_PERIOD, _MOST_PERIODS)) < 2:
        return None
    periods = np.array_split(space.masked(np.array(candidates, np.int32)), count)
    single, alike = [], defaultdict(list)
    questions = list(_questions(space))
    for gene, (name, options) in enumerate(questions):
        if len(options) > 1:
            single.append(_trend(name, options, periods, [gene]))
            alike[options].append(gene)
    pooled = [
        _trend(_common_name([questions[gene][0] for gene in genes]), options, periods, genes)
        for options, genes in sorted(alike.items(), key=lambda item: -len(item[0]) * len(item[1]))
        if len(genes) > 1
    ]
    single.sort(key=lambda trend: -trend.movement)
    return Preferences([*pooled[:_MOST_POOLED], *single][:_MOST_SHOWN], len(periods[0]))


def _questions(space: DecisionSpace) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The name and the options of each gene."""
    for decision in space.decisions:
        if decision.kind == "skip":
            yield from ((f"{decision.name} from {source}", _SKIP_OPTIONS) for source in decision.options)
        else:
            yield decision.name, decision.options


def _common_name(names: Sequence[str]) -> str:
    pattern, *others = {re.sub(r"\b\d+|(?<=_)\d+", "*", name) for name in names}
    return f"All {len(names)} decisions with these options" if others else f"{pattern}, all {len(names)}"


def _trend(name: str, options: tuple[str, ...], periods: Sequence[Genes], genes: list[int]) -> Trend:
    answers = (period[:, genes] for period in periods)
    counts = np.array([np.bincount(each[each >= 0], minlength=len(options)) for each in answers])
    return Trend(name, options, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))

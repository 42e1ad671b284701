"""Strategies on a benchmark table, over many seeds: how far each one's answer falls short of the best."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from archscout.cores import usable_cores
from archscout.errors import UserError
from archscout.evaluators.tables import Table
from general_controller.decisions import ArchitectureError
from general_controller.strategies import make_strategy

# Standard errors by which a strategy must lead to have beaten another.
CLEAR_LEAD = 2
_CHECKPOINTS = 30
# More than one, as seeds differ in how long they take.
_BATCHES_PER_CORE = 3


class Curve(NamedTuple):
    """Regret in points after each number of `queries`: its mean over the seeds, and that mean's standard error."""

    queries: list[int]
    regret: list[float]
    regret_se: list[float]

    def lead_over(self, other: "Curve") -> tuple[float, float]:
        """The points by which this ends below the other, and their standard error."""
        return other.regret[-1] - self.regret[-1], math.hypot(other.regret_se[-1], self.regret_se[-1])

    def beats(self, other: "Curve") -> bool:
        lead, error = self.lead_over(other)
        return lead > CLEAR_LEAD * error


def checkpoints(trials: int) -> list[int]:
    """Where to judge a search, which can cost more than a query. They lie closer early on, when regret falls fast."""
    return sorted({math.ceil(trials * step**2 / _CHECKPOINTS**2) for step in range(1, _CHECKPOINTS + 1)} | {1})


def strategy_curve(table: Table, strategy: str, sees: str, queries: list[int], seeds: Sequence[int]) -> Curve:
    try:
        return over_seeds(partial(_search, table, strategy, sees, queries), queries, seeds)
    except ArchitectureError as error:
        raise UserError(
            f"The table holds only {len(table):,} of the {table.benchmark.architectures:,} architectures of "
            f"{table.benchmark.name}, too few for {strategy} to come upon one. Use the whole table."
        ) from error


def over_seeds(search: Callable[[int], list[float]], queries: list[int], seeds: Sequence[int]) -> Curve:
    """`search` takes a seed, and gives a regret for each number of `queries`. The seeds run on all cores."""
    cores = min(usable_cores(), len(seeds))
    batches = np.array_split(seeds, min(cores * _BATCHES_PER_CORE, len(seeds)))
    regrets = np.concatenate(Parallel(cores)(delayed(_in_turn)(search, batch.tolist()) for batch in batches))
    errors = regrets.std(axis=0, ddof=1) / math.sqrt(len(seeds))
    return Curve(queries, regrets.mean(axis=0).tolist(), errors.tolist())


def _in_turn(search: Callable[[int], list[float]], seeds: list[int]) -> NDArray[np.float64]:
    # Threads would make the order of sums, and so a close choice, depend on the number of cores.
    with threadpool_limits(1):
        return np.array([search(seed) for seed in seeds])


def _search(table: Table, name: str, sees: str, queries: list[int], seed: int) -> list[float]:
    strategy = make_strategy(name, table.space, seed, budget=queries[-1])
    rewards = table.rewards(sees, seed)
    regrets, made = [], 0
    for checkpoint in queries:
        while made < checkpoint and (proposals := strategy.ask(1)):
            strategy.tell(proposals[0].ticket, rewards[table.entry(proposals[0].genes)])
            made += 1
        regrets.append(table.regret(strategy.favourite()))
    return regrets

"""What a run's architectures cost, which of them its budgets admit, and what their cost takes off their reward."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.errors import UserError
from archscout.models.costs import Cost
from archscout.runs.modalities import modality_of
from archscout.runs.record.folder import Run
from archscout.spaces.own import is_own
from archscout.spaces.settings import NetworkSettings
from general_controller.decisions import DecisionSpace, Genes, OverBudgetError

_OPTIONS = {"parameters": "--max-parameters", "multiply_adds": "--max-multiply-adds", "latency_ms": "--max-latency"}
_UNITS = {"parameters": "parameters", "multiply_adds": "multiply-adds", "latency_ms": "ms"}


class Costs:
    """The search prices an architecture at the grid's first width, not at that of its own networks."""

    def __init__(self, run: Run) -> None:
        self._settings = settings = run.settings
        self._pricing = cache(partial(modality_of(settings).pricing, run))
        self._shortlisted = settings.network.model_copy(update={"width": settings.grid.width[0]})
        latency = settings.latency_limit
        self._limits = settings.count_limits | ({"latency_ms": 1000 * latency} if latency else {})

    def of(self, genes: Genes, network: NetworkSettings | None = None) -> Cost:
        return self._pricing(network or self._shortlisted).cost(genes)

    def penalty(self, cost: Cost) -> float:
        """What comes off a score. Each doubling of the cost takes `cost.weight` points."""
        wanted = self._settings.cost
        return wanted.weight / 100 * math.log2(getattr(cost, wanted.key))

    def admits(self, costs: Mapping[str, Any]) -> bool:
        return all(costs[name] <= most for name, most in self._limits.items())

    def limited(self, decisions: DecisionSpace) -> DecisionSpace:
        """The architectures within the budgets. Where the width gives way to a budget, that is all of them."""
        limits = self._limits
        if not limits or self._settings.retrain.equal_cost:
            return decisions
        pricing = self._pricing(self._shortlisted)

        def excess(rows: Genes) -> NDArray[np.float64]:
            return np.sum([np.maximum(pricing.measure(name, rows) / most - 1, 0) for name, most in limits.items()], 0)

        limited = decisions.within(excess)
        try:
            limited.uniform(1, np.random.default_rng(0))
        except OverBudgetError as error:
            lightest = pricing.cost(error.closest)._asdict()
            name = max(limits, key=lambda name: lightest[name] / limits[name])
            raise self._over_budget("The lightest architecture found takes", name, lightest[name]) from error
        return limited

    def refusal(self, members: Sequence[Cost]) -> UserError | None:
        """Why these networks together are over a budget of parameters or multiply-adds, if they are."""
        for name, most in self._settings.count_limits.items():
            if (total := sum(getattr(member, name) for member in members)) > most:
                return self._over_budget("The model would take", name, total)
        return None

    def _over_budget(self, subject: str, name: str, amount: float) -> UserError:
        figure = f"{amount:.2g}" if name == "latency_ms" else f"{amount:,}"
        shrink = "give the function lighter choices" if is_own(self._settings.space) else "lower --width or --layers"
        return UserError(f"{subject} {figure} {_UNITS[name]}. Raise {_OPTIONS[name]}, or {shrink}.")

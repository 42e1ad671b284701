"""The strategy's side of a search: plans rounds within the budget, learns from them, and keeps the record.

The same class runs in-process and inside NNI's tuner.
"""

import time
from dataclasses import asdict
from typing import Any

import numpy as np

from archscout.errors import SearchError, UserError
from archscout.models.costs import Cost
from archscout.runs.budget import search_deadline, stand_alone_trials
from archscout.runs.costs import Costs
from archscout.runs.decisions import save_decisions
from archscout.runs.folder import Run
from archscout.runs.front import keep_point
from archscout.runs.planner import Standing
from archscout.runs.rounds import Outcome, Round
from archscout.runs.settings import Settings
from archscout.runs.shared_rounds import SharedPlanner
from archscout.runs.stand_alone_rounds import StandAlonePlanner
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import from_genes, write_architecture
from archscout.spaces.space import Space
from general_controller.decisions import Genes
from general_controller.strategies import TooManyOptionsError, make_strategy


class Search:
    """Goes on from the run's checkpoint, if it has one.

    The time limit counts from `started`, and `reserve` seconds of it are left for what follows the last round.
    """

    def __init__(self, run: Run, space: Space, started: float, reserve: float) -> None:
        self._run, self._settings, self._space = run, run.settings, space
        settings, costs = run.settings, Costs(run)
        self._costs = costs
        decisions = costs.limited(space.decisions)
        budget = None if settings.evaluator == "shared" else stand_alone_trials(settings)
        try:
            strategy = make_strategy(settings.strategy_name, decisions, settings.seed, settings.controller, budget)
        except TooManyOptionsError as error:
            raise UserError(str(error)) from error
        save_decisions(run, space.decisions)
        self._strategy = strategy
        self._standing = Standing()
        if checkpoint := run.load_checkpoint("strategy"):
            self._standing = Standing(**checkpoint[0])
            self._strategy.restore(checkpoint[1])
        # A new limit counts from now. Under the old one, the time that the search has used stays used.
        self.started = started - (0.0 if "time" in run.changes else self._standing.seconds)
        self._reserve = reserve
        planner = SharedPlanner if run.settings.evaluator == "shared" else StandAlonePlanner
        self._planner = planner(run, self._strategy, self._standing, costs)

    @property
    def _deadline(self) -> float | None:
        return search_deadline(self._settings, self.started, self._reserve, self._standing.first_scores)

    def spent_budget(self) -> str | None:
        """What has ended the search, if anything has: a setting, `failures`, or the `space` running out."""
        if dead_end := self._planner.dead_end():
            return dead_end
        if self._settings.trials and self._standing.evaluated >= self._settings.trials:
            return "trials"
        if self._settings.rounds and self._standing.rounds >= self._settings.rounds:
            return "rounds"
        if self._deadline and time.time() + self._planner.seconds_needed > self._deadline:
            return "time"
        return None

    def plan_round(self) -> Round:
        return self._planner.plan(self._standing.rounds + 1, self._deadline)

    def record(self, plan: Round, outcome: Outcome) -> None:
        """Learn from the outcome of the latest plan."""
        standing = self._standing
        standing.rounds, standing.evaluated = plan.number, standing.evaluated + len(outcome.scores)
        particulars = self._planner.learn(plan, outcome)
        standing.seconds = time.time() - self.started
        if standing.best:
            standing.first_scores = standing.first_scores or standing.seconds
            write_architecture(self._run.path, self._architecture(standing.best), self._space.decisions)
        self._run.journal().add(
            "round",
            round=plan.number,
            **{name: getattr(outcome, name) for name in ("passes", "loss", "examples_per_second")},
            **{name: getattr(standing, name) for name in ("evaluated", "seconds", "best", "favourite")},
            **particulars,
        )
        self._run.save_checkpoint("strategy", asdict(standing), self._strategy.state())

    def finish(self, limit: str) -> None:
        standing = self._standing
        if not standing.best:
            raise self._why_nothing_was_compared(limit)
        result = {
            "architecture_id": standing.best["id"],
            "architecture": self._architecture(standing.best).text(),
            **{name: standing.best[name] for name in ("parameters", "multiply_adds")},
            **self._planner.result(),
            "front": list(map(self._keep_on_the_front, standing.front)),
            "strategy": self._settings.strategy_name,
            "evaluated": standing.evaluated,
            "rounds": standing.rounds,
            "ended_by": limit,
        }
        self._note_figures_over_budget([standing.best, *standing.front])
        self._run.finish_stage("search", result)

    @property
    def rounds(self) -> int:
        return self._standing.rounds

    @property
    def best(self) -> Genes:
        return np.array(self._standing.best["genes"], np.int32)

    def _architecture(self, scored: dict[str, Any]) -> Architecture:
        return from_genes(self._settings.space, np.array(scored["genes"], np.int32), self._settings.network)

    def _keep_on_the_front(self, scored: dict[str, Any]) -> dict[str, Any]:
        point = keep_point(self._run, self._architecture(scored), self._space.decisions, self._settings.grid.width[0])
        return point | {self._planner.score_name: scored["score"]} | {name: scored[name] for name in Cost._fields}

    def _note_figures_over_budget(self, reported: list[dict[str, Any]]) -> None:
        """At equal cost only the shortlist applies the budgets. A run that stops before it shows larger figures."""
        if self._settings.until == "search" and not all(map(self._costs.admits, reported)):
            self._run.note(
                f"The search's costs are at the width {self._settings.grid.width[0]}, where some are over a budget. "
                "The shortlist narrows each architecture to fit."
            )

    def _why_nothing_was_compared(self, limit: str) -> Exception:
        if failures := [each["failure"] for each in self._standing.trainings if each["failure"]]:
            return SearchError(f"No architecture was scored, and {len(failures)} failed. {failures[-1]}")
        option = f"--{limit}" if limit in Settings.model_fields else limit
        return UserError(f"The search ended before any architectures were compared. Raise {option}.")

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
from archscout.runs.front import drop_points_left_behind, keep_point
from archscout.runs.record.decisions import save_decisions
from archscout.runs.record.folder import Run
from archscout.runs.record.journal import Entry
from archscout.runs.searching.planner import MOST_FAILURES_IN_A_ROW, Standing
from archscout.runs.searching.rounds import Outcome, Round
from archscout.runs.searching.shared_rounds import SharedPlanner
from archscout.runs.searching.stand_alone_rounds import StandAlonePlanner
from archscout.runs.settings import Settings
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
        self._latest: Entry | None = None  # the journal's line for the round that was recorded last
        self._restore()
        # A new limit counts from now. Under the old one, the time that the search has used stays used.
        self.started = started - (0.0 if "time" in run.changes else self._standing.seconds)
        self._reserve = reserve
        planner = SharedPlanner if run.settings.evaluator == "shared" else StandAlonePlanner
        self._planner = planner(run, self._strategy, self._standing, costs)

    @property
    def _deadline(self) -> float | None:
        return search_deadline(self._settings, self.started, self._reserve, self._standing.first_scores)

    def spent_budget(self) -> str | None:
        """What has ended the search, if anything has: a setting, `failures`, or the `space` running out.

        Only recorded rounds count.
        """
        limit = self._limit_at(self._standing.rounds, self._standing.evaluated)
        return limit or ("space" if self._planner.has_run_out() else None)

    @property
    def in_flight(self) -> list[Round]:
        """The plans that have yet to be recorded. After a resume, these are to be played first."""
        return self._planner.in_flight(self._deadline)

    def plan_round(self) -> Round | None:
        """None if no further round can start. Stand-alone rounds may start before earlier ones are recorded."""
        standing, out = self._standing, len(self.in_flight)
        if self._limit_at(standing.rounds + out, standing.evaluated + out):
            return None
        plan = self._planner.plan(standing.rounds + out + 1, self._deadline)
        if plan and self._planner.keeps_plans:
            self._save()
        return plan

    def record(self, plan: Round, outcome: Outcome) -> None:
        """Learn from the outcome of a plan that is in flight. That of any other is ignored."""
        if all(each.number != plan.number for each in self.in_flight):
            return
        standing = self._standing
        standing.rounds, standing.evaluated = standing.rounds + 1, standing.evaluated + len(outcome.scores)
        standing.failures = [*standing.failures, outcome.failure] if outcome.failure else []
        particulars = self._planner.learn(plan, outcome)
        standing.seconds = time.time() - self.started
        if standing.best:
            standing.first_scores = standing.first_scores or standing.seconds
            self._write_best()
        self._latest = {
            "round": plan.number,
            **{name: getattr(outcome, name) for name in ("passes", "loss", "examples_per_second")},
            **{name: getattr(standing, name) for name in ("evaluated", "seconds", "best", "favourite")},
            **particulars,
        }
        # The checkpoint holds the line too, so a kill between these two neither loses the round nor doubles it.
        self._save()
        self._run.journal().add("round", **self._latest)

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
        if limit == "failures":
            self._run.note(
                f"The search ended as {len(standing.failures)} rounds in a row failed. {standing.failures[-1]}"
            )
        self._write_best()
        drop_points_left_behind(self._run, result["front"])
        for pattern in "trained-*", "refitted-*":  # They are from before an extension.
            self._run.discard_checkpoints(pattern)
        self._note_figures_over_budget([standing.best, *standing.front])
        self._run.finish_stage("search", result)

    @property
    def rounds(self) -> int:
        return self._standing.rounds

    @property
    def best(self) -> Genes:
        return np.array(self._standing.best["genes"], np.int32)

    def _limit_at(self, rounds: int, evaluated: int) -> str | None:
        if len(self._standing.failures) >= MOST_FAILURES_IN_A_ROW:
            return "failures"
        if self._settings.trials and evaluated >= self._settings.trials:
            return "trials"
        if self._settings.rounds and rounds >= self._settings.rounds:
            return "rounds"
        if self._deadline and time.time() + self._planner.seconds_needed > self._deadline:
            return "time"
        return None

    def _save(self) -> None:
        self._run.save_checkpoint("strategy", asdict(self._standing) | {"line": self._latest}, self._strategy.state())

    def _restore(self) -> None:
        run = self._run
        if checkpoint := run.load_checkpoint("strategy"):
            with run.restoring("strategy"):
                self._latest = checkpoint[0].pop("line", None)
                self._standing = Standing(**checkpoint[0])
                self._strategy.restore(checkpoint[1])
        standing, journalled = self._standing, {entry["round"] for entry in run.each_entry("round")}
        if journalled and not checkpoint:
            raise run.missing_checkpoint("strategy")
        if self._latest and self._latest["round"] not in journalled:
            run.journal().add("round", **self._latest)
        if (extensions := len(run.entries("extension"))) != standing.extensions:
            standing.extensions, standing.seconds, standing.first_scores, standing.failures = extensions, 0.0, None, []
        if not standing.best and len(standing.failures) >= MOST_FAILURES_IN_A_ROW and run.entries("failure"):
            standing.failures = []  # That ended the command with an error, whose cause may since have gone.

    def _write_best(self) -> None:
        write_architecture(self._run.path, self._architecture(self._standing.best), self._space.decisions)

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
        if failures := self._standing.failures:
            return SearchError(f"No architecture was scored, and {len(failures)} failed. {failures[-1]}")
        option = f"--{limit}" if limit in Settings.model_fields else limit
        return UserError(f"The search ended before any architectures were compared. Raise {option}.")

"""Rounds that each train one architecture from scratch, and stop a weak one early."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean, median
from typing import Any

from archscout.runs.front import front_of
from archscout.runs.planner import Planner
from archscout.runs.rounds import Outcome, Progress, Round, Stop
from archscout.runs.workshop import Workshop
from archscout.spaces.architectures import from_genes
from archscout.training.steps import DivergedError
from general_controller.strategies import Proposal

_CHECKPOINTS = 4
_FEWEST_FOR_A_MEDIAN = 3
_MOST_FAILURES_IN_A_ROW = 3
# The shortlist has the run's own seed. With that, it would repeat the luck that a candidate was chosen for.
_SEED_OFFSET = 10_000


class StandAlonePlanner(Planner):
    score_name = "stand_alone_score"

    @property
    def seconds_needed(self) -> float:
        """A training that the deadline cuts short is wasted."""
        whole = [each["seconds"] for each in self._standing.trainings if not each["stopped"] and not each["failure"]]
        return max(super().seconds_needed, median(whole or [0.0]))

    def dead_end(self) -> str | None:
        if self._keeps_failing:
            return "failures"
        return None if self._next else "space"

    def plan(self, number: int, deadline: float | None) -> Round:
        assert self._next
        penalty = self._costs.penalty(self._costs.of(self._next.genes))
        bars = list(self._bars(penalty)) if self._settings.round.stop_early else []
        return Round(number, deadline, self._next.genes[None], penalties=[penalty], bars=bars)

    def learn(self, plan: Round, outcome: Outcome) -> dict[str, Any]:
        assert self._next
        standing, proposal = self._standing, self._next
        del self._next
        candidate = self._scored(proposal.genes, next(iter(outcome.scores), None))
        candidate["stopped"] = outcome.stopped
        self._strategy.tell(proposal.ticket, candidate["reward"])
        facts = {"id": candidate["id"], "curve": outcome.curve, "stopped": outcome.stopped, "failure": outcome.failure}
        if outcome.stopped != "time":
            standing.trainings.append(facts | {"seconds": outcome.seconds, "penalty": plan.penalties[0]})
        scored = [] if candidate["score"] is None else [candidate]
        # The score of a part of a training does not compare with that of a whole one.
        if contenders := [standing.best, *scored] if standing.best else scored:
            standing.best = standing.favourite = max(contenders, key=lambda each: (not each["stopped"], each["reward"]))
        if not outcome.stopped:
            standing.front = front_of([*standing.front, *scored], self._settings.cost.key)
        return facts | {"candidates": scored}

    def result(self) -> dict[str, Any]:
        best, trainings = self._standing.best, self._standing.trainings
        if self._keeps_failing:
            cause = trainings[-1]["failure"]
            self._run.note(f"The search ended as {_MOST_FAILURES_IN_A_ROW} architectures in a row failed. {cause}")
        if best["stopped"]:
            self._run.note("No candidate was trained to the end, so the search's best score is from a checkpoint.")
        return {
            "stand_alone_id": best["id"],
            "stand_alone_score": best["score"],
            "stopped_early": sum(bool(each["stopped"]) for each in trainings),
            "failed": sum(bool(each["failure"]) for each in trainings),
        }

    @property
    def _keeps_failing(self) -> bool:
        latest = self._standing.trainings[-_MOST_FAILURES_IN_A_ROW:]
        return sum(bool(each["failure"]) for each in latest) == _MOST_FAILURES_IN_A_ROW

    @cached_property
    def _next(self) -> Proposal | None:
        """None once the space has run out."""
        return next(iter(self._strategy.ask(1)), None)

    def _bars(self, penalty: float) -> Iterator[float]:
        """The median rule: at each checkpoint but the last, the median of earlier candidates' mean rewards up to it.

        A bar is the score that gives that reward to a candidate with this `penalty`.
        """
        earlier = [each for each in self._standing.trainings if not each["failure"]]
        for reached in range(1, _CHECKPOINTS):
            far_enough = [each for each in earlier if len(each["curve"]) >= reached]
            if len(far_enough) >= _FEWEST_FOR_A_MEDIAN:
                usual = median(fmean(each["curve"][:reached]) - each["penalty"] for each in far_enough)
                yield round(usual + penalty, 9)  # so that a tie is not lost to rounding


class StandAlonePlayer:
    """It keeps nothing between rounds. `given_up(number)` says whether the search has gone on without that round."""

    def __init__(self, shop: Workshop, given_up: Callable[[int], bool]) -> None:
        self._shop, self._settings, self._given_up = shop, shop.settings, given_up

    def play(self, plan: Round, report: Callable[[Progress], None]) -> Outcome:
        try:
            return self._train(plan, report)
        except (DivergedError, MemoryError) as error:
            cause = str(error) if isinstance(error, DivergedError) else "Memory ran out. Lower network.width."
            return Outcome(plan.number, scores=[None], failure=cause)

    def _train(self, plan: Round, report: Callable[[Progress], None]) -> Outcome:
        shop, settings, examples = self._shop, self._settings, self._shop.prepared.train

        def interruption() -> Stop | None:
            if self._given_up(plan.number):
                return "nni"
            return "time" if time.time() >= (plan.deadline or math.inf) else None

        if stopped := interruption():
            return outcome_after(plan.number, [], settings.round.passes, stopped)
        architecture = from_genes(settings.space, plan.candidates[0], settings.network)
        candidate = shop.candidate(f"round {plan.number}", architecture)
        training = shop.start(candidate, examples, settings.round.passes, settings.seed + _SEED_OFFSET, math.inf)
        started, reports = time.monotonic(), []
        for checkpoint in range(_CHECKPOINTS):
            done = (checkpoint + 1) / _CHECKPOINTS
            shop.advance(training, candidate, done, unless=lambda: interruption() is not None)
            if training.progress < done and (stopped := interruption()):
                break
            scores = shop.scores(training.validation_logits())
            speed = training.passes * len(examples) / max(training.seconds, 1e-3)
            reports.append(Progress(plan.number, done, scores.loss, scores.of(settings.metric), speed))
            report(reports[-1])
            if checkpoint < len(plan.bars) and round(max(each.score for each in reports), 9) < plan.bars[checkpoint]:
                stopped = "rule"
                break
        outcome = outcome_after(plan.number, reports, settings.round.passes, stopped)
        return replace(outcome, seconds=time.monotonic() - started)


def outcome_after(number: int, checkpoints: Sequence[Progress], passes: float, stopped: Stop | None) -> Outcome:
    """The last score counts. A training that the deadline cut short gets none, as that says nothing of it."""
    curve = [each.score for each in checkpoints]
    scores = [] if stopped == "time" else [curve[-1] if curve else None]
    outcome = Outcome(number, scores=scores, curve=curve, stopped=stopped)
    if not checkpoints:
        return outcome
    last = checkpoints[-1]
    return replace(outcome, passes=last.done * passes, loss=last.loss, examples_per_second=last.examples_per_second)

"""Rounds that each train one architecture from scratch, and stop a weak one early."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean, median
from typing import Any

import numpy as np

from archscout.errors import cause_of, fails_alone
from archscout.runs.front import front_of
from archscout.runs.searching.planner import Planner
from archscout.runs.searching.rounds import Outcome, Progress, Round, Stop
from archscout.runs.workshop import Workshop
from archscout.spaces.architectures import from_genes
from general_controller.strategies import Proposal

_CHECKPOINTS = 4
_FEWEST_FOR_A_MEDIAN = 3
_REMEMBERED_TRAININGS = 100  # for the medians
# The shortlist has the run's own seed. With that, it would repeat the luck that a candidate was chosen for.
_SEED_OFFSET = 10_000


class StandAlonePlanner(Planner):
    score_name, keeps_plans = "stand_alone_score", True

    @property
    def seconds_needed(self) -> float:
        """A training that the deadline cuts short is wasted."""
        whole = [each["seconds"] for each in self._standing.trainings if not each["stopped"] and not each["failure"]]
        return max(super().seconds_needed, median(whole or [0.0]))

    def has_run_out(self) -> bool:
        # Looking draws the next proposal, which must not be saved as pending before it has a plan.
        return not self._standing.out and self._next is None

    def in_flight(self, deadline: float | None) -> list[Round]:
        return [_as_round(each, deadline) for each in self._standing.out]

    def plan(self, number: int, deadline: float | None) -> Round | None:
        if (proposal := self._next) is None:
            return None
        del self._next
        penalty = self._costs.penalty(self._costs.of(proposal.genes))
        bars = list(self._bars(penalty)) if self._settings.round.stop_early else []
        out = {"number": number, "ticket": proposal.ticket, "genes": proposal.genes.tolist()}
        self._standing.out.append(out | {"penalty": penalty, "bars": bars})
        return _as_round(self._standing.out[-1], deadline)

    def learn(self, plan: Round, outcome: Outcome) -> dict[str, Any]:
        standing = self._standing
        standing.out.remove(out := next(each for each in standing.out if each["number"] == plan.number))
        candidate = self._scored(np.array(out["genes"], np.int32), next(iter(outcome.scores), None))
        candidate["stopped"] = outcome.stopped
        self._strategy.tell(out["ticket"], candidate["reward"])
        facts = {"id": candidate["id"], "curve": outcome.curve, "stopped": outcome.stopped, "failure": outcome.failure}
        if outcome.stopped != "time":
            standing.trainings.append(facts | {"seconds": outcome.seconds, "penalty": out["penalty"]})
            del standing.trainings[:-_REMEMBERED_TRAININGS]
        scored = [] if candidate["score"] is None else [candidate]
        # The score of a part of a training does not compare with that of a whole one.
        if contenders := [standing.best, *scored] if standing.best else scored:
            standing.best = standing.favourite = max(contenders, key=lambda each: (not each["stopped"], each["reward"]))
        if not outcome.stopped:
            standing.front = front_of([*standing.front, *scored], self._settings.cost.key)
        return facts | {"candidates": scored}

    def result(self) -> dict[str, Any]:
        best = self._standing.best
        if best["stopped"]:
            self._run.note("No candidate was trained to the end, so the search's best score is from a checkpoint.")
        ends = Counter(
            "failed" if each.get("failure") else each.get("stopped") for each in self._run.each_entry("round")
        )
        return {
            "stand_alone_id": best["id"],
            "stand_alone_score": best["score"],
            "stopped_early": ends["rule"] + ends["nni"],
            "failed": ends["failed"],
        }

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


def _as_round(out: dict[str, Any], deadline: float | None) -> Round:
    genes = np.array([out["genes"]], np.int32)
    return Round(out["number"], deadline, genes, penalties=[out["penalty"]], bars=out["bars"])


class StandAlonePlayer:
    """It keeps nothing between rounds. `given_up(number)` says whether the search has gone on without that round."""

    def __init__(self, shop: Workshop, given_up: Callable[[int], bool]) -> None:
        self._shop, self._settings, self._given_up = shop, shop.settings, given_up

    def play(self, plan: Round, report: Callable[[Progress], None]) -> Outcome:
        try:
            return self._train(plan, report)
        except Exception as error:
            if not fails_alone(error):
                raise
            return Outcome(plan.number, scores=[None], failure=cause_of(error))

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

"""The stages after the search, in order and within the time: shortlist, grid, refit, test.

The same function runs in-process and inside NNI's worker.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from archscout.errors import UserError
from archscout.runs.budget import Budget
from archscout.runs.candidates import Candidate, Origin, Trained, first_architectures, random_architectures
from archscout.runs.front import front_of, keep_point
from archscout.runs.modalities import search_space
from archscout.runs.record.folder import resume_command
from archscout.runs.settings import Stage
from archscout.runs.stages.evidence import against_random, with_controls
from archscout.runs.stages.limits import Limits
from archscout.runs.stages.refit import refit
from archscout.runs.stages.schedule import Schedule
from archscout.runs.stages.selection import Selection
from archscout.runs.stages.testing import score_on_test
from archscout.runs.stages.trainers import ThisProcess, Trainers
from archscout.runs.workshop import Workshop
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import is_published, write_architecture

_DRAWS_FOR_EACH_CONTROL = 10  # some are repeats, or over a limit
_WINNERS = {"built-in": "the built-in {}", "random": "the randomly drawn {}"}


def run_later_stages(shop: Workshop, started: float, reserve: float, trainers: Trainers | None = None) -> None:
    """Those that the run has yet to finish. `reserve` is the time that ending the command takes."""
    if stages := [stage for stage in shop.run.stages_left() if stage != "search"]:
        pipeline = _Pipeline(shop, stages, Budget.of(shop.settings, started, reserve), trainers or ThisProcess(shop))
        for stage in stages:
            shop.run.finish_stage(stage, getattr(pipeline, stage)())


class _Pipeline:
    """A method for each stage, which gives what the stage found."""

    def __init__(self, shop: Workshop, stages: Sequence[Stage], budget: Budget, trainers: Trainers) -> None:
        self._shop, self._settings, self._budget = shop, shop.settings, budget
        # The linear models come first, so that the networks' time is planned with theirs known.
        self._baseline = shop.baseline(budget.for_a_linear_model) if "test" in stages else None
        self._ngrams = shop.linear_path(budget.for_a_linear_model) if stages[0] != "test" else None
        self._limits = Limits(shop, self._ngrams.model if self._ngrams else None)
        self._selection = Selection(shop, self._limits, trainers)
        self._given = len(self._settings.architectures or ())
        self._architectures = first_architectures(shop.run)
        self._schedule = Schedule(
            shop,
            trainers,
            stages,
            budget,
            baseline=self._baseline,
            linear_seconds=self._ngrams.refit_seconds if self._ngrams else 0.0,
            built_in=sum(map(is_published, self._architectures)),
        )

    def shortlist(self) -> dict[str, Any]:
        if self._given:
            given = [self._candidate(*named, "given") for named in self._architectures.items()]
            self._limits.check(given)
            self._selection.train_all(given, *self._schedule.shortlist(given[0]))
            return self._about_the_best() | {"shortlisted": len(given)}
        retrain, run, selection = self._settings.retrain, self._shop.run, self._selection
        found = (
            self._candidate(name, each, "built-in" if is_published(name) else "search")
            for name, each in self._architectures.items()
        )
        first = next(found)
        admitted = islice(self._limits.admitted(chain([first], found)), retrain.shortlist)
        candidates = with_controls(admitted, self._limits.admitted(self._drawn(), or_closest=False), retrain.controls)
        selection.shortlist(candidates, *self._schedule.shortlist(first), self._schedule.trainings(first))
        if (shortlisted := len(run.entries("trained"))) == 1 and min(retrain.shortlist, len(self._architectures)) > 1:
            run.note("Only one architecture was trained from scratch, so none was compared with it.")
        if (winner := selection.ranked[0].candidate).origin in _WINNERS:
            name = _WINNERS[winner.origin].format(winner.name)
            run.note(f"Trained alike, {name} did better than what the search found, and is kept.")
        evidence = against_random(selection.trained, retrain.controls, selection.merit) | {"measure": selection.measure}
        return self._about_the_best() | {"shortlisted": shortlisted, "against_random": evidence}

    def grid(self) -> dict[str, Any]:
        leaders = self._selection.best_of_each if self._given else self._selection.ranked[:1]
        deadline = self._schedule.grid_deadline(leaders[0].candidate)
        tried = sum(
            self._selection.grid(leader, time.time() + (deadline - time.time()) / (len(leaders) - index))
            for index, leader in enumerate(leaders)
        )
        points = {"grid_points_tried": tried, "grid_points": self._settings.grid.points * len(leaders)}
        return self._about_the_best() | points

    def refit(self) -> dict[str, Any]:
        if self._budget.left < 0:
            resume = resume_command(self._shop.run.path, self._settings.space)
            raise UserError(f"The time ran out before a model was made. Go on with: {resume} --time 5m")
        members = self._members()
        deadline = self._schedule.refit_deadline([member.candidate for member in members])
        return refit(self._shop, self._limits, members, self._ngrams, deadline)

    def test(self) -> dict[str, Any]:
        assert self._baseline
        seconds = max(self._budget.left, self._budget.for_the_test / 2)
        return score_on_test(self._shop.run, self._shop.data, self._baseline, seconds)

    def _candidate(self, name: str, architecture: Architecture, origin: Origin) -> Candidate:
        return Candidate(name, architecture, self._shop.grid_points(architecture)[0], origin)

    def _drawn(self) -> Iterator[Candidate]:
        run, count = self._shop.run, _DRAWS_FOR_EACH_CONTROL * self._settings.retrain.controls
        decisions = self._shop.costs.limited(search_space(run).decisions)
        yield from (self._candidate(*named, "random") for named in random_architectures(run, decisions, count))

    def _about_the_best(self) -> dict[str, Any]:
        """Of given architectures, that is the first."""
        best = (self._selection.best_of_each if self._given else self._selection.ranked)[0]
        architecture, space = best.candidate.architecture, self._shop.bench_for(best.candidate).space
        write_architecture(self._shop.run.path, architecture, space.decisions)
        cost = self._shop.cost_of(best.candidate)
        return {
            "architecture_id": space.decisions.architecture_id(architecture.genes),
            "architecture": architecture.text(),
            "parameters": cost.parameters,
            "multiply_adds": cost.multiply_adds,
            "hyperparameters": self._settings.without_unused(best.candidate.point._asdict()),
            **best.scores.as_result(),
            "trained_front": self._trained_front(),
        }

    def _trained_front(self) -> list[dict[str, Any]]:
        shop, settings = self._shop, self._settings
        points = (
            {"candidate": each.candidate, **each.scores.as_result(), **shop.cost_of(each.candidate)._asdict()}
            for each in self._selection.trained
        )
        front = front_of(points, settings.cost.key, f"validation_{settings.metric}".replace("-", "_"))
        for point in front:
            kept: Candidate = point.pop("candidate")
            point |= keep_point(shop.run, kept.architecture, shop.bench_for(kept).space.decisions, kept.point.width)
        return front

    def _members(self) -> list[Trained]:
        """All the given architectures, or else the best candidates that the limits and the time leave room for."""
        if self._given:
            return self._selection.best_of_each
        members, others = self._selection.ranked[:1], self._selection.ranked[1:]
        for other in others:
            if len(members) == self._settings.retrain.joint:
                break
            joined = [member.candidate for member in (*members, other)]
            if self._schedule.has_time_for(joined) and self._limits.allow(joined):
                members.append(other)
        return members

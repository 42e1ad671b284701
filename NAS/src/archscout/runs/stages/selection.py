"""The shortlist and the grid: candidates trained from scratch, and compared on validation.

They are compared by log loss, which tells them apart on far fewer examples than accuracy does. Where cost has
a weight, which is in points, they are compared by the run's metric less that.
"""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from statistics import median

from archscout.errors import SearchError
from archscout.runs.candidates import Candidate, Trained, load_trained
from archscout.runs.stages.limits import Limits
from archscout.runs.stages.trainers import Result, Task, ThisProcess, Trainers, merit_of
from archscout.runs.workshop import Workshop
from archscout.training.recipe import GridPoint

_CHECKS_BEFORE_DROPPING = 2
_FIRST_ALLOWANCE = 1.3  # times an even share of the shortlist's time
_MOST_FAILURES_IN_A_ROW = 5


class Selection:
    """Goes on from the journal, where a training counts once it has its line."""

    def __init__(self, shop: Workshop, limits: Limits, trainers: Trainers | None = None) -> None:
        self._shop, self._run, self._limits, self._settings = shop, shop.run, limits, shop.settings
        self._trainers = trainers or ThisProcess(shop)
        self._out: list[Task] = []
        self._failed_before = len(shop.run.entries("failed")) // _MOST_FAILURES_IN_A_ROW * _MOST_FAILURES_IN_A_ROW
        self.trained = load_trained(shop.run)

    @property
    def ranked(self) -> list[Trained]:
        return sorted(self.trained, key=self.merit, reverse=True)

    @property
    def best_of_each(self) -> list[Trained]:
        """Each architecture at its best point: in the order in which they were given, or else first trained."""
        given = [each["name"] for each in self._run.start["architectures"]]
        ranked, names = self.ranked, dict.fromkeys([*given, *(each.candidate.name for each in self.trained)])
        return [next(each for each in ranked if each.candidate.name == name) for name in names]

    def merit(self, trained: Trained) -> float:
        """Higher is better."""
        return merit_of(trained.scores, self._settings.metric, self._penalty(trained.candidate))

    @property
    def measure(self) -> str:
        """What the merit goes by, for people."""
        return f"{self._settings.metric} less the penalty for cost" if self._settings.cost.weight else "log loss"

    def train_all(self, candidates: list[Candidate], passes: float, deadline: float) -> None:
        """The model needs every one of them, so a failure ends the run. A resume tries that one again."""

        def tasks() -> Iterator[Task]:
            for index, candidate in enumerate(candidates):
                if not any(each.candidate.name == candidate.name for each in self.trained):
                    compiled = time.time() + self._trainers.compiling_seconds(candidate)
                    turns = math.ceil((len(candidates) - index) / self._trainers.at_once)
                    yield self._task("shortlist", candidate, passes, compiled + (deadline - compiled) / turns)

        if failures := self._carry_out(tasks()):
            raise SearchError(failures[0])

    def shortlist(self, candidates: Iterable[Candidate], passes: float, deadline: float, fewest: int = 1) -> None:
        """One that is behind the median of those before it, a third of the way in, is dropped there.

        The time should do for `fewest` of them.
        """
        trainers = self._trainers

        def tasks() -> Iterator[Task]:
            for candidate in candidates:
                if self._has(candidate):
                    continue
                # The plan may have misjudged this machine. The first training finds the pace, and the rest match.
                its_passes = self.trained[0].passes if self.trained else passes
                late = time.time() + trainers.seconds_for(candidate, its_passes) > deadline
                if (late and self.trained) or self._keeps_failing:
                    return
                share = 1.0 if self.trained else min(1.0, _FIRST_ALLOWANCE / math.ceil(fewest / trainers.at_once))
                ready = time.time() + trainers.seconds_for(candidate, 0)
                task = self._task("shortlist", candidate, its_passes, ready + share * (deadline - ready))
                yield replace(task, checked=True, bar=self._bar(candidate))

        self._carry_out(tasks())
        if not self.trained:
            cause = self._run.entries("failed")[-1]["cause"]
            raise SearchError(f"No architecture of the shortlist could be trained. {cause}")

    def grid(self, leader: Trained, deadline: float) -> int:
        """Try the points nearest to the best so far first, as time may not do for all. Gives how many were tried."""
        points = self._shop.grid_points(leader.candidate.architecture)
        everywhere = [replace(leader.candidate, point=point) for point in points]

        def tasks() -> Iterator[Task]:
            waiting = [candidate for candidate in everywhere if not self._has(candidate)]
            while waiting:
                best = next(each.candidate for each in self.ranked if each.candidate.name == leader.candidate.name)
                waiting.remove(candidate := min(waiting, key=lambda each: _distance(each.point, best.point)))
                in_time = time.time() + self._trainers.seconds_for(candidate, leader.passes) <= deadline
                if in_time and self._limits.allow([candidate]):
                    yield self._task("grid", candidate, leader.passes, deadline)

        self._carry_out(tasks())
        return sum(map(self._has, everywhere))

    def _task(self, stage: str, candidate: Candidate, passes: float, end: float) -> Task:
        return Task(stage, candidate.as_json(), passes, None if math.isinf(end) else end, self._penalty(candidate))

    def _penalty(self, candidate: Candidate) -> float | None:
        return self._shop.costs.penalty(self._shop.cost_of(candidate)) if self._settings.cost.weight else None

    def _bar(self, candidate: Candidate) -> float | None:
        earlier = [entry["early_merit"] for entry in self._run.entries("trained") if entry["early_merit"] is not None]
        return None if len(earlier) < _CHECKS_BEFORE_DROPPING or self._is_evidence(candidate) else median(earlier)

    def _is_evidence(self, candidate: Candidate) -> bool:
        """Those that the search is judged by are trained to the end."""
        origins = [each.candidate.origin for each in self.trained] + [task.candidate["origin"] for task in self._out]
        alike = origins.count(candidate.origin)
        return candidate.origin in ("search", "random") and alike < self._settings.retrain.controls

    def _has(self, candidate: Candidate) -> bool:
        wanted = {"name": candidate.name, **candidate.point._asdict()}.items()
        return any(wanted <= entry.items() for event in ("trained", "failed") for entry in self._run.entries(event))

    @property
    def _keeps_failing(self) -> bool:
        """With nothing trained at all that ends the run, and so a resume may try as many more."""
        ended = len(self._run.entries("trained"))
        in_a_row = sum(entry["after"] == ended for entry in self._run.entries("failed"))
        return in_a_row - (0 if ended else self._failed_before) >= _MOST_FAILURES_IN_A_ROW

    def _carry_out(self, tasks: Iterator[Task]) -> list[str]:
        """Each task is drawn only when a trainer is free, so it knows all that has ended. Gives any failures."""
        failures: list[str] = []
        while True:
            while len(self._out) < self._trainers.at_once and (task := next(tasks, None)):
                self._out.append(task)
                self._trainers.give(task)
            if not self._out:
                return failures
            task, result = self._trainers.take()
            self._out.remove(task)
            self._record(task, result)
            failures += [result.failure] if result.failure else []

    def _record(self, task: Task, result: Result) -> None:
        run, candidate = self._run, Candidate.from_json(self._settings.space, task.candidate)
        if result.failure:
            run.note(result.failure)
            after = len(run.entries("trained"))
            run.journal().add("failed", stage=task.stage, **task.candidate, cause=result.failure, after=after)
            return
        assert result.scores
        if result.logits is not None:
            passes = min(task.passes, result.passes)
            self.trained.append(Trained(candidate, passes, result.scores, result.logits, result.network))
            self.trained[-1].save(run, len(self.trained) - 1)
        figures = {name: getattr(result, name) for name in ("passes", "seconds", "early_merit")}
        figures |= {"dropped": result.logits is None, **self._shop.cost_of(candidate)._asdict()}
        run.journal().add("trained", stage=task.stage, **task.candidate, **asdict(result.scores), **figures)


def _distance(point: GridPoint, other: GridPoint) -> float:
    """How many values differ. Another width counts for more, as it has to be compiled."""
    return sum(a != b for a, b in zip(point, other, strict=True)) + 0.5 * (point.width != other.width)

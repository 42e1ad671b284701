"""The shortlist and the grid: candidates trained from scratch, and compared on validation.

They are compared by log loss, which tells them apart on far fewer examples than accuracy does. Where cost has
a weight, which is in points, they are compared by the run's metric less that.
"""

import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from statistics import median

from archscout.runs.candidates import Candidate, Scores, Trained, load_trained
from archscout.runs.limits import Limits
from archscout.runs.workshop import Workshop
from archscout.training.recipe import GridPoint
from archscout.training.steps import DivergedError

_CHECKED_AT = 1 / 3  # of a training
_CHECKS_BEFORE_DROPPING = 2
_SETTING_UP_SECONDS = 0.5
_FIRST_ALLOWANCE = 1.3  # times an even share of the shortlist's time


class Selection:
    """Goes on from the trainings that the run has kept."""

    def __init__(self, shop: Workshop, limits: Limits) -> None:
        self._shop, self._limits, self._settings = shop, limits, shop.settings
        self.trained = load_trained(shop.run)
        earlier = [entry for entry in shop.run.entries("trained") if entry["early_merit"] is not None]
        self._early_merits: list[float] = [entry["early_merit"] for entry in earlier]
        self._dropped = [Candidate.from_json(self._settings.space, entry) for entry in earlier if entry["dropped"]]

    @property
    def ranked(self) -> list[Trained]:
        return sorted(self.trained, key=self.merit, reverse=True)

    @property
    def best_of_each(self) -> list[Trained]:
        """Each architecture at its best point, in the order in which they were first trained."""
        ranked, names = self.ranked, dict.fromkeys(each.candidate.name for each in self.trained)
        return [next(each for each in ranked if each.candidate.name == name) for name in names]

    def merit(self, trained: Trained) -> float:
        """Higher is better."""
        return self._merit(trained.candidate, trained.scores)

    @property
    def measure(self) -> str:
        """What the merit goes by, for people."""
        return f"{self._settings.metric} less the penalty for cost" if self._settings.cost.weight else "log loss"

    def seconds_for(self, candidate: Candidate, passes: float) -> float:
        shop = self._shop
        return shop.training_seconds(candidate, shop.prepared.train, passes) + self.overhead(candidate)

    def overhead(self, candidate: Candidate) -> float:
        """The time that a candidate takes besides its training: two scorings, and any compiling."""
        shop = self._shop
        scoring = shop.scoring_seconds(candidate, 2 * len(shop.prepared.validation))
        return _SETTING_UP_SECONDS + scoring + shop.compiling_seconds(candidate)

    def train_all(self, candidates: list[Candidate], passes: float, deadline: float) -> None:
        for index, candidate in enumerate(candidates):
            if not self._has(candidate):
                compiling = self._shop.compiling_seconds(candidate)
                seconds = compiling + (deadline - time.time() - compiling) / (len(candidates) - index)
                self._train("shortlist", candidate, passes, seconds)

    def shortlist(self, candidates: Iterable[Candidate], passes: float, deadline: float, fewest: int = 1) -> None:
        """One that is behind the median of those before it, a third of the way in, is dropped there.

        The time should do for `fewest` of them.
        """
        for candidate in candidates:
            if not self._has(candidate):
                # The plan may have misjudged this machine. The first training finds the pace, and the rest match.
                share = 1.0 if self.trained else min(1.0, _FIRST_ALLOWANCE / fewest)
                overhead = self.overhead(candidate)
                seconds = overhead + share * (deadline - time.time() - overhead)
                self._try("shortlist", candidate, passes, seconds, may_drop=True)
            passes = self.trained[0].passes if self.trained else passes
            if time.time() + self.seconds_for(candidate, passes) > deadline:
                break
        if not self.trained:
            raise DivergedError(
                "Training diverged or ran out of memory for every architecture shortlisted. Lower grid.rate or --width."
            )

    def grid(self, leader: Trained, deadline: float) -> int:
        """Try the points nearest to the best so far first, as time may not do for all. Gives how many were tried."""
        points, name = self._shop.grid_points(leader.candidate.architecture), leader.candidate.name
        waiting = [point for point in points if not self._has(replace(leader.candidate, point=point))]
        tried = len(points) - len(waiting)
        while waiting:
            best = next(each.candidate for each in self.ranked if each.candidate.name == name)
            waiting.sort(key=lambda point: _distance(point, best.point))
            candidate = replace(best, point=waiting.pop(0))
            if time.time() + self.seconds_for(candidate, leader.passes) <= deadline and self._limits.allow([candidate]):
                tried += 1
                self._try("grid", candidate, leader.passes, deadline - time.time())
        return tried

    def _merit(self, candidate: Candidate, scores: Scores) -> float:
        if not self._settings.cost.weight:
            return -scores.loss
        return scores.of(self._settings.metric) - self._shop.costs.penalty(self._shop.cost_of(candidate))

    def _is_evidence(self, candidate: Candidate) -> bool:
        """Those that the search is judged by are trained to the end."""
        alike = sum(each.candidate.origin == candidate.origin for each in self.trained)
        return candidate.origin in ("search", "random") and alike < self._settings.retrain.controls

    def _has(self, candidate: Candidate) -> bool:
        return candidate in self._dropped or any(each.candidate == candidate for each in self.trained)

    def _try(self, stage: str, candidate: Candidate, passes: float, seconds: float, may_drop: bool = False) -> None:
        try:
            self._train(stage, candidate, passes, seconds, may_drop)
        except DivergedError:
            self._shop.run.note(f"Training {candidate.name} diverged at the rate {candidate.point.rate}.")
        except MemoryError:
            self._shop.run.note(f"Memory ran out in training {candidate.name} at the width {candidate.point.width}.")

    def _train(self, stage: str, candidate: Candidate, passes: float, seconds: float, may_drop: bool = False) -> None:
        shop, dropped, early_merit = self._shop, False, None
        training = shop.start(
            candidate, shop.prepared.train, passes, self._settings.seed, seconds - self.overhead(candidate)
        )
        if may_drop:
            shop.advance(training, candidate, _CHECKED_AT)
            scores, earlier = shop.scores(training.validation_logits()), self._early_merits
            early_merit = self._merit(candidate, scores)
            behind = len(earlier) >= _CHECKS_BEFORE_DROPPING and early_merit < median(earlier)
            dropped = behind and not self._is_evidence(candidate)
            earlier.append(early_merit)
        if not dropped:
            shop.advance(training, candidate)
            logits = training.validation_logits()
            scores = shop.scores(logits)
            network = None if self._settings.retrain.refit else training.network()
            self.trained.append(Trained(candidate, min(passes, training.passes), scores, logits, network))
            self.trained[-1].save(shop.run, len(self.trained) - 1)
        figures = {
            "passes": training.passes,
            "seconds": training.seconds,
            "early_merit": early_merit,
            "dropped": dropped,
        }
        figures |= shop.cost_of(candidate)._asdict()
        shop.run.journal().add("trained", stage=stage, **candidate.as_json(), **asdict(scores), **figures)


def _distance(point: GridPoint, other: GridPoint) -> float:
    """How many values differ. Another width counts for more, as it has to be compiled."""
    return sum(a != b for a, b in zip(point, other, strict=True)) + 0.5 * (point.width != other.width)

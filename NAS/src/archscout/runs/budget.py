"""How `--time` is shared out over the stages."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from archscout.runs.settings import Settings

SEARCH_SHARE = 0.25  # of the time that is left after start-up and the first scores

# With less than this left after the search, no model could be trained and delivered.
_LEAST_SECONDS_AFTER_SEARCH = 15.0
_LINEAR_SHARE, _TEST_SHARE = 0.05, 0.12
_COUNTED_SEARCH_SHARE = 0.5
# Of the time for training: what the refit takes at most with several members, and with one that needs more.
_REFIT_SHARE, _LONG_REFIT_SHARE = 0.5, 0.6
# Selection shortens its trainings rather than make fewer than this many.
FEWEST_TRAININGS = 4


def search_deadline(settings: Settings, started: float, reserve: float, first_scores: float | None) -> float | None:
    """As `time.time()` counts. `reserve` is the time that ending the command takes.

    `first_scores` is how long the search took to score anything. Until it has, it may use nearly all the time.
    """
    if settings.seconds is None:
        return None
    end = started + settings.seconds - reserve
    if settings.until == "search":
        return end
    latest = end - _LEAST_SECONDS_AFTER_SEARCH
    if first_scores is None:
        return latest
    # Whoever counts trials or rounds wants them played, so the time only has to leave room for a model.
    share = _COUNTED_SEARCH_SHARE if settings.trials or settings.rounds else SEARCH_SHARE
    return min(latest, started + first_scores + share * (settings.seconds - first_scores))


@dataclass(frozen=True)
class Budget:
    """The time for the stages after the search. Without a limit, every figure is infinite."""

    total: float
    end: float

    @classmethod
    def of(cls, settings: Settings, started: float, reserve: float) -> "Budget":
        total = settings.seconds or math.inf
        return cls(total, started + total - reserve)

    @property
    def left(self) -> float:
        return self.end - time.time()

    @property
    def for_a_linear_model(self) -> float | None:
        return None if math.isinf(self.total) else _LINEAR_SHARE * self.total

    @property
    def for_the_test(self) -> float:
        """A test split that would take longer is sampled."""
        return _TEST_SHARE * self.total


class TrainingPlan(NamedTuple):
    """How the time for training is split. Selection is the shortlist and the grid."""

    members: int
    refit_seconds: float
    selection_share_of_passes: float


def plan_training(seconds: float, one_training: float, one_refit: float, members: range, given: int) -> TrainingPlan:
    """`one_refit` is the time for one member in all runs, and `given` is how many trainings selection has to make."""
    if math.isinf(seconds):
        return TrainingPlan(members[-1], members[-1] * one_refit, 1.0)
    seconds = max(seconds, 1.0)
    count = max((count for count in members if count * one_refit <= _REFIT_SHARE * seconds), default=members[0])
    refit = min(count * one_refit, _LONG_REFIT_SHARE * seconds)
    affordable = (seconds - refit) / ((given or FEWEST_TRAININGS) * one_training)
    # What is validated must not be better trained than what is delivered.
    delivered = refit / (count * one_refit) if one_refit else 1.0
    return TrainingPlan(count, refit, min(1.0, affordable, delivered))

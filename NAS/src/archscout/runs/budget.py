"""How `--time` is shared out over the stages."""

import math
import time
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from archscout.runs.settings import PATIENCE_SECONDS, Settings
from general_controller.strategies import lstm_options

ROUNDS_IN_THE_SEARCH = 5
UNTIMED_SHORTLIST = 4  # With a time limit, the shortlist is as long as the time allows.

# With less than this left after the search, no model could be trained and delivered.
_LEAST_SECONDS_AFTER_SEARCH = 15.0
_LINEAR_SHARE, _TEST_SHARE = 0.05, 0.12
_COUNTED_SEARCH_SHARE = 0.5
_STAND_ALONE_TRIALS = 16
# Several members may take this much of the refit's share. One that needs more may take all.
_JOINT_SHARE = 5 / 6


def search_seconds(settings: Settings) -> float:
    """Roughly, for sizing its rounds."""
    return (settings.seconds or PATIENCE_SECONDS) * _search_share(settings)


def stand_alone_trials(settings: Settings) -> int:
    return settings.trials or settings.rounds or _STAND_ALONE_TRIALS


def stand_alone_rounds(settings: Settings, one_pass: float, most_passes: float) -> dict[str, Any]:
    """The settings under which a stand-alone search gets through its trials, if a pass takes `one_pass` seconds."""
    trials = stand_alone_trials(settings)
    passes = search_seconds(settings) / trials / one_pass
    controller = asdict(lstm_options(trials))
    return {"round": {"passes": max(round(min(passes, most_passes), 3), 0.001)}, "controller": controller}


def _search_share(settings: Settings) -> float:
    if settings.until == "search":
        return 1.0
    # Whoever counts trials or rounds wants them played, so the time only has to leave room for a model.
    return max(settings.shares.search, _COUNTED_SEARCH_SHARE if settings.trials or settings.rounds else 0)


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
    return min(latest, started + first_scores + _search_share(settings) * (settings.seconds - first_scores))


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


def plan_training(
    seconds: float, one_training: float, one_refit: float, members: range, trainings: int, refit_share: float
) -> TrainingPlan:
    """`one_refit` is the time for one member in all runs, and selection has to make this many `trainings`."""
    if math.isinf(seconds):
        return TrainingPlan(members[-1], members[-1] * one_refit, 1.0)
    seconds = max(seconds, 1.0)
    count = max(
        (count for count in members if count * one_refit <= _JOINT_SHARE * refit_share * seconds), default=members[0]
    )
    refit = min(count * one_refit, refit_share * seconds)
    affordable = (seconds - refit) / (trainings * one_training)
    # What is validated must not be better trained than what is delivered.
    delivered = refit / (count * one_refit) if one_refit else 1.0
    return TrainingPlan(count, refit, min(1.0, affordable, delivered))

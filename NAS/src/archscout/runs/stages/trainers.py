"""Who trains the candidates of the shortlist and the grid. NNI's workers are in `experiment/crew_trainers.py`."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.errors import cause_of, fails_alone
from archscout.runs.candidates import Candidate, Scores
from archscout.runs.workshop import Workshop
from archscout.spaces.trained import AnyTrainedNetwork, network_from_stored
from archscout.training.steps import DivergedError

_CHECKED_AT = 1 / 3  # of a training
_SETTING_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Task:
    """One training from scratch, as plain data."""

    stage: str
    candidate: dict[str, Any]
    passes: float
    end: float | None  # as `time.time()` counts
    penalty: float | None  # what its cost takes off its score, where cost has a weight
    checked: bool = False  # a third of the way in
    bar: float | None = None  # the merit that it then needs to go on


@dataclass(frozen=True)
class Result:
    """One that was dropped has no logits, and one that failed has only the cause."""

    failure: str | None = None
    scores: Scores | None = None
    passes: float = 0.0
    work: float = 0.0
    seconds: float = 0.0
    early_merit: float | None = None
    logits: NDArray[np.float32] | None = None
    network: AnyTrainedNetwork | None = None  # kept only if no refit is going to replace it
    compiled: bool = False  # whether its trainer can now take another of this size without compiling

    @classmethod
    def failed(cls, task: Task, cause: str) -> "Result":
        return cls(f"Training {task.candidate['name']} failed. {cause}")

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        about_network, arrays = self.network.stored() if self.network else (None, {})
        facts = vars(self) | {"scores": self.scores and asdict(self.scores), "network": about_network}
        logits = facts.pop("logits")
        return facts, arrays if logits is None else {"logits": logits, **arrays}

    @classmethod
    def from_stored(cls, facts: dict[str, Any], arrays: dict[str, Any]) -> "Result":
        parts = facts | {"logits": arrays.pop("logits", None)}
        if facts.get("scores"):
            parts["scores"] = Scores(**facts["scores"])
        if facts.get("network"):
            parts["network"] = network_from_stored(facts["network"], arrays)
        return cls(**parts)


class Trainers(ABC):
    """Up to `at_once` tasks may be out. The estimates are of the time that one of them takes."""

    at_once = 1
    slowness = 1.0  # of a trainer, against this process
    elsewhere = False  # whether they are other processes, so that this one has compiled nothing

    def __init__(self, shop: Workshop) -> None:
        self._shop = shop

    @abstractmethod
    def give(self, task: Task) -> None: ...

    @abstractmethod
    def take(self) -> tuple[Task, Result]:
        """Wait for whichever ends first."""

    def compiling_seconds(self, candidate: Candidate) -> float:
        return self._shop.compiling_seconds(candidate)

    def training_seconds(self, candidate: Candidate, passes: float) -> float:
        return self.slowness * self._shop.training_seconds(candidate, self._shop.prepared.train, passes)

    def scoring_seconds(self, candidate: Candidate) -> float:
        """With the setting up."""
        return self.slowness * _scoring_seconds(self._shop, candidate)

    def seconds_for(self, candidate: Candidate, passes: float) -> float:
        overhead = self.compiling_seconds(candidate) + self.scoring_seconds(candidate)
        return overhead + self.training_seconds(candidate, passes)


class ThisProcess(Trainers):
    def give(self, task: Task) -> None:
        self._task = task

    def take(self) -> tuple[Task, Result]:
        return self._task, carry_out(self._shop, self._task)


def merit_of(scores: Scores, metric: str, penalty: float | None) -> float:
    """Higher is better."""
    return -scores.loss if penalty is None else scores.of(metric) - penalty


def carry_out(shop: Workshop, task: Task) -> Result:
    candidate = Candidate.from_json(shop.settings.space, task.candidate)
    try:
        return _train(shop, task, candidate)
    except DivergedError:
        return Result(f"Training {candidate.name} diverged at the rate {candidate.point.rate}. Lower grid.rate.")
    except MemoryError:
        return Result(f"Memory ran out in training {candidate.name} at the width {candidate.point.width}. Lower it.")
    except Exception as error:
        if not fails_alone(error):
            raise
        return Result.failed(task, cause_of(error))


def _train(shop: Workshop, task: Task, candidate: Candidate) -> Result:
    settings = shop.settings
    left = math.inf if task.end is None else task.end - time.time()
    seconds = left - shop.compiling_seconds(candidate) - _scoring_seconds(shop, candidate)
    training = shop.start(candidate, shop.prepared.train, task.passes, settings.seed, seconds)
    early_merit = logits = network = None
    if task.checked:
        shop.advance(training, candidate, _CHECKED_AT)
        scores = shop.scores(training.validation_logits())
        early_merit = merit_of(scores, settings.metric, task.penalty)
    if early_merit is None or task.bar is None or early_merit >= task.bar:
        shop.advance(training, candidate)
        logits = training.validation_logits()
        scores = shop.scores(logits)
        network = None if settings.retrain.refit else training.network()
    figures = training.passes, training.work, training.seconds, early_merit
    return Result(None, scores, *figures, logits, network, compiled=not shop.compiling_seconds(candidate))


def _scoring_seconds(shop: Workshop, candidate: Candidate) -> float:
    return _SETTING_UP_SECONDS + shop.scoring_seconds(candidate, 2 * len(shop.prepared.validation))

"""What the two sides of a search tell each other: the strategy's side plans a round, and the evaluator's plays it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from general_controller.decisions import Genes

# What ended a stand-alone training before its time: the median rule, a cancelled NNI trial, or the deadline.
Stop = Literal["rule", "nni", "time"]


def _no_architectures() -> Genes:
    return np.zeros((0, 0), np.int32)


@dataclass(frozen=True)
class Round:
    number: int  # from 1
    deadline: float | None  # as `time.time()` counts, so that processes agree on it
    candidates: Genes  # scored for the strategy to learn from; a stand-alone round has one
    # With shared weights: an architecture for each training step, and those scored on the whole validation set,
    # which are the strategy's favourite and then the best so far.
    training: Genes = field(default_factory=_no_architectures)
    contenders: Genes = field(default_factory=_no_architectures)
    # The accuracy-cost front so far. It is scored beside the candidates, as scores compare only within a round.
    front: Genes = field(default_factory=_no_architectures)
    penalties: list[float] = field(default_factory=list)  # what each candidate's cost takes off its score
    # Stand-alone: the score that the candidate needs at each of its first checkpoints to go on.
    bars: list[float] = field(default_factory=list)

    @property
    def shown(self) -> Genes:
        """The architecture that stands for the round."""
        return (self.contenders if len(self.contenders) else self.candidates)[0]


@dataclass(frozen=True)
class Progress:
    """A stretch of training. `loss` and `score` are on its training examples, or at a checkpoint on validation."""

    round: int
    done: float  # the share of the round's training
    loss: float
    score: float
    examples_per_second: float


@dataclass(frozen=True)
class Outcome:
    """When time runs out, only the first candidates get a score. One that ended without any gets None."""

    round: int
    steps: int = 0  # of the shared weights
    passes: float = 0.0  # over the training data: by the shared weights in all rounds so far, or by the candidate
    loss: float | None = None
    examples_per_second: float | None = None
    scores: Sequence[float | None] = field(default_factory=list)
    front_scores: list[float] = field(default_factory=list)
    # With shared weights, on the whole validation set. The top candidate is the first with the highest reward.
    contender_scores: list[float] = field(default_factory=list)
    top_candidate_score: float | None = None
    # Stand-alone.
    curve: list[float] = field(default_factory=list)  # the score at each checkpoint that was reached
    seconds: float = 0.0  # setting up aside
    stopped: Stop | None = None
    failure: str | None = None

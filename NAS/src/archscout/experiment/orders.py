"""Each kind of job as plain data: what a worker is told, and what it gives back."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from archscout.runs.rounds import Outcome, Round

_ARCHITECTURES = "candidates", "training", "contenders", "front"


@dataclass(frozen=True)
class Done:
    """`facts` and `arrays` are for whoever gave the job. The metric, or else the failure, is for NNI to show."""

    metric: dict[str, Any]
    facts: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None


def round_as_json(plan: Round) -> dict[str, Any]:
    return vars(plan) | {name: getattr(plan, name).tolist() for name in _ARCHITECTURES}


def round_from_json(content: dict[str, Any]) -> Round:
    arrays: dict[str, Any] = {name: np.array(content[name], np.int32) for name in _ARCHITECTURES}
    return Round(**content | arrays)


def played(outcome: Outcome) -> Done:
    """`default` is the favourite's shared-weight score and `top` the best candidate's, if time allowed for them.

    A stand-alone candidate's is its last validation score.
    """
    default = next(iter(outcome.contender_scores or outcome.scores), None)
    metric = rounded(default=default, top=outcome.top_candidate_score, loss=outcome.loss, passes=outcome.passes)
    return Done(metric | {"round": outcome.round}, asdict(outcome), failure=outcome.failure)


def rounded(**figures: float | None) -> dict[str, Any]:
    return {name: round(value, 4) for name, value in figures.items() if value is not None}

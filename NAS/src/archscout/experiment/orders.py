"""Each kind of job as plain data: what a worker is told, and what it gives back."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from archscout.errors import reading
from archscout.runs.candidates import Scores
from archscout.runs.record.stored import load_arrays, save_arrays
from archscout.runs.searching.rounds import Outcome, Round

_ARCHITECTURES = "candidates", "training", "contenders", "front"
_OUTCOME, _SCORES = TypeAdapter(Outcome), TypeAdapter(Scores)


@dataclass(frozen=True)
class Done:
    """`facts` and `arrays` are for whoever gave the job. The metric, or else the failure, is for NNI to show."""

    metric: dict[str, Any]
    facts: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None


class Returned(NamedTuple):
    """The part of a `Done` that reaches whoever gave the job."""

    device: str
    facts: dict[str, Any]
    arrays: dict[str, Any]


def save_result(path: Path, done: Done, device: str) -> None:
    save_arrays(path, {"device": device, "facts": done.facts}, done.arrays)


def load_result(path: Path, kind: str) -> Returned | None:
    """It may be from another machine, so what would spoil the run's checkpoints or journal raises a DamagedError."""
    if (stored := load_arrays(path)) is None:
        return None
    with reading(path):
        result = Returned(str(stored[0]["device"]), stored[0]["facts"], stored[1])
        in_range = all(0 <= score <= 1 for score in _scores_in(result.facts, kind))
        if not (in_range and all(np.isfinite(array).all() for array in result.arrays.values())):
            raise ValueError("No training gives such numbers.")
    return result


def _scores_in(facts: dict[str, Any], kind: str) -> list[float]:
    """Raises an error at a figure that is not finite, or of the wrong type."""
    text = json.dumps(facts, allow_nan=False)
    if kind == "round":
        return [score for score in _OUTCOME.validate_json(text, strict=True).scores if score is not None]
    if kind == "training" and not facts["failure"]:
        scores = _SCORES.validate_json(json.dumps(facts["scores"]), strict=True)
        return [scores.accuracy, scores.macro_f1]
    return []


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

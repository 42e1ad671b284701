"""Whether the search's architectures beat randomly drawn ones that were trained alike."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from scipy.stats import mannwhitneyu

from archscout.runs.candidates import Candidate, Trained

_SIGNIFICANCE = 0.05
_EQUAL_SHARE = 0.9  # of the passes. The deadline can cut a training short.


def with_controls(found: Iterable[Candidate], drawn: Iterable[Candidate], count: int) -> Iterator[Candidate]:
    """The shortlist: `count` of the drawn take turns with the found, so it is even wherever time cuts it off."""
    seen: set[object] = set()

    def new(candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        for candidate in candidates:
            if seen.isdisjoint(marks := (candidate.name, candidate.architecture)):
                seen.update(marks)
                yield candidate

    controls = (control for _, control in zip(range(count), new(drawn), strict=False))
    for place, candidate in enumerate(new(found)):
        if place and candidate.origin == "search" and (control := next(controls, None)):
            yield control
        yield candidate
    yield from controls


def against_random(trained: Sequence[Trained], count: int, merit: Callable[[Trained], float]) -> dict[str, Any]:
    """An exact rank test of the first `count` of each kind. One hopeless random architecture cannot sway it.

    They are the first in the search's own order. Picking by these trainings would favour the larger group.
    """
    whole = [each for each in trained if each.passes >= _EQUAL_SHARE * trained[0].passes]
    found, drawn = ([each for each in whole if each.candidate.origin == kind][:count] for kind in ("search", "random"))
    evidence = {"verdict": "too few", "p_value": None, "searched": _summary(found), "random": _summary(drawn)}
    if math.comb(len(found) + len(drawn), len(drawn)) * _SIGNIFICANCE < 1:
        return evidence
    merits = list(map(merit, found)), list(map(merit, drawn))
    better, worse = (mannwhitneyu(*merits, alternative=side, method="exact").pvalue for side in ("greater", "less"))
    verdict = "better" if _significant(better) else "worse" if _significant(worse) else "within noise"
    return evidence | {"verdict": verdict, "p_value": float(worse if verdict == "worse" else better)}


def _significant(p_value: float) -> bool:
    return round(p_value, 9) <= _SIGNIFICANCE


def _summary(group: Sequence[Trained]) -> dict[str, Any]:
    means = {
        f"validation_{name}": fmean(getattr(each.scores, name) for each in group) if group else None
        for name in ("accuracy", "loss")
    }
    return {"architectures": [each.candidate.name for each in group], **means}

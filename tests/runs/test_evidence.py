"""The comparison with random architectures."""

import math
from collections import Counter

import numpy as np
import pytest

from archscout.runs.candidates import Candidate, Scores, Trained
from archscout.runs.stages.evidence import against_random, with_controls
from archscout.training.recipe import GridPoint

POINT = GridPoint(0.01, 8, 1, 0)
ORIGINS = {"s": "search", "r": "random", "b": "built-in"}


def candidates(names):
    return [Candidate(name, name[1:], POINT, ORIGINS[name[0]]) for name in names.split()]


def verdict_on(searched, random, count=3, passes=()):
    names = " ".join([*(f"s{n}" for n in range(len(searched))), *(f"r{n}" for n in range(len(random)))])
    parts = zip(candidates(names), [*searched, *random], [*passes, *[4] * 99], strict=False)
    trained = [Trained(each, done, Scores(loss, 1 - loss, 0), None, None) for each, loss, done in parts]
    return against_random(trained, count, lambda each: -each.scores.loss)


@pytest.mark.parametrize(
    ("found", "drawn", "order"),
    [
        ("s1 b2 s3 s4 s5", "r6 r7 r8", "s1 b2 r6 s3 r7 s4 s5"),
        ("s1", "r6 r7 r8", "s1 r6 r7"),
        ("s1 s2 s3 s4", "r1 r3 r3 r9", "s1 r3 s2 r9 s4"),  # An architecture is trained once, however it came up.
        ("s1 s2", "", "s1 s2"),
    ],
)
def test_random_architectures_take_turns_with_the_searched(found, drawn, order):
    assert list(with_controls(candidates(found), candidates(drawn), 2)) == candidates(order)


def test_the_verdict_needs_more_than_a_better_mean():
    better = verdict_on([0.1, 0.2, 0.3], [0.31, 0.4, 0.49])
    assert (better["verdict"], better["p_value"]) == ("better", pytest.approx(1 / math.comb(6, 3)))
    assert [better[kind]["validation_accuracy"] for kind in ("searched", "random")] == pytest.approx([0.8, 0.6])
    assert verdict_on([0.1, 0.2, 0.3], [0.25, 0.9, 0.9])["verdict"] == "within noise"
    assert verdict_on([0.5, 0.6, 0.7], [0.1, 0.2, 0.3])["verdict"] == "worse"
    assert verdict_on([0.2] * 3, [0.2] * 3)["verdict"] == "within noise"


def test_too_few_or_unequal_trainings_give_no_verdict():
    assert verdict_on([0.1, 0.1], [0.9, 0.9])["verdict"] == verdict_on([0.1], [])["verdict"] == "too few"
    cut_short = verdict_on([0.1] * 3, [0.9] * 3, passes=[4, 4, 4, 4, 4, 1])
    assert (cut_short["verdict"], cut_short["random"]["architectures"]) == ("too few", ["r0", "r1"])


def test_a_search_no_better_than_random_is_seldom_called_better_however_long_its_shortlist():
    rng = np.random.default_rng(0)
    verdicts = Counter(verdict_on(rng.random(20), rng.random(3))["verdict"] for _ in range(200))
    assert 0 < verdicts["better"] / 200 < 0.1

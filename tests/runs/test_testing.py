import numpy as np
import pytest

from archscout.data.examples import Examples
from archscout.runs.stages.testing import _p_value


@pytest.mark.parametrize(("only_ours", "only_theirs", "expected"), [(6, 0, 2 / 64), (1, 5, 14 / 64), (0, 0, 1)])
def test_only_the_examples_that_one_side_alone_gets_right_decide_between_model_and_baseline(
    only_ours, only_theirs, expected
):
    # Class 0 is right. The last two kinds of example are those that both get right, and those that neither does.
    ours, theirs = np.repeat([[0, 1], [1, 0], [0, 0], [1, 2]], [only_ours, only_theirs, 50, 9], axis=0).T
    assert _p_value(Examples.of([""] * len(ours), [0] * len(ours)), ours, theirs) == pytest.approx(expected)

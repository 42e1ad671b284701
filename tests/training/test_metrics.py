import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from archscout.training.metrics import METRICS, accuracy, macro_f1


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 9)), min_size=1, max_size=18))
def test_scores_are_those_of_scikit_learn(pairs):
    labels, predicted = zip(*pairs, strict=True)
    assert accuracy(labels, predicted) == pytest.approx(accuracy_score(labels, predicted))
    assert macro_f1(labels, predicted) == pytest.approx(f1_score(labels, predicted, average="macro"))


@pytest.mark.parametrize("metric", METRICS.values())
@pytest.mark.parametrize(("labels", "predicted"), [([], []), ([0, 1], [1])])
def test_each_label_needs_one_prediction(metric, labels, predicted):
    with pytest.raises(ValueError, match="one prediction"):
        metric(labels, predicted)

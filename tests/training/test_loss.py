import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from scipy.special import log_softmax

from archscout.data.text.packing import NO_LABEL, BatchShape, pack
from archscout.training.loss import example_logits, mean_cross_entropy
from texts import encoded


@given(st.lists(st.integers(1, 20), min_size=1, max_size=8), st.integers(1, 4))
def test_an_examples_logits_are_the_mean_of_its_windows_weighted_by_their_tokens(lengths, stride):
    texts, rng = encoded([[5] * length for length in lengths]), np.random.default_rng(0)
    # No text has more windows than this has rows, so each is one example.
    for batch in pack(texts, np.arange(len(texts)), BatchShape(17, 4, 3, stride)):
        logits = rng.normal(size=(*batch.labels.shape, 3)).astype("float32")
        joined = np.asarray(example_logits(logits, batch))
        assert np.isfinite(joined).all()
        for row, slot in np.argwhere(batch.labels != NO_LABEL):
            own = batch.texts == batch.labels[row, slot]
            np.testing.assert_allclose(joined[row, slot], np.average(logits[own], 0, batch.sizes[own]), atol=1e-5)


@pytest.mark.parametrize("class_weights", [None, np.float32([0.5, 0, 4])], ids=["plain", "weighted"])
def test_the_loss_is_the_mean_over_labelled_places_with_the_weights_of_their_classes(class_weights):
    labels = np.int32([[0, 2, NO_LABEL], [NO_LABEL, 1, 2]])
    logits = np.random.default_rng(0).normal(size=(*labels.shape, 3)).astype("float32")
    weights = np.ones(3) if class_weights is None else class_weights
    losses = [-weights[labels[at]] * log_softmax(logits[at])[labels[at]] for at in ((0, 0), (0, 1), (1, 1), (1, 2))]
    loss = mean_cross_entropy(ops.array(logits), labels, class_weights)
    assert float(loss) == pytest.approx(np.mean(losses), rel=1e-5)

import numpy as np
import pytest

from archscout.models.joint import Mixture, fit_mixture, weighted_log_loss

EVEN = np.ones(3)


def calibrated(rows, seed=0):
    """Logits, and labels drawn from their probabilities."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(rows, 3))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(-1)


def test_logits_are_the_shared_sum_over_the_temperature():
    members = [np.array([[4.0, 0.0]]), np.array([[0.0, 8.0]])]
    np.testing.assert_allclose(Mixture((0.75, 0.25), 2.0).logits(members), [[1.5, 1.0]])


def test_the_loss_weighs_each_row_as_its_class():
    logits, labels = np.log([[0.5, 0.5], [0.75, 0.25]]), np.array([0, 1])
    assert weighted_log_loss(logits, labels, np.array([1, 3])) == pytest.approx((np.log(2) + 3 * np.log(4)) / 4)


@pytest.mark.parametrize("scale", [0.25, 1, 5, 1000])
def test_one_member_is_calibrated(scale):
    logits, labels = calibrated(5000)
    mixture = fit_mixture([scale * logits], labels, EVEN)
    assert mixture.shares == (1.0,)
    assert mixture.temperature == pytest.approx(scale, rel=0.08)


def test_noise_gets_almost_no_share_and_equal_members_get_equal_shares():
    logits, labels = calibrated(800)
    shares = fit_mixture([logits, calibrated(800, seed=1)[0], logits], labels, EVEN).shares
    assert sum(shares) == pytest.approx(1)
    assert 0 <= shares[1] < 0.06
    assert shares[0] == pytest.approx(shares[2])


def test_twenty_rows_do_not_move_equally_good_members_far():
    for seed in range(20):
        logits, labels = calibrated(20, seed)
        members = logits + np.random.default_rng(seed + 100).normal(size=(2, 20, 3))
        mixture = fit_mixture(list(members), labels, EVEN)
        assert min(mixture.shares) > 0.2
        assert 0.5 < mixture.temperature < 2.5


@pytest.mark.parametrize("rows", [20, 800])
def test_a_faultless_or_a_contrary_member_keeps_a_finite_temperature(rows):
    labels = np.arange(rows) % 3
    logits = 4 * np.eye(3)[labels]
    assert 0.4 < fit_mixture([logits], labels, EVEN).temperature < 1
    assert 1 < fit_mixture([-logits], labels, EVEN).temperature < 1000


def test_class_weights_favour_the_member_that_knows_the_heavy_class():
    labels = np.arange(600) % 2
    members = [np.tile([2.0, 0.0], (600, 1)), np.tile([0.0, 2.0], (600, 1))]
    assert fit_mixture(members, labels, np.array([1, 4])).shares[1] > 0.7


def test_logits_that_are_not_finite_are_refused():
    with pytest.raises(ValueError, match="not finite"):
        fit_mixture([np.full((1, 3), np.nan)], np.array([0]), EVEN)

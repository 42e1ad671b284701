import numpy as np
import pytest

from archscout.networks.symbols import Weight
from archscout.training.named_weights import NamedWeights
from archscout.training.recipe import Recipe

NARROW, WIDE = Weight((3, 3, 2, 4), "filter"), Weight((3, 3, 6, 5), "filter")


def gradient(weight, seed=0):
    return np.random.default_rng(seed).standard_normal(weight.shape, np.float32)


@pytest.mark.parametrize("optimizer", ["muon", "adam", "momentum"])
def test_a_narrow_weight_is_a_leading_slice_and_its_update_leaves_the_rest(optimizer):
    weights = NamedWeights(Recipe(optimizer=optimizer), 0)
    narrow = weights.take({"w": NARROW})["w"].copy()
    before = weights.take({"w": WIDE})["w"].copy()
    assert (before[:, :, :2, :4] == narrow).all()
    weights.update("w", NARROW, gradient(NARROW), 0.1, 0.01)
    moved = weights.take({"w": WIDE})["w"] != before
    assert moved[:, :, :2, :4].all()
    assert moved.sum() == narrow.size


def test_muon_keeps_a_filters_norm_and_evens_out_the_directions_of_its_step():
    weights = NamedWeights(Recipe(optimizer="muon"), 0)
    before = weights.take({"w": WIDE})["w"].copy()
    uneven = gradient(WIDE) * np.float32([10, 1, 1, 1, 1])
    weights.update("w", WIDE, uneven, 0.01, 0.0)
    after = weights.take({"w": WIDE})["w"]
    assert np.linalg.norm(after) == pytest.approx(np.linalg.norm(before))
    assert np.linalg.norm(after - before) == pytest.approx(0.01 * np.linalg.norm(before), rel=0.05)
    assert np.vdot(after - before, uneven) < 0
    assert np.linalg.cond((after - before).reshape(-1, 5)) < 2


def test_restored_weights_go_on_exactly(tmp_path):
    used = {"w": WIDE, "b": Weight((5,), "offset")}
    first, second = (NamedWeights(Recipe(), seed) for seed in (0, 1))

    def step(weights, seed):
        weights.take(used)
        for name, weight in used.items():
            weights.update(name, weight, gradient(weight, seed), 0.1, 0.01)

    step(first, 0)
    np.savez(tmp_path / "state.npz", allow_pickle=False, **first.state())
    second.restore(dict(np.load(tmp_path / "state.npz")))
    step(first, 1)
    step(second, 1)
    np.testing.assert_equal(first.take(used), second.take(used))

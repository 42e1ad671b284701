"""The accelerator's way of training images, run on the CPU and held to the host's."""

from dataclasses import replace

import numpy as np
import pytest

from archscout.data.images.augmentation import Augmentation
from archscout.evaluators.row_bench import ImageFeed
from archscout.evaluators.shared_weights import SharedWeights
from archscout.evaluators.stand_alone import Training
from archscout.networks.symbols import Weight
from archscout.spaces.architectures import read_architecture
from archscout.training import device_images
from archscout.training.device_images import DeviceImages
from archscout.training.device_weights import DeviceWeights
from archscout.training.named_weights import NamedWeights
from archscout.training.recipe import GridPoint, Recipe
from archscout.training.steps import DivergedError, TrainingStep
from made_up_images import small_bench

CHANGES = Augmentation(shift=2, flip=True, cutout=3)
CELL = read_architecture("direct", space="nasbench").genes


def both_benches(**options):
    network = {"width": 4, "head_dropout": 0.2}
    return [small_bench("nasbench", "full", network, 8, CHANGES, on_device, **options) for on_device in (False, True)]


@pytest.mark.parametrize("resident", [True, False])
@pytest.mark.parametrize(
    "changes", [CHANGES, Augmentation(9, True, 20, "zeros"), Augmentation(shift=9), Augmentation()]
)
def test_a_seed_gives_the_same_images_as_on_the_host(changes, resident, monkeypatch):
    if not resident:
        monkeypatch.setattr(device_images, "_MOST_RESIDENT_BYTES", 0)
    images = small_bench("nasbench").prepared
    oblong = replace(images.validation, pixels=images.validation.pixels[:, :5])
    on_device, rows = DeviceImages(replace(images, train=oblong), changes), np.arange(30)[::-1]
    for seed in None, [1, 2]:
        pixels, picks = on_device.send(on_device(oblong, rows, seed))
        assert len(pixels) == (160 if resident else 30)
        expected = ImageFeed(images.standardisation, changes)(oblong, rows, seed)
        np.testing.assert_allclose(on_device.ready(pixels, picks), expected, atol=1e-6)


@pytest.mark.parametrize("optimizer", ["muon", "adam", "momentum"])
def test_a_weight_grows_moves_in_part_and_is_stored_as_on_the_host(optimizer):
    recipe, rng = Recipe(optimizer=optimizer), np.random.default_rng(0)
    host, device = NamedWeights(recipe, 0), DeviceWeights(recipe, 0)
    for shape in (1, 1, 3, 6), (1, 1, 5, 2):
        weight, gradient = Weight(shape, "filter"), rng.standard_normal(shape, np.float32)
        np.testing.assert_allclose(device.take({"w": weight})["w"], host.take({"w": weight})["w"], atol=1e-5)
        host.update("w", weight, 0.5 * gradient, 0.1, 0.01)
        device.step("w", weight, gradient, np.float32([0.5, 0.1, 0.01]))
        stored, device = device.state(), DeviceWeights(recipe, 0)
        device.restore(stored)
    for part in "values", "momentum", "squares", "updates":
        np.testing.assert_allclose(device.state()[part], host.state()[part], atol=1e-5)


def test_a_network_alone_takes_the_hosts_steps_in_a_compiled_loop():
    results, trainings = [], []
    for bench in both_benches(label_smoothing=0.1, gradient_bound=0.5):
        training = Training(bench, CELL, GridPoint(0.02, 4, 1.0, 1e-3), bench.prepared.train, passes=13, seed=0)
        # Eleven steps are a whole call and a short one.
        results.append([*training.advance(0.1), *training.advance(0.12)])
        trainings.append(training)
    host, device = trainings
    assert bench.trainer._only and len(results[1]) == 13
    np.testing.assert_allclose(results[1], results[0], atol=2e-3)
    np.testing.assert_allclose(device.validation_logits(), host.validation_logits(), atol=2e-2)
    assert device.network().weights.keys() == host.network().weights.keys()

    # A training goes on exactly from its state.
    state, batches = bench.trainer.state(), bench.one_pass(bench.prepared.train, 0, 5)
    steps = [TrainingStep(batch, bench.trainer._only, 0.01, [1]) for batch in batches]
    unbroken = list(bench.trainer.train(steps))
    bench.trainer.restore(state)
    assert [*bench.trainer.train(steps[:3]), *bench.trainer.train(steps[3:])] == unbroken

    device._point = device._point._replace(rate=float("inf"))
    with pytest.raises(DivergedError):
        list(device.advance())


def test_shared_weights_take_the_hosts_steps_and_score_a_short_last_part(monkeypatch):
    monkeypatch.setattr("archscout.training.device_trainer._PREDICTED_AT_ONCE", 16)
    monkeypatch.setattr("archscout.training.host_trainer._PREDICTED_AT_ONCE", 16)
    results, logits = [], []
    for bench in both_benches(max_rate=0.02):
        results.append(list(SharedWeights(bench, 0).train([CELL] * 4)))
        logits += bench.shared_logits([bench.wire(CELL)], np.arange(21), 0)
    np.testing.assert_allclose(results[1], results[0], atol=2e-3)
    np.testing.assert_allclose(logits[1], logits[0], atol=5e-3)

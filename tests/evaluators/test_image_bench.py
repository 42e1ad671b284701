"""Every image space, trained alone and on shared weights."""

import os

import numpy as np
import pytest

from archscout.evaluators.shared_weights import SharedWeights
from archscout.evaluators.stand_alone import Training
from archscout.networks import kernels
from archscout.spaces.settings import IMAGE_SPACES
from archscout.training import host_trainer
from archscout.training.recipe import GridPoint
from archscout.training.steps import DivergedError, RowBatch
from made_up_images import drawn, shared_and_fixed_logits, small_bench

POINT = GridPoint(rate=0.05, width=8, dropout=1.0, l2=0.0)
ARCHITECTURES = 50 if os.environ.get("ARCHSCOUT_SLOW") == "1" else 2
# Flat's full form is hundreds of times as wide as its cell.
SMALL = {"flat": {"width": 4}, "nasnet": {"drop_path": 0.3}, "micro": {"head_dropout": 0.1}}


def training(bench, genes, passes=2, point=POINT):
    return Training(bench, genes, point, bench.prepared.train, passes, seed=0)


@pytest.mark.parametrize("space", IMAGE_SPACES)
def test_random_architectures_train_with_a_finite_falling_loss_in_both_forms(space):
    benches = [small_bench(space, form, SMALL.get(space, {})) for form in ("full", "shareable")]
    passes = 4 if space == "nasnet" else 2  # Drop-path slows its start.
    for number, genes in enumerate(drawn(benches[0], ARCHITECTURES)):
        losses = [step.loss for step in training(benches[number % 2], genes, passes).advance()]
        assert len(losses) == passes * 128 / 16
        assert np.mean(losses[-4:]) < 0.9 * np.mean(losses[:4]), genes


@pytest.mark.parametrize("space", IMAGE_SPACES)
def test_with_copied_weights_the_shared_network_equals_the_fixed_one(space):
    bench = small_bench(space, network=SMALL.get(space, {}))
    *trained_on, genes = drawn(bench, 4)
    list(SharedWeights(bench, 0).train([*trained_on, genes]))
    shared, fixed = shared_and_fixed_logits(bench, genes)
    assert np.abs(shared).max() > 0.01
    assert shared == pytest.approx(fixed, rel=1e-3, abs=1e-4)


def test_new_architectures_compile_nothing_and_touch_only_their_own_weights():
    bench = small_bench("macro")
    shared, architectures = SharedWeights(bench, 0), drawn(bench, 45)
    list(shared.train(architectures[:40]))
    compiled = len(kernels._compiled)
    others = bench.wire(architectures[0])
    unused = others.weights.keys() - bench.wire(architectures[40]).weights.keys()
    before = bench.trainer.named_weights(others)
    list(shared.train(architectures[40:41]))
    changed = {name for name, now in bench.trainer.named_weights(others).items() if (now != before[name]).any()}
    assert unused and changed and not changed & unused
    list(shared.train(architectures[41:]))
    assert len(kernels._compiled) == compiled


def test_shared_weights_go_on_exactly_from_their_state_in_two_lanes():
    unbroken, resumed = (SharedWeights(small_bench("nasbench", lanes=2), 0) for _ in range(2))
    architectures = drawn(small_bench("nasbench"), 12)
    list(unbroken.train(architectures[:5]))
    resumed.restore(unbroken.state())
    assert list(resumed.train(architectures[5:])) == list(unbroken.train(architectures[5:]))
    assert list(resumed.score(architectures[:2])) == list(unbroken.score(architectures[:2]))


def test_a_batch_too_large_for_memory_goes_through_in_turns(monkeypatch):
    (genes,) = drawn(bench := small_bench("nasbench"), 1)
    monkeypatch.setattr(host_trainer, "_MOST_ACTIVATIONS", 8 * bench.wire(genes).activations)
    in_turns = list(training(bench, genes, 0.5).advance())
    assert in_turns == list(training(small_bench("nasbench", lanes=2), genes, 0.5).advance())


@pytest.mark.parametrize(("room_for", "at_once"), [(1000, 32), (31, 16), (17, 16), (0.5, 1)])
def test_predictions_go_in_few_sizes_whatever_the_architecture(monkeypatch, room_for, at_once):
    (genes,) = drawn(bench := small_bench("nasbench"), 1)
    program, sizes = bench.wire(genes), []
    monkeypatch.setattr(host_trainer, "_MOST_ACTIVATIONS", room_for * program.activations)
    monkeypatch.setattr(host_trainer, "predict", lambda _, __, images: (sizes.append(len(images)) or images, {}))
    images = np.zeros((64, *program.source.shape), np.float32)
    bench.trainer.logits(program, {}, RowBatch(images.__getitem__, np.zeros(64, np.int32)))
    assert set(sizes) == {at_once}


def test_one_step_moves_the_auxiliary_head_and_the_model_leaves_it_out():
    bench = small_bench("micro", network={"auxiliary_weight": 0.4}, side=10)
    (genes,) = drawn(bench, 1)
    trained, program = training(bench, genes), bench.wire(genes)
    before = bench.trainer.named_weights(program)
    next(trained.advance())
    moved = [
        (now != before[name]).any() for name, now in bench.trainer.named_weights(program).items() if "auxil" in name
    ]
    assert moved and all(moved)
    assert not any("auxiliary" in name for name in trained.network().weights)


def test_a_network_that_drops_in_training_predicts_the_same_twice():
    bench = small_bench("genetic", network={"head_dropout": 0.5})
    trained = training(bench, drawn(bench, 1)[0], 3)
    list(trained.advance())
    logits = trained.validation_logits()
    assert (logits == trained.validation_logits()).all()
    assert (logits.argmax(-1) == bench.prepared.validation.labels).mean() > 0.9


def test_divergence_is_an_error():
    bench = small_bench("nasbench", optimizer="momentum")
    with pytest.raises(DivergedError):
        list(training(bench, drawn(bench, 1)[0], point=POINT._replace(rate=1e30)).advance())


def test_class_weights_and_smoothing_shape_the_loss():
    bench = small_bench("nasbench", label_smoothing=0.3)
    trained = training(bench, drawn(bench, 1)[0], 6)
    entropy_of_targets = -(0.8 * np.log(0.8) + 0.2 * np.log(0.1))
    assert entropy_of_targets < list(trained.advance())[-1].loss < entropy_of_targets + 0.1

    bench.trainer = host_trainer.HostTrainer(bench.recipe, np.float32([1, 1, 0]))
    trained = training(bench, drawn(bench, 1)[0], 3)
    list(trained.advance())
    assert 2 not in trained.validation_logits().argmax(-1)

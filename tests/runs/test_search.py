"""Real searches in this process, on a task that takes seconds."""

import json
import time

import keras
import numpy as np
import pytest

import archscout
from archscout.errors import UserError
from archscout.runs.candidates import first_architectures
from archscout.runs.in_process import run_in_process
from archscout.runs.modalities import open_workshop, search_space
from archscout.runs.searching.player import open_player
from archscout.runs.searching.search import Search
from archscout.spaces.architectures import read_architecture, write_architecture
from archscout.spaces.pyramid import Pyramid
from general_controller.strategies import STRATEGIES
from small_runs import CORPUS, INPUTS, keyword_run, outcome_of, search_without_training, untimed
from text_networks import small_space
from texts import padded

SMALL = {
    "until": "search",
    "trials": 50,
    "network": {"layers": 3, "width": 8, "embedding_dropout": 0.1},
    "training": {"batch_size": 32, "max_rate": 0.02},
    "round": {"steps": 70, "candidates": 20},
}


def new_run(folder, **settings):
    return keyword_run(folder, SMALL, settings)


def rounds_of(run):
    return list(map(untimed, run.entries("round")))


def as_arrays(texts):
    lists = [texts.tokens[start : start + n] for start, n in zip(texts.starts, texts.lengths, strict=True)]
    return padded(lists, 6), texts.labels[:, None]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = new_run(tmp_path_factory.mktemp("run"))
    return run, run_in_process(run, INPUTS, time.time())


def test_a_search_learns_keeps_its_budget_and_records_everything(finished):
    run, result = finished
    rounds = rounds_of(run)
    assert [(entry["warm_up"], len(entry["candidates"])) for entry in rounds] == [(True, 20), (False, 20), (False, 10)]
    assert (result["evaluated"], result["ended_by"]) == (50, "trials")
    assert rounds[-1]["loss"] < rounds[0]["loss"] / 2
    assert result["shared_weight_score"] >= result["favourite_shared_weight_score"] > 0.9
    assert result["validation_accuracy"] is None
    assert json.loads(run.result_path.read_text()) == result
    assert sorted(path.name for path in (run.path / "checkpoint").iterdir()) == ["strategy.npz", "weights.npz"]
    shown = archscout.show(run.path)
    assert (shown["architecture_id"], shown["parameters"]) == (result["architecture_id"], result["parameters"])


def test_the_pyramid_it_writes_retrains_from_scratch(finished):
    keras.utils.set_random_seed(0)
    genes = read_architecture(str(finished[0].path / "architecture.txt")).genes
    model = small_space(layers=3, embedding_dropout=0).fixed_network(genes)
    model.compile(keras.optimizers.Adam(0.02), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(*as_arrays(CORPUS.train), epochs=5, verbose=0)
    inputs, labels = as_arrays(CORPUS.validation)
    assert (np.argmax(model(inputs), -1) == labels).mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_sampled_architecture_survives_save_load_build_and_a_step(seed, tmp_path):
    space = small_space(layers=4)
    (genes,) = space.decisions.uniform(1, np.random.default_rng(seed))
    write_architecture(tmp_path, Pyramid.from_genes(genes, 5), space.decisions)
    loaded = read_architecture(str(tmp_path)).genes
    np.testing.assert_array_equal(loaded, genes)
    model = space.fixed_network(loaded)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True), run_eagerly=True)
    before = model.get_layer("head").get_weights()
    assert np.isfinite(model.train_on_batch(*as_arrays(CORPUS.train.select(slice(8)))))
    assert not all(map(np.array_equal, before, model.get_layer("head").get_weights()))


def test_going_on_from_the_checkpoints_equals_an_unbroken_search(finished, tmp_path):
    run = new_run(tmp_path)
    player = open_player(open_workshop(run, INPUTS))
    search = Search(run, search_space(run), time.time(), 0)
    plan = search.plan_round()
    search.record(plan, player.play(plan, lambda _: None))
    player.play(search.plan_round(), lambda _: None)  # the weights are saved, but the strategy never hears of it

    run_in_process(run, INPUTS, time.time())
    assert rounds_of(run) == rounds_of(finished[0])
    np.testing.assert_equal(run.load_checkpoint("weights")[1], finished[0].load_checkpoint("weights")[1])


@pytest.mark.parametrize("until", ["search", "test"])
def test_with_no_time_nothing_is_called_the_best(until, tmp_path):
    run = new_run(tmp_path, time="1s", until=until)
    with pytest.raises(UserError, match=r"before any architectures were compared.*--time"):
        run_in_process(run, INPUTS, time.time())
    assert not run.result_path.exists()
    assert not (run.path / "architecture.json").exists()


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_budget_above_the_number_of_architectures_ends_with_the_best(strategy, tmp_path):
    run = new_run(tmp_path, strategy=strategy, trials=100, **{"network.layers": 1})  # There are eight.
    search_without_training(run, lambda genes: float(genes[1] == 3))
    result = run.findings()
    assert (result["ended_by"], result["evaluated"], result["architecture"]) == ("trials", 100, "0 3\n")
    assert len(set(first_architectures(run).values())) == len(first_architectures(run)) == 8


def test_warm_up_is_uniform_and_the_controller_steers_the_training_after_it(tmp_path):
    run = new_run(tmp_path, **{"trials": None, "rounds": 9, "round.candidates": 300, "round.warm_up": 2})
    search = Search(run, small_space(layers=3), time.time(), 0)
    counts, shares = [], []
    for _ in range(4):
        plan = search.plan_round()
        rewards = [float(genes[1] == 6) for genes in plan.candidates]
        search.record(plan, outcome_of(plan, rewards, [0.5] * len(plan.contenders), 0.5 if rewards else None))
        counts.append(len(plan.candidates))
        shares.append((plan.training[:, 1] == 6).mean())
    assert counts == [0, 300, 300, 300]
    assert max(shares[:2]) < 0.25 < 0.5 < shares[3]


def test_the_best_is_chosen_under_the_latest_weights(tmp_path):
    run = new_run(tmp_path)
    search = Search(run, small_space(layers=3), time.time(), 0)
    first = search.plan_round()
    search.record(first, outcome_of(first, [0.1, 0.9, 0.2], [0.3], 0.8))  # time ran out after three candidates
    second = search.plan_round()
    np.testing.assert_array_equal(second.contenders[1], first.candidates[1])
    search.record(second, outcome_of(second, [0.4], [0.6, 0.5], 0.4))
    search.finish("rounds")
    result = run.findings()
    assert (result["shared_weight_score"], result["evaluated"]) == (0.6, 4)
    np.testing.assert_array_equal(read_architecture(str(run.path)).genes, second.contenders[0])

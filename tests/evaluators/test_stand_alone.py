import json
import logging
from dataclasses import replace
from functools import cache
from logging.handlers import BufferingHandler

import numpy as np
import pytest

from archscout.data.text.packing import Windows
from archscout.evaluators.stand_alone import Training
from archscout.evaluators.text_bench import SCORING_TOKENS, TextBench
from archscout.spaces.pyramid import read_pyramid
from archscout.spaces.settings import TextSpaceSettings
from archscout.spaces.trained import network_from_stored
from archscout.training.recipe import GridPoint, Recipe
from texts import encoded, keyword_corpus, padded
from window_rule import windows_of

WINDOWS = Windows(4, 3)  # A third of the keyword texts are longer.
GENES = read_pyramid("0 1  0 6 1  1 7 0 1").genes
OTHER_GENES = read_pyramid("0 0  0 5 0  0 2 0 0").genes
KEYWORD_TEXTS = slice(150)


@cache
def corpus():
    """Validation ends with a text longer than a batch. It holds every word, and they too are more than a batch."""
    keywords, words = keyword_corpus(), SCORING_TOKENS + 50
    short = keywords.validation
    lists = [short.tokens[start : start + length] for start, length in zip(short.starts, short.lengths, strict=True)]
    unseen = np.random.default_rng(0).uniform(-0.25, 0.25, (words - len(keywords.vectors), keywords.vectors.shape[1]))
    validation = encoded([*lists, np.arange(1, words)], [*short.labels, 0])
    return replace(keywords, validation=validation, vectors=np.vstack([keywords.vectors, unseen], dtype=np.float32))


@pytest.fixture(scope="module", autouse=True)
def tensorflow_log():
    handler = BufferingHandler(10_000)
    logging.getLogger("tensorflow").addHandler(handler)
    yield handler.buffer
    logging.getLogger("tensorflow").removeHandler(handler)


@pytest.fixture(scope="module")
def bench():
    return TextBench(
        corpus(), TextSpaceSettings(layers=3, width=8, embedding_dropout=0.1), Recipe(batch_size=32), WINDOWS
    )


@pytest.fixture(scope="module")
def wider_bench(bench):
    """Compiling is slow, so this one differs in three ways: its vectors are fixed, and the last class has no weight."""
    network, recipe = bench.network.model_copy(update={"width": 12}), Recipe(batch_size=32, vector_rate=0)
    return TextBench(corpus(), network, recipe, WINDOWS, class_weights=np.float32([1, 1, 0]))


def start(bench, genes=GENES, passes=2, seed=0, **limit):
    point = GridPoint(rate=0.02, width=bench.network.width, dropout=1.0, l2=1e-4)
    return Training(bench, genes, point, corpus().train, passes, seed, **limit)


def trained(bench, **options):
    training = start(bench, **options)
    list(training.advance())
    return training


def keyword_predictions(training):
    return training.validation_logits()[KEYWORD_TEXTS].argmax(-1), corpus().validation.labels[KEYWORD_TEXTS]


def test_it_learns_the_keywords_in_the_planned_passes(bench):
    training = trained(bench, passes=8)
    assert np.equal(*keyword_predictions(training)).mean() > 0.95
    assert 8 <= training.passes < 8.1


def test_a_seed_repeats_exactly_whatever_the_bench_trained_before(bench):
    first = trained(bench, seed=1).validation_logits()
    assert not np.allclose(trained(bench, seed=2).validation_logits(), first, atol=0.01)
    trained(bench, genes=OTHER_GENES)
    np.testing.assert_array_equal(trained(bench, seed=1).validation_logits(), first)


def test_it_goes_on_from_where_it_paused(bench):
    training = start(bench)
    examples = sum(step.examples for step in training.advance(0.5))
    assert training.progress == pytest.approx(0.5, abs=0.05)
    training.validation_logits()
    examples += sum(step.examples for step in training.advance())
    assert examples == sum(step.examples for step in start(bench).advance())


def test_it_ends_when_its_time_is_spent(bench):
    training = trained(bench, passes=1000, seconds=1e-9)
    assert 0 < training.passes < 1 <= training.progress


@pytest.mark.parametrize("genes", [GENES, OTHER_GENES], ids=["skips", "no-skips"])
def test_the_network_gives_the_logits_that_were_validated(bench, genes):
    training, texts = trained(bench, genes=genes), corpus().validation
    cuts = [windows_of(text, WINDOWS) for text in np.split(texts.tokens, texts.starts[1:])]
    of_windows = training.network().keras_model()(padded([window for cut in cuts for window in cut], WINDOWS.length))
    of_texts = np.split(np.asarray(of_windows)[:, 0], np.cumsum(list(map(len, cuts)))[:-1])
    expected = [np.average(logits, 0, list(map(len, cut))) for logits, cut in zip(of_texts, cuts, strict=True)]
    assert np.std(expected, 0).min() > 0.2
    # The network's table has half precision.
    np.testing.assert_allclose(training.validation_logits(), expected, atol=5e-3)


def test_a_stored_network_comes_back_the_same(bench, tmp_path):
    network = trained(bench).network()
    facts, arrays = network.stored()
    np.savez(tmp_path / "arrays.npz", **arrays)
    with np.load(tmp_path / "arrays.npz", allow_pickle=False) as loaded:
        back = network_from_stored(json.loads(json.dumps(facts)), dict(loaded))
    np.testing.assert_equal(vars(back), vars(network))
    assert (back.table.dtype, back.table.shape) == (np.float16, (len(corpus().vectors), 8))


def test_only_the_vectors_of_training_words_move_and_only_in_a_copy(bench):
    before = corpus().vectors.copy()
    trained(bench)
    moved = (bench.trainer.state()["vectors/values"] != before).any(1)
    assert np.flatnonzero(moved).tolist() == np.unique(corpus().train.tokens).tolist()
    np.testing.assert_array_equal(corpus().vectors, before)


def test_fixed_vectors_stay_fixed_and_a_class_without_weight_is_not_learnt(wider_bench):
    predicted, labels = keyword_predictions(trained(wider_bench, passes=8))
    trainer = wider_bench.trainer
    assert not any(name.startswith("vectors") for name in trainer.state())  # They would fill every checkpoint.
    trainer.restore(trainer.state())
    np.testing.assert_array_equal(trainer._store.to_numpy().vectors.values, corpus().vectors)
    assert (predicted == labels)[labels < 2].mean() > 0.95
    assert 2 not in predicted


def test_two_widths_in_one_process_bring_no_retracing_warning(bench, wider_bench, tensorflow_log):
    for each in bench, wider_bench:
        training = trained(each)
        training.validation_logits(), training.network()
    assert not [record for record in tensorflow_log if "retracing" in record.getMessage()]

"""The defaults that follow from the data and the budgets."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from archscout.data.text.corpus import EncodedTexts
from archscout.data.text.words import WordRules
from archscout.errors import UserError
from archscout.runs.settings import make_settings, with_space
from archscout.runs.text.suiting import suit
from small_runs import CORPUS

WORDS = 5020
TOKENISER = WordRules().tokeniser([f"w{word}" for word in range(2, WORDS)])


def corpus_of(examples=3000, length=20):
    """Only the sizes are real."""

    def texts(count):
        return EncodedTexts(CORPUS.train.tokens, np.zeros(count, int), np.full(count, length), np.zeros(count, int))

    splits = {"train": texts(examples), "validation": texts(min(examples // 4 + 1, 10_000))}
    return replace(CORPUS, tokeniser=TOKENISER, seen=WORDS, **splits)


def suited(corpus=None, **settings):
    return suit(with_space(make_settings({"data": "demo"}, settings), "text"), corpus or corpus_of(), tune=True)


@given(st.integers(2, 300_000), st.integers(1, 10_000), st.none() | st.integers(1, 10**6))
def test_any_data_and_time_get_settings_that_a_second_run_keeps(examples, length, seconds):
    corpus = corpus_of(examples, length)
    settings = suited(corpus, **({"time": f"{seconds}s"} if seconds else {"trials": 100}))
    assert suit(make_settings(settings.model_dump()), corpus, tune=True).model_dump() == settings.model_dump()


def test_more_data_and_time_get_a_larger_network_and_longer_texts_a_smaller_batch():
    small, large = suited(time="1m").network, suited(corpus_of(300_000, 200), time="2d").network
    assert small.layers < large.layers and small.width < large.width
    assert suited(corpus_of(length=200)).training.batch_size < suited(corpus_of(length=10)).training.batch_size


def test_a_gru_starts_with_a_long_memory_only_for_long_texts():
    assert [suited(corpus_of(length=length)).network.gru_memory for length in (7, 40)] == [1, 64]


@pytest.mark.parametrize("thrift", [{"max_parameters": "50k"}, {"max_multiply_adds": "1M"}, {"cost.weight": 1}])
def test_no_table_of_ngrams_joins_a_network_that_is_meant_to_be_small(thrift):
    assert suited().retrain.ngrams and not suited(**thrift).retrain.ngrams


@pytest.mark.parametrize(("classes", "wanted"), [(3000, True), (3001, False)])
def test_the_ngram_path_is_left_out_where_its_memory_would_grow_with_the_square_of_the_classes(classes, wanted):
    assert suited(replace(corpus_of(), label_names=tuple(map(str, range(classes))))).retrain.ngrams is wanted


def test_what_is_given_stays():
    own = {"network.layers": 7, "training.batch_size": 5, "round.steps": 9, "grid.rate": [0.1, 0.2], "grid.l2": 0}
    settings = suited(**own)
    assert (settings.network.layers, settings.training.batch_size, settings.round.steps) == (7, 5, 9)
    assert (settings.grid.rate, settings.grid.l2) == ((0.1, 0.2), (0,))


def test_the_published_preset_stays_exact_whatever_the_data():
    published, settings = (
        with_space(make_settings({"data": "demo", "preset": "published"}), "text"),
        suited(preset="published", time="1m"),
    )
    for section in "network", "training":
        assert getattr(settings, section).model_dump() == getattr(published, section).model_dump()
    assert (settings.retrain.passes, settings.retrain.ngrams) == (10, False)
    # The published l2 of 1e-6 multiplies the weights in the gradient. Ours multiplies their squares in the loss.
    assert {name: values[0] for name, values in settings.grid} == {"rate": 2e-3, "width": 256, "dropout": 1, "l2": 5e-7}


def test_macro_f1_weighs_the_classes_unless_told_not_to():
    choices = {}, {"metric": "macro-f1"}, {"metric": "macro-f1", "training.balance": False}
    assert [suited(**each).balanced for each in choices] == [False, True, False]


@pytest.mark.parametrize("width", [{}, {"network.width": 8}])
@pytest.mark.parametrize("limit", ["100MB", "2GB"])
def test_a_generous_size_limit_takes_nothing_away(limit, width):
    free, limited = suited(trials=100, **width), suited(trials=100, max_size=limit, **width)
    assert limited.model_dump() == free.model_dump() | {"max_size": limit}


def test_words_unseen_in_training_outlast_further_networks_and_width():
    corpus = replace(corpus_of(), seen=WORDS // 2)
    all_seen = replace(corpus, tokeniser=TOKENISER.first(corpus.seen))
    with_unseen, without = (suited(each, time="10m", max_size="480kB") for each in (corpus, all_seen))
    assert (with_unseen.network.width, with_unseen.grid.width, without.network.width) == (32, (32,), 64)


def test_the_grid_tries_no_wider_network_where_room_is_short():
    assert [suited(time="30s", max_size=size).grid.width for size in ("100MB", "480kB")] == [(32, 64), (32,)]


def test_a_lower_size_limit_never_gives_a_wider_network_and_at_last_is_refused():
    ladder = [suited(trials=100, max_size=f"{size}kB") for size in (20_000, 3000, 1500, 800, 400, 200, 100, 60)]
    widths = [settings.network.width for settings in ladder]
    assert widths == sorted(widths, reverse=True) and widths[0] > widths[-1]
    assert ladder[-1].corpus.vocabulary < WORDS < ladder[0].corpus.vocabulary
    with pytest.raises(UserError, match=r"smallest model.*bytes. Raise --max-size"):
        suited(max_size="10kB")

from functools import cache

import numpy as np
import pytest

from archscout.data.text.packing import NO_LABEL
from archscout.networks.fixed import count_parameters
from archscout.spaces.architectures import read_architecture
from archscout.spaces.pyramid import Pyramid
from archscout.spaces.settings import OPERATIONS, TextSpaceSettings
from archscout.spaces.text import text_space
from general_controller.strategies import make_strategy
from text_networks import EVERY_OPERATION, scramble, small_space
from texts import one_batch, padded, random_texts


@cache
def published_space(width=32):
    return text_space(TextSpaceSettings(width=width))


@pytest.mark.parametrize(
    ("name", "narrow", "wide", "skips"),
    [("ARC-I", 107_997, 6_139_421, 101), ("ARC-II", 90_973, 5_085_725, 111), ("ARC-III", 86_141, 4_760_349, 125)],
)
def test_published_architectures(name, narrow, wide, skips):
    space, genes = published_space(), read_architecture(name).genes
    assert count_parameters(space.fixed_network(genes)) == space.parameters(genes) == narrow
    assert published_space(256).parameters(genes) == wide
    choices = space.decisions.choices(genes)
    assert sum(len(choices[f"layer_{layer}/skips"]) for layer in range(24)) == skips
    np.testing.assert_array_equal(Pyramid.from_genes(space.decisions.genes(choices), 5).genes, genes)


def test_arc_i_is_wired_as_published():
    choices = published_space().decisions.choices(read_architecture("ARC-I").genes)
    read = [0, 0, 2, 2, 4, 5, 2, 4, 6, 5, 6, 10, 11, 12, 14, 14, 16, 15, 16, 16, 16, 21, 21]
    assert [choices[f"layer_{layer}/input"] for layer in range(24)] == ["stem", *(f"layer_{n}" for n in read)]
    assert (choices["layer_3/op"], choices["layer_3/skips"]) == ("gru", ["layer_1", "layer_2"])


def test_the_space_has_its_published_size():
    assert np.prod(published_space().decisions.option_counts, dtype=float) == pytest.approx(2.6e119, rel=0.02)


def test_the_controller_draws_all_eight_operations_and_attends_to_each_layer():
    decisions = published_space().decisions
    draws = make_strategy("lstm", decisions, 0).sample(1000)
    assert len(np.unique(draws[:, decisions.slices["layer_0/op"]])) == len(OPERATIONS) == 8
    assert decisions.decisions[-1].anchors == tuple(f"layer_{layer}/skips" for layer in range(23))


@pytest.mark.parametrize(("window", "options"), [(1, [1, 1, 1, 1]), (2, [1, 1, 2, 2]), (9, [1, 1, 2, 3])])
def test_the_window_bounds_the_inputs(window, options):
    decisions = small_space(layers=4, window=window).decisions.decisions
    assert [len(decision.options) for decision in decisions if decision.kind == "input"] == options


def test_packed_equals_padded_equals_one_at_a_time():
    texts = random_texts(np.random.default_rng(0), 12)
    single = scramble(small_space().fixed_network(EVERY_OPERATION))
    packed = small_space(texts_per_row=4).fixed_network(EVERY_OPERATION)
    packed.set_weights(single.get_weights())
    alone = np.array([single(padded([text], len(text)))[0, 0] for text in texts])
    assert alone.std(0).min() > 0.01

    np.testing.assert_allclose(single(padded(texts, 15))[:, 0], alone, atol=1e-4)
    batch = one_batch(texts)
    filled = batch.labels != NO_LABEL
    assert filled.sum(1).max() > 1
    logits = np.asarray(packed([batch.ids, batch.segments]))
    np.testing.assert_allclose(logits[filled], alone[batch.labels[filled]], atol=1e-4)

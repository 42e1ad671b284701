"""Genes, choices and ids."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.toy_spaces import awkward_space
from general_controller import decisions
from general_controller.decisions import ArchitectureError, Decision, DecisionSpace, OverBudgetError

SPACE = awkward_space()
CHOICES = {"block": "conv", "kernel": "5", "only": "one", "skips": ["a", "c"], "edges": [], "last": "pool"}
GENES = [0, 1, 0, 0, 1, 0, 1, 0, 0, 0, 1]

any_genes = st.tuples(*(st.integers(0, count - 1) for count in SPACE.option_counts.tolist())).map(np.array)


def test_a_known_architecture_reads_both_ways():
    assert SPACE.genes(CHOICES).tolist() == GENES
    assert SPACE.choices(np.array(GENES)) == CHOICES


@given(any_genes)
def test_choices_survive_json_in_any_key_order(genes):
    choices = SPACE.choices(genes)
    read_back = SPACE.genes(json.loads(json.dumps(choices, sort_keys=True)))
    assert SPACE.choices(read_back) == choices
    assert SPACE.architecture_id(read_back) == SPACE.architecture_id(genes)


@given(any_genes)
def test_a_gene_changes_the_id_exactly_when_its_decision_is_active(genes):
    for name, active in SPACE.active(genes).items():
        for index in range(SPACE.size)[SPACE.slices[name]]:
            changed = genes.copy()
            changed[index] = (genes[index] + 1) % SPACE.option_counts[index]
            differs = SPACE.architecture_id(changed) != SPACE.architecture_id(genes)
            assert differs == (active and name != "only")


@given(st.lists(any_genes, min_size=1, max_size=5).map(np.stack))
def test_conditions_nest_and_offer_alternatives(batch):
    active, block, kernel = SPACE.active(batch), batch[:, 0], batch[:, 1]
    assert np.array_equal(active["dilation"], (block == 0) & (kernel == 0))
    assert np.array_equal(active["skips"], block != 2)
    assert active["last"].all()


def test_the_canonical_form_decides_the_id():
    pair = [Decision("left", "layer", ("a", "b")), Decision("right", "layer", ("a", "b"))]
    space = DecisionSpace(pair, canonical=lambda choices: {"both": sorted(choices.values())})
    a_b, b_a, a_a = (space.architecture_id(np.array(genes)) for genes in ([0, 1], [1, 0], [0, 0]))
    assert a_b == b_a != a_a


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"blok": "conv"}, "no decision named 'blok'"),
        ({"kernel": "7"}, "no option '7'. It offers 3, 5"),
        ({"kernel": "3"}, "no choice for 'dilation'"),
        ({"kernel": ["3"]}, "takes 1 choice"),
        ({"skips": "a"}, "takes a list"),
        ({"last": "none"}, "rule for valid"),
    ],
)
def test_bad_choices_are_refused_with_the_cause(change, message):
    with pytest.raises(ArchitectureError, match=message):
        awkward_space(valid=lambda choices: choices["last"] != "none").genes(CHOICES | change)


def test_repeated_names_and_forward_conditions_are_refused():
    first = Decision("first", "layer", ("a",))
    with pytest.raises(ValueError, match="Two decisions are named 'first'"):
        DecisionSpace([first, first])
    with pytest.raises(ValueError, match="does not come before"):
        DecisionSpace([Decision("early", "value", ("a",), when=(("first", 0),)), first])


def test_uniform_draws_are_even_over_the_valid_architectures():
    space = DecisionSpace([Decision("op", "layer", ("a", "b", "c"))], valid=lambda choices: choices["op"] != "b")
    assert np.bincount(space.uniform(2000, np.random.default_rng(0))[:, 0]) == pytest.approx([1000, 0, 1000], rel=0.1)


def test_a_rule_that_nothing_passes_ends_in_an_error(monkeypatch):
    monkeypatch.setattr(decisions, "_MOST_REJECTED_DRAWS", 100)
    with pytest.raises(ArchitectureError, match="validity rule"):
        awkward_space(valid=lambda choices: False).uniform(1, np.random.default_rng(0))


def dear_layers(count):
    """Each of the layers costs its option's index, from 0 to 7."""
    return DecisionSpace([Decision(f"layer_{n}", "layer", tuple("abcdefgh")) for n in range(count)])


@given(st.integers(0, 100), st.integers(0, 2**32 - 1))
def test_every_draw_is_within_a_budget_however_tight(budget, seed):
    space = dear_layers(24).within(lambda rows: rows.sum(1) - budget)
    rows = space.uniform(5, np.random.default_rng(seed))
    assert rows.shape == (5, 24)
    assert (rows.sum(1) <= budget).all()
    assert not space.is_valid(np.full(24, 7, np.int32))


def test_a_repair_keeps_the_rule_and_leaves_alone_what_fits_or_costs_nothing():
    plain = DecisionSpace(dear_layers(3).decisions, valid=lambda choices: choices["layer_0"] != "a")
    drawn = plain.uniform(200, np.random.default_rng(0))
    rows = plain.within(lambda rows: rows[:, :2].sum(1) - 3).draw_valid(200, lambda _: drawn, np.random.default_rng(0))
    fitted = drawn[:, :2].sum(1) <= 3
    assert rows[:, 0].min() == 1
    np.testing.assert_array_equal(rows[fitted], drawn[fitted])
    np.testing.assert_array_equal(rows[:, 2], drawn[:, 2])


def test_a_budget_that_nothing_meets_names_the_closest():
    with pytest.raises(OverBudgetError) as caught:
        dear_layers(4).within(lambda rows: rows.sum(1) + 1).uniform(1, np.random.default_rng(0))
    assert caught.value.closest.tolist() == [0, 0, 0, 0]

import numpy as np
import pytest

from archscout.errors import UserError
from archscout.experiment.nearest import nearest_valid
from archscout.experiment.parameters import Axes, FlatChoices
from general_controller.decisions import Decision, DecisionSpace

SPACE = DecisionSpace(
    [
        Decision("edge_0_1", "value", ("off", "on")),
        Decision("node/input", "input", ("stem", "first")),
        Decision("node/op", "layer", ("conv", "pool")),
        Decision("node/skips", "skip", ("stem", "first")),
    ]
)
GENES = np.array([1, 0, 1, 1, 1], np.int32)


def test_a_whole_architecture_is_flat_and_readable():
    axes = Axes(SPACE, whole=True)
    choices = {"edge_0_1": "on", "node_input": "stem", "node": "pool", "node_skips": "stem + first"}
    assert axes.parameters(GENES) == {"id": SPACE.architecture_id(GENES), **choices}
    assert axes.parameters(0 * GENES)["node_skips"] == "none"
    assert list(axes.search_space()) == ["edge_0_1", "node_input", "node"]


def test_a_favourite_shows_its_operations_values_and_number_of_skips():
    assert Axes(SPACE, whole=False).parameters(GENES) == {"skips": 2, "edge_0_1": "on", "node": "pool"}


def test_a_tuner_chooses_each_skip_by_itself():
    flat = FlatChoices(SPACE)
    parameters = {"edge_0_1": "on", "node_input": "stem", "node": "pool"}
    parameters |= {"node_skips_stem": "no", "node_skips_first": "yes"}
    assert list(flat.search_space()) == list(parameters)
    assert flat.genes(parameters).tolist() == [1, 0, 1, 0, 1]
    with pytest.raises(UserError, match="'node' has no option 'gru'"):
        flat.genes(parameters | {"node": "gru"})
    with pytest.raises(UserError, match=r"differ in 'rate'\. .* search_space.json"):
        flat.genes(parameters | {"rate": 1})


def test_names_that_would_be_alike_stay_apart_and_a_lone_option_is_no_choice():
    decisions = [Decision(name, "value", ("x", "y")) for name in ("a/b", "a_b", "_name")]
    flat = FlatChoices(DecisionSpace([Decision("lone", "value", ("x",)), *decisions]))
    assert flat.genes({"a_b": "y", "a_b_": "x", "_name_": "y"}).tolist() == [0, 1, 0, 1]


def test_the_nearest_valid_architecture_keeps_the_rule_and_the_budget_and_changes_nothing_else():
    decisions = [Decision(str(place), "value", ("0", "1", "2")) for place in range(12)]
    space = DecisionSpace(decisions, valid=lambda choices: choices["0"] == choices["1"])
    space = space.within(lambda rows: rows[:, 2:6].sum(1) - 2.0)
    for wanted in space.unchecked(30, np.random.default_rng(0)):
        genes = nearest_valid(space, wanted)
        assert space.is_valid(genes)
        assert (genes[6:] == wanted[6:]).all()
        assert (genes != wanted).any() != space.is_valid(wanted)
        assert (genes == nearest_valid(space, wanted)).all()

import numpy as np

from archscout.experiment.parameters import Axes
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

"""Small decision spaces, and a search loop, for the controller's tests."""

import numpy as np

from general_controller.decisions import Decision, DecisionSpace

OPERATIONS = ("conv1", "conv3", "conv5", "conv7", "average", "max", "gru", "attention")


def layered_space(layers):
    """The text space's decisions: an input, an operation and skips for each layer."""
    decisions = []
    for layer in range(layers):
        inputs = tuple(f"back_{distance}" for distance in range(max(1, min(layer, 5))))
        earlier = tuple(f"layer_{index}" for index in range(layer))
        decisions += [
            Decision(f"layer_{layer}/input", "input", inputs),
            Decision(f"layer_{layer}/op", "layer", OPERATIONS),
            Decision(f"layer_{layer}/skips", "skip", earlier, tuple(f"{name}/skips" for name in earlier)),
        ]
    return DecisionSpace(decisions)


def flat_space(decisions, options, **rules):
    return DecisionSpace([Decision(f"d{index}", "layer", tuple(options)) for index in range(decisions)], **rules)


def awkward_space(valid=None):
    """Nested and alternative conditions, a single option, and missing, repeated and unordered anchors."""
    return DecisionSpace(
        [
            Decision("block", "layer", ("conv", "pool", "none")),
            Decision("kernel", "value", ("3", "5"), when=(("block", 0),)),
            Decision("dilation", "value", ("1", "2"), when=(("kernel", 0),)),
            Decision("no_skips", "skip", (), when=(("block", 1),)),
            Decision("only", "value", ("one",)),
            Decision("skips", "skip", tuple("abcd"), ("only", None, "block", "only"), (("block", 0), ("block", 1))),
            Decision("edges", "skip", ("x", "y")),
            Decision("last", "layer", ("conv", "pool", "none")),
        ],
        valid,
    )


def search(strategy, reward, rounds, count=20):
    """Ask, then tell in reverse order. Returns every architecture proposed."""
    proposed = []
    for _ in range(rounds):
        for proposal in reversed(strategy.ask(count)):
            strategy.tell(proposal.ticket, reward(proposal.genes))
            proposed.append(proposal.genes.tolist())
    return proposed


def ids(space, rows):
    return [space.architecture_id(np.array(genes)) for genes in rows]

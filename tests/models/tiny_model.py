"""Small untrained models for tests."""

from dataclasses import replace

import numpy as np

from archscout.data.packing import Windows
from archscout.data.readers import Columns
from archscout.data.words import WordRules
from archscout.models.delivery import Parts
from archscout.models.joint import Mixture
from archscout.models.ngrams import NgramModel
from archscout.spaces.pyramid import read_pyramid
from archscout.spaces.settings import TextSpaceSettings
from archscout.spaces.trained import TrainedNetwork

LABELS = ("10", "2", "spam")
WORDS = 1000

# Between them, these have every operation.
PYRAMIDS = ("0 6\n0 3 1\n1 5 0 0\n2 7 1 0 1", "0 4\n0 0 0\n1 2 1 1\n0 1 0 1 0")


def network(pyramid):
    rows = read_pyramid(pyramid)
    untrained = TrainedNetwork.untrained(TextSpaceSettings(layers=len(rows.rows), width=8), rows.genes, 3, WORDS)
    # Fresh biases, scales and moving averages are 0 or 1, which would hide mistakes.
    rng, weights = np.random.default_rng(0), {}
    for name, weight in untrained.weights.items():
        weights[name] = rng.uniform(-0.5, 0.5, weight.shape).astype("float32") + name.endswith(("scale", "variance"))
    return replace(untrained, weights=weights, table=rng.normal(size=untrained.table.shape).astype("float16"))


def tiny_parts(pyramids=PYRAMIDS, with_ngrams=True):
    rng = np.random.default_rng(0)
    tokens, pairs = (rng.uniform(0.1, 2, (rows, 4)).astype("float16") for rows in (WORDS, 64))
    shares = np.arange(1.0, 1 + len(pyramids) + with_ngrams)
    return Parts(
        networks=tuple(map(network, pyramids)),
        ngrams=NgramModel(tokens, pairs, np.float32([0.1, 0, -0.1])) if with_ngrams else None,
        mixture=Mixture(tuple((shares / shares.sum()).tolist()), 0.5),
        tokeniser=WordRules().tokeniser([f"w{number}" for number in range(2, WORDS)]),
        label_names=LABELS,
        windows=Windows(8, 5),
        max_length=40,
        columns=Columns(text=("words",), label="kind"),
    )


def texts_of(lengths, words=WORDS):
    """The word `w7` has the id 7."""
    rng = np.random.default_rng(0)
    return [" ".join(f"w{number}" for number in rng.integers(2, words, length)) for length in lengths]

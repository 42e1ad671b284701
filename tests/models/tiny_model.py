"""Small untrained models for tests."""

from dataclasses import replace

import numpy as np

from archscout.data.images.preprocessing import Preprocessing, Standardisation
from archscout.data.readers import Columns
from archscout.data.text.packing import Windows
from archscout.data.text.words import WordRules
from archscout.models.joint import Mixture
from archscout.models.ngrams import NgramModel
from archscout.models.parts import ImageParts, TextParts
from archscout.spaces.images import image_space
from archscout.spaces.pyramid import read_pyramid
from archscout.spaces.settings import ImageSpaceSettings, TextSpaceSettings
from archscout.spaces.trained import TrainedImageNetwork, TrainedNetwork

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
    return TextParts(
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


def image_network(space, shape, seed=0, **settings):
    """A random architecture, with weights that keep the activations near 1."""
    settings, rng = ImageSpaceSettings(**{"layers": 1, "width": 4} | settings), np.random.default_rng(seed)
    genes = image_space(space, settings, shape, 3).decisions.uniform(1, rng)[0]
    untrained = TrainedImageNetwork.untrained(space, settings, genes, shape, 3)
    vectors = {
        name: rng.uniform(-0.3, 0.3, weight.shape).astype("float32") + name.endswith(("gamma", "variance"))
        for name, weight in untrained.weights.items()
        if weight.ndim == 1
    }
    return replace(untrained, weights=untrained.weights | vectors)


def image_parts(spaces, shape=(9, 12, 3), per_image=False, **settings):
    shares = np.arange(1.0, 1 + len(spaces))
    return ImageParts(
        networks=tuple(image_network(space, shape, **settings) for space in spaces),
        mixture=Mixture(tuple((shares / shares.sum()).tolist()), 0.5),
        label_names=LABELS,
        preprocessing=Preprocessing(*shape),
        standardisation=Standardisation((120.0, 110.0, 100.0)[: shape[2]], (60.0, 65.0, 70.0)[: shape[2]], per_image),
    )

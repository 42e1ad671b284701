"""Small text networks for tests."""

import numpy as np

from archscout.spaces.pyramid import read_pyramid
from archscout.spaces.settings import TextSpaceSettings
from archscout.spaces.text import text_space

NO_DROPOUT = {f"{name}_dropout": 0 for name in ("embedding", "conv", "gru", "attention", "head")}

# Every operation once, with near and far inputs, and layers with and without skips.
EVERY_OPERATION = read_pyramid("""
0 6
0 3 1
1 5 0 0
2 7 1 0 1
0 0 0 1 0 0
4 4 0 0 0 0 0
1 2 1 1 0 0 1 1
3 1 0 0 1 0 0 0 1
""").genes


def small_space(layers=8, texts_per_row=1, **settings):
    network = TextSpaceSettings(layers=layers, width=8, **settings)
    return text_space(network, classes=3, table=(30, 12), texts_per_row=texts_per_row)


def scramble(layer, seed=0):
    """Fresh biases, scales and moving averages are 0 or 1, which would hide mistakes."""
    rng = np.random.default_rng(seed)
    for weight in layer.weights:
        positive = weight.name in ("scale", "moving_variance")
        weight.assign(rng.uniform(0.5 if positive else -0.5, 1.5 if positive else 0.5, weight.shape).astype("float32"))
    return layer

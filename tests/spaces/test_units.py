"""Each unit, and its Keras layers, against NumPy."""

import keras
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from archscout.networks import units
from archscout.networks.symbols import Symbol, scope

SHAPE = (7, 6, 3)


def windows(x, size, stride=(1, 1), fill=0.0, dilation=1, same=True):
    """(batch, row, column, channel, window row, window column). Odd padding goes below and to the right."""
    reach = [(side - 1) * dilation + 1 for side in size]
    extra = [max((n - 1) // s * s + r - n, 0) * same for n, s, r in zip(x.shape[1:3], stride, reach, strict=True)]
    padded = np.pad(x, [(0, 0), *((each // 2, each - each // 2) for each in extra), (0, 0)], constant_values=fill)
    return sliding_window_view(padded, reach, (1, 2))[:, :: stride[0], :: stride[1], :, ::dilation, ::dilation]


def convolved(**options):
    return lambda w, x: np.einsum("nhwcij,ijco->nhwo", windows(x, w[0].shape[:2], **options), w[0])


def normalised(w, x):
    return (x - w[2]) / np.sqrt(w[3] + 1e-5) * w[0] + w[1]


def shifted(w, x):
    result = np.zeros_like(x)
    result[:, :-1, :-1] = x[:, 1:, 1:]
    return result


EXPECTED = {
    units.Conv(4, (3, 3)): convolved(),
    units.Conv(4, (1, 1), (2, 2)): convolved(stride=(2, 2)),
    units.Conv(4, (1, 7), (1, 2)): convolved(stride=(1, 2)),
    units.Conv(4, (7, 1), (2, 1)): convolved(stride=(2, 1)),
    units.Conv(4, (3, 3), dilation=2): convolved(dilation=2),
    units.Conv(4, (7, 6), padding="valid"): convolved(same=False),
    units.Depthwise(5, 2): lambda w, x: np.einsum("nhwcij,ijc->nhwc", windows(x, (5, 5), (2, 2)), w[0][..., 0]),
    units.Norm(): normalised,
    units.Norm(relu=True): lambda w, x: normalised(w, x).clip(0),
    units.Relu(): lambda w, x: x.clip(0),
    units.Pool("max"): lambda w, x: windows(x, (3, 3), fill=-np.inf).max((4, 5)),
    units.Pool("max", 2, 2): lambda w, x: windows(x, (2, 2), (2, 2), -np.inf).max((4, 5)),
    units.Pool("average", 3, 2): lambda w, x: np.nanmean(windows(x, (3, 3), (2, 2), np.nan), (4, 5)),
    units.Pool("average", 5, 3, "valid"): lambda w, x: windows(x, (5, 5), (3, 3), same=False).mean((4, 5)),
    units.GlobalAverage(): lambda w, x: x.mean((1, 2)),
    units.Flatten(): lambda w, x: x.reshape(len(x), -1),
    units.Dense(4): lambda w, x: x @ w[0] + w[1],
    units.Dense(4, relu=True): lambda w, x: (x @ w[0] + w[1]).clip(0),
    units.Add(): lambda w, x, y: x + y,
    units.Concatenate(): lambda w, x, y: np.concatenate([x, y], -1),
    units.LeadingChannels(2): lambda w, x: x[..., [0, 1]],
    units.Shift(): shifted,
}


@pytest.mark.parametrize("unit", EXPECTED, ids=str)
def test_a_unit_and_its_layers_do_what_numpy_does(unit):
    rng = np.random.default_rng(0)
    shapes = [(5,) if isinstance(unit, units.Dense) else SHAPE] * (EXPECTED[unit].__code__.co_argcount - 1)
    inputs = [rng.standard_normal((2, *shape), np.float32) for shape in shapes]
    weights = [rng.standard_normal(weight.shape, np.float32) for weight in unit.weights(*shapes).values()]
    if isinstance(unit, units.Norm):
        weights += list(rng.random((2, SHAPE[-1]), np.float32))
    expected = EXPECTED[unit](weights, *inputs)

    with scope("test"):
        assert unit(*map(Symbol, shapes)).shape == expected.shape[1:]
    applied = unit.apply(weights, *map(keras.ops.convert_to_tensor, inputs))
    np.testing.assert_allclose(applied, expected, atol=1e-4)

    value, layers = inputs if len(inputs) > 1 else inputs[0], unit.layers("test", *shapes)
    if weights:
        layers[0].build(inputs[0].shape)
        layers[0].set_weights(weights)
    for layer in layers:
        value = layer(value)
    np.testing.assert_allclose(value, expected, atol=1e-4)

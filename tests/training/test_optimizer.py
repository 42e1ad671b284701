import keras
import numpy as np
import pytest

from archscout.networks.tables import Tables
from archscout.training.optimizer import TableState, regularise_and_clip, update_rows
from archscout.training.recipe import Recipe

RNG = np.random.default_rng(0)


def tables(scale):
    return Tables(*(scale * RNG.normal(size=(3, 4)).astype("float32") for _ in Tables._fields))


def test_a_huge_gradient_ends_with_norm_five_and_its_direction():
    gradients = tables(1e6)
    clipped, norm = regularise_and_clip(gradients, tables(0), l2=0.0, bound=5.0)
    assert np.linalg.norm(clipped) == pytest.approx(5, rel=1e-5)
    np.testing.assert_allclose(np.array(clipped) * float(norm) / 5, gradients, rtol=1e-5)


def test_a_small_gradient_only_gains_the_l2_term():
    gradients, weights = tables(0.01), tables(1)
    result, _ = regularise_and_clip(gradients, weights, l2=0.01, bound=5.0)
    np.testing.assert_allclose(result, np.array(gradients) + 0.02 * np.array(weights), atol=1e-7)


@pytest.mark.parametrize(
    ("name", "make_reference"),
    [
        ("adam", lambda: keras.optimizers.Adam(0.1, epsilon=1e-3)),
        ("momentum", lambda: keras.optimizers.SGD(0.1, momentum=0.9, nesterov=True)),
    ],
)
def test_each_row_moves_as_if_keras_optimised_it_alone(name, make_reference):
    start = RNG.normal(size=(4, 5)).astype("float32")
    table = TableState.starting_at(start)
    references = [(keras.Variable(row), make_reference()) for row in start]
    for rows in [0, 1], [1, 2], [0, 1], [2, 1]:
        gradient = RNG.normal(size=(2, 5)).astype("float32")
        table = update_rows(table, np.int32(rows), keras.ops.array(gradient), 0.1, Recipe(optimizer=name))
        for row, row_gradient in zip(rows, gradient, strict=True):
            variable, optimizer = references[row]
            optimizer.apply([keras.ops.array(row_gradient)], [variable])
    np.testing.assert_allclose(table.values, [variable.numpy() for variable, _ in references], atol=1e-5)


def test_the_rate_falls_as_a_cosine_and_restarts_with_a_doubled_period():
    recipe = Recipe(max_rate=0.005, min_rate=0.001, period=10, period_growth=2)
    rates = [recipe.rate(passes) for passes in (0, 2.5, 5, 9.9999, 10, 20, 29.9999, 30)]
    assert rates == pytest.approx([0.005, 0.003 + 0.002 * 0.5**0.5, 0.003, 0.001, 0.005, 0.003, 0.001, 0.005])

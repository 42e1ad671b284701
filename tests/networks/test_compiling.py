import numpy as np

from archscout.networks.backend import compile_step


def test_a_step_tells_arguments_of_one_shape_apart_by_their_type_and_place():
    step = compile_step(lambda first, second: second * 3 if first is None else first * 2)
    whole, half = np.array(1, np.int32), np.array(0.5, np.float32)
    assert [float(step(*pair)) for pair in [(whole, None), (None, whole), (half, None)]] == [2, 3, 1]

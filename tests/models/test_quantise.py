import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from archscout.models.quantise import int8_table_bytes, with_int8_weights
from archscout.models.runtime import open_session


def model_of(nodes, feed, **arrays):
    """The nodes lead from `x` to `y`, and `arrays` are their constants."""
    source = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(feed.dtype), feed.shape)
    constants = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, "test", [source], [helper.make_empty_tensor_value_info("y")], constants)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def answer(model, feed):
    return open_session(model.SerializeToString()).run(None, {"x": feed})[0]


def looked_up(table):
    ids = np.arange(len(table), dtype="int32")[None]
    model = with_int8_weights(model_of([helper.make_node("Gather", ["table", "x"], ["y"])], ids, table=table))
    return model, answer(model, ids)[0]


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_small_rows_and_columns_of_a_table_keep_their_precision(dtype):
    table = np.random.default_rng(0).uniform(-1, 1, (500, 32)).astype(dtype)
    table[0] = table[:, 3] = 0
    table[1] /= 50
    table[:, 2] /= 50
    model, found = looked_up(table)
    assert found.dtype == dtype and not found[0].any() and not found[:, 3].any()
    for part, largest in (np.s_[:], 1), (np.s_[1], 1 / 50), (np.s_[:, 2], 1 / 50):
        np.testing.assert_allclose(found[part], table[part], atol=largest / 200)
    assert 0 < model.ByteSize() - int8_table_bytes(*table.shape) < 500


def test_a_table_is_looked_up_before_it_is_scaled():
    model, _ = looked_up(np.ones((100, 4), "float16"))
    (table,) = (array.name for array in model.graph.initializer if array.data_type == TensorProto.INT8)
    assert [node.op_type for node in model.graph.node if table in node.input] == ["Gather"]


def test_a_divisor_does_not_become_zero():
    _, found = looked_up(np.float16([[-1, 1], [1, 1000], [0, 0]]))
    assert found[0, 1] > 0 == found[2, 1]


@pytest.mark.parametrize(
    ("operator", "settings", "feed_shape", "kernel_shape", "axis"),
    [
        ("MatMul", {}, (5, 40), (40, 6), 1),
        ("Gemm", {"transB": 1}, (5, 40), (6, 40), 0),
        ("Conv", {}, (5, 8, 3, 3), (6, 8, 3, 3), 0),
    ],
)
def test_each_output_channel_of_a_kernel_keeps_its_precision(operator, settings, feed_shape, kernel_shape, axis):
    rng, sizes = np.random.default_rng(0), np.logspace(-3, 2, 6, dtype="float32")
    feed, kernel = (rng.normal(size=shape).astype("float32") for shape in (feed_shape, kernel_shape))
    kernel = (kernel.swapaxes(axis, -1) * sizes).swapaxes(axis, -1)
    model = model_of([helper.make_node(operator, ["x", "kernel"], ["y"], **settings)], feed, kernel=kernel)
    quantised = with_int8_weights(model)
    assert quantised.ByteSize() < model.ByteSize() / 2
    expected, found = (answer(each, feed).reshape(5, 6) / sizes for each in (model, quantised))
    np.testing.assert_allclose(found, expected, atol=0.2)


def test_a_whole_model_stays_standard_and_close_and_the_original_is_untouched(model_folder):
    model = onnx.load(model_folder / "model.onnx")
    quantised = with_int8_weights(model)
    assert model == onnx.load(model_folder / "model.onnx")
    onnx.checker.check_model(quantised, full_check=True)
    assert TensorProto.FLOAT16 not in [array.data_type for array in quantised.graph.initializer]
    feed = {"ids": np.arange(2, 142, dtype="int32").reshape(7, 20)}
    expected, found = (open_session(each.SerializeToString()).run(None, feed)[0] for each in (model, quantised))
    np.testing.assert_allclose(found, expected, atol=0.02)

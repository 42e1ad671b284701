"""Every operation runs beyond TensorFlow: in the plain LiteRT interpreter and on Keras's JAX. tests/models has ONNX."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from spaces.backend_probe import probe
from text_networks import EVERY_OPERATION, scramble, small_space
from texts import padded, random_texts


def test_the_plain_litert_interpreter_matches_keras():
    model = scramble(small_space().fixed_network(EVERY_OPERATION))
    ids, segments = padded(random_texts(np.random.default_rng(7), 7), 12)
    signature = [tf.TensorSpec(ids.shape, tf.int32, name) for name in ("ids", "segments")]
    traced = tf.function(lambda ids, segments: model([ids, segments]), input_signature=signature)
    frozen = convert_variables_to_constants_v2(traced.get_concrete_function(), False)
    interpreter = Interpreter(model_content=tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert())
    interpreter.allocate_tensors()
    for details, values in zip(interpreter.get_input_details(), (ids, segments), strict=True):
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    logits = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    np.testing.assert_allclose(logits, model([ids, segments]), atol=1e-4)


def test_jax_predicts_trains_and_scores_as_tensorflow_does(tmp_path):
    environment = {**os.environ, "KERAS_BACKEND": "jax", "PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "-m", "spaces.backend_probe", tmp_path / "jax.npz"], env=environment, check=True)
    on_jax, here = np.load(tmp_path / "jax.npz"), probe()
    assert (on_jax["backend"], here.pop("backend")) == ("jax", "tensorflow")
    for name, expected in here.items():
        np.testing.assert_allclose(on_jax[name], expected, atol=1e-3, err_msg=name)

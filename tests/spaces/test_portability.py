"""Every operation runs on Keras's JAX too. tests/models has ONNX and LiteRT."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from spaces.backend_probe import probe


def test_jax_predicts_trains_and_scores_as_tensorflow_does(tmp_path):
    environment = {**os.environ, "KERAS_BACKEND": "jax", "PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "-m", "spaces.backend_probe", tmp_path / "jax.npz"], env=environment, check=True)
    on_jax, here = np.load(tmp_path / "jax.npz"), probe()
    assert (on_jax["backend"], here.pop("backend")) == ("jax", "tensorflow")
    for name, expected in here.items():
        np.testing.assert_allclose(on_jax[name], expected, atol=1e-3, err_msg=name)

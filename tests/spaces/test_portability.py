"""Every operation runs on Keras's JAX too, and so does a whole run. tests/models has ONNX and LiteRT."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import archscout
from archscout import console
from archscout.errors import UserError
from archscout.networks.symbols import Unit
from archscout.networks.units import WithAuxiliary
from made_up_images import tinted
from spaces.backend_probe import probe, with_every_unit

# It has no guard for `__main__`, and in the end it is killed.
SCRIPT = """
import json, os, signal
from pathlib import Path
import numpy as np
import archscout
from archscout.tensorflow_process import on_tensorflow

small = {"arch": "direct", "width": 8, "settings": {"retrain.passes": 20}}
archscout.train("images.npz", space="nasbench", backend="jax", until="refit", out="run", **small)
told = {"result": archscout.resume("run"), "export": archscout.export("run", format="litert", out="exported")}
try:
    archscout.export("run", format="keras", out="exported")
except archscout.UserError as error:
    told["refusal"] = str(error)
told["converter"] = on_tensorflow(os.getpid), on_tensorflow(os.getenv, "CUDA_VISIBLE_DEVICES")
Path("told.json").write_text(json.dumps(told))

from spaces.backend_probe import probe
np.savez("probe.npz", **probe())
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def on_jax(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jax")
    np.savez(folder / "images.npz", *tinted(100))
    (folder / "script.py").write_text(SCRIPT)
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    assert subprocess.run([sys.executable, "script.py"], cwd=folder, env=environment).returncode == -signal.SIGKILL
    return folder, json.loads((folder / "told.json").read_text())


def test_jax_gives_the_logits_and_gradients_that_tensorflow_does(on_jax):
    there, here = np.load(on_jax[0] / "probe.npz"), probe()
    assert (there["backend"], here.pop("backend")) == ("jax", "tensorflow")
    assert any(name.startswith("text gradient") for name in here)
    for name, expected in here.items():
        largest = np.abs(expected).max()
        assert largest > 1e-4, name
        np.testing.assert_allclose(there[name], expected, atol=1e-4 * largest, rtol=1e-4, err_msg=name)


def test_the_compared_program_has_every_kind_of_unit():
    kinds = {kind for kind in Unit.__subclasses__() if kind.__module__ == WithAuxiliary.__module__}
    assert {type(step.made_by) for step in with_every_unit().steps} == kinds - {WithAuxiliary}


def test_a_run_on_jax_resumes_and_ends_in_a_model_that_exports(on_jax):
    folder, told = on_jax
    pixels, labels = tinted(30, seed=1)
    assert told["result"]["test_accuracy"] > 0.9
    assert np.mean([int(each["label"]) for each in archscout.load(folder / "run").predict(pixels)] == labels) > 0.9
    assert (folder / "exported" / told["export"]["file"]).exists()
    assert "exists already" in told["refusal"]


def test_the_converting_process_sees_no_gpu_and_ends_with_its_parent(on_jax):
    pid, visible = on_jax[1]["converter"]
    assert visible == "-1"
    with pytest.raises(psutil.NoSuchProcess):
        for _ in range(300):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:  # In a container nothing may collect it.
                raise psutil.NoSuchProcess(pid)
            time.sleep(0.1)


def test_a_backend_that_cannot_be_had_is_refused_with_the_cure(monkeypatch):
    with pytest.raises(UserError, match=r"loaded Keras on tensorflow.*Start a new one"):
        archscout.search("demo", backend="jax")
    monkeypatch.delitem(sys.modules, "keras")
    monkeypatch.setattr(console, "find_spec", lambda name: None)
    with pytest.raises(UserError, match="pip install jax"):
        console.choose_backend("jax")
    assert os.environ["KERAS_BACKEND"] == "tensorflow"

"""benchmarks/gpu.py is for machines where little can be installed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from made_up_images import tinted

ROOT = Path(__file__).parents[1]
# It hides every installed package but Keras, JAX, those that docs/gpus.md lists, and what these depend on.
WITH_FEW_PACKAGES = """
import re, runpy, sys
from importlib.metadata import packages_distributions, requires

def plain(name):
    return re.match(r"[\\w.-]+", name)[0].lower().replace("_", "-")

allowed = set("keras jax pydantic filelock pillow pyarrow pyyaml safetensors threadpoolctl".split())
waiting = list(allowed)
while waiting:
    needed = {plain(each) for each in requires(waiting.pop()) or () if ";" not in each} - allowed
    allowed |= needed
    waiting += needed
allowed |= {"tokenizers", "archscout"}
for module, owners in packages_distributions().items():
    if allowed.isdisjoint(map(plain, owners)):
        sys.modules.setdefault(module, None)
assert all(sys.modules[name] is None for name in ("tensorflow", "onnx", "onnxruntime", "pooch"))
del sys.argv[0]
sys.path.insert(0, "benchmarks")
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_it_runs_on_jax_without_tensorflow_onnx_or_nni(tmp_path):
    np.savez(images := tmp_path / "images.npz", *tinted(200, side=4))
    data = "--only", "images", "--images", images  # The text half is imported too, and test_portability runs it on JAX.
    command = [sys.executable, "-c", WITH_FEW_PACKAGES, "benchmarks/gpu.py", "--small", *data]
    # Nearly all the time goes to compiling tiny kernels, which the pinned JAX's older emitters do in half of it.
    environment = os.environ | {"XLA_FLAGS": f"{os.environ['XLA_FLAGS']} --xla_cpu_use_fusion_emitters=false"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    accuracy, time = map(json.loads, done.stdout.splitlines())
    assert accuracy["ours"] > 90
    assert "CPU (JAX)" in accuracy["note"]
    assert time["unit"] == "s"

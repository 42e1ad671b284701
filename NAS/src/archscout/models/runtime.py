"""ONNX Runtime, set up once for all who use it."""

import os
from pathlib import Path

# Unless this is set before it loads, ONNX Runtime reports on its use over the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument as InvalidArgument

RUNTIME_VERSION: str = onnxruntime.__version__

_PROVIDERS = ["CPUExecutionProvider"]
_ONLY_FATAL_MESSAGES = 4  # Errors still come as exceptions.


def open_session(model: Path | bytes, keep_repeats: bool = False) -> onnxruntime.InferenceSession:
    """`keep_repeats` runs every copy of a node, where the runtime would otherwise merge them."""
    disabled = ["CommonSubexpressionElimination"] if keep_repeats else []
    return onnxruntime.InferenceSession(model, _options(), _PROVIDERS, disabled_optimizers=disabled)


def write_simplified(model: bytes, path: Path) -> None:
    """Fold constants and drop repeated and idle nodes. The result holds only standard operators."""
    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model, options, _PROVIDERS)


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL_MESSAGES
    # The operations are too small to split between cores. Whole batches run side by side instead.
    options.intra_op_num_threads = 1
    return options

"""Neural architecture search for text and image classifiers. `_MODULES` says where the Python API is.

This file stays light, because `nnictl` and every trial import it.
"""

import os
import platform
from importlib import import_module
from typing import TYPE_CHECKING, Any

from archscout.errors import SearchError, UserError

if TYPE_CHECKING:
    from archscout.api import resume, search, train
    from archscout.exporting import export
    from archscout.networks.annotations import input_choice, layer_choice, skip_choice, value_choice
    from archscout.reports.comparison import compare
    from archscout.reports.drawing.showing import show
    from archscout.reports.report import report
    from archscout.serving import evaluate, load, predict

__all__ = [
    "SearchError",
    "UserError",
    "compare",
    "evaluate",
    "export",
    "input_choice",
    "layer_choice",
    "load",
    "predict",
    "report",
    "resume",
    "search",
    "show",
    "skip_choice",
    "train",
    "value_choice",
]
_MODULES = {
    **dict.fromkeys(["resume", "search", "train"], "archscout.api"),
    **dict.fromkeys(["evaluate", "load", "predict"], "archscout.serving"),
    **dict.fromkeys(["input_choice", "layer_choice", "skip_choice", "value_choice"], "archscout.networks.annotations"),
    "compare": "archscout.reports.comparison",
    "export": "archscout.exporting",
    "report": "archscout.reports.report",
    "show": "archscout.reports.drawing.showing",
}

# These must be set before Keras is first imported.
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Both backends would otherwise claim most of a GPU's memory at once, and leave none for another trial.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Keeps a step's scratch memory for the next, instead of handing it back to the system and faulting it in again.
os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
# TensorFlow leaves oneDNN off on some x86 processors. Without it, the gradient of a max pool takes 15 times as long.
if platform.machine() == "x86_64":
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'archscout' has no attribute {name!r}")

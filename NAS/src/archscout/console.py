"""The one console for progress and notes. It writes to stderr, which leaves stdout for results."""

import atexit
import gc
import os
import sys
from importlib import import_module
from pathlib import Path

from rich.console import Console

_STDERR = 2

# Markup is off because messages quote users' paths and text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def load_keras_quietly() -> None:
    """TensorFlow announces oneDNN as it loads, before it reads the setting that silences it."""
    if "keras" in sys.modules:
        return
    # It makes a million objects that last. Looking for garbage among them, now and at exit, takes seconds.
    collecting = gc.isenabled()
    gc.disable()
    with Path(os.devnull).open("wb") as nowhere:
        stderr = os.dup(_STDERR)
        os.dup2(nowhere.fileno(), _STDERR)
        try:
            import_module("keras")
        finally:
            os.dup2(stderr, _STDERR)
            os.close(stderr)
            atexit.register(gc.freeze)
            if collecting:
                gc.enable()

"""The one console for progress and notes. It writes to stderr, which leaves stdout for results."""

import atexit
import gc
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console

from archscout.errors import UserError

_STDERR = 2

# Markup is off because messages quote users' paths and text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def choose_backend(backend: str) -> None:
    """For when Keras loads, here and in the processes that this one starts. It is quick, and imports nothing."""
    if keras := sys.modules.get("keras"):
        if (loaded := keras.backend.backend()) != backend:
            raise UserError(
                f"This process has loaded Keras on {loaded}, and cannot change to {backend}. "
                f"Start a new one, and set KERAS_BACKEND={backend} if it imports Keras itself."
            )
    elif backend == "jax" and not find_spec("jax"):
        raise UserError('JAX is not installed. Run: pip install jax, or for a GPU: pip install "jax[cuda13]"')
    os.environ["KERAS_BACKEND"] = backend


def load_keras_quietly(backend: str | None = None) -> None:
    """TensorFlow announces oneDNN as it loads, before it reads the setting that silences it."""
    if backend:
        choose_backend(backend)
    if "keras" in sys.modules:
        return
    # It makes a million objects that last. Looking for garbage among them, again and again, takes seconds.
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
            gc.freeze()
            atexit.register(gc.freeze)
            if collecting:
                gc.enable()

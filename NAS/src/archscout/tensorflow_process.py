"""Runs what needs TensorFlow's graphs, which is every conversion, whichever backend this process has.

Keras has one backend for a process. So beside JAX there is a second process, which starts on first use and stays.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from archscout.console import load_keras_quietly
from archscout.errors import SearchError

Result = TypeVar("Result")

_ENVIRONMENT = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
_SECONDS_BETWEEN_LOOKS = 0.2


def on_tensorflow(function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, or its error. All of them may have to go through a pipe, so they must pickle.

    It runs on the CPU. A GPU rounds float32 products to ten bits, and a sound export would fail its check against them.
    """
    if _is_here():
        load_keras_quietly()
        with sys.modules["keras"].device("cpu:0"):
            return function(*arguments)
    try:
        return _process().submit(_in_folder, Path.cwd(), function, *arguments).result()
    except BrokenExecutor as error:
        _stop()
        raise SearchError("The process that converts models was killed, perhaps for lack of memory.") from error
    except KeyboardInterrupt:
        _stop()
        raise


def start_tensorflow() -> None:
    """Loading takes seconds, which need not come out of the time for delivery. This does not wait."""
    if not _is_here():
        _process().submit(int)


def _is_here() -> bool:
    keras = sys.modules.get("keras")
    return (keras.backend.backend() if keras else os.environ["KERAS_BACKEND"]) == "tensorflow"


@cache
def _process() -> Any:
    # Unlike multiprocessing, loky does not run the user's script again in the new process.
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, initializer=_settle_in, initargs=(os.getpid(),), env=_ENVIRONMENT)


def _stop() -> None:
    _process().shutdown(kill_workers=True)
    _process.cache_clear()


def _settle_in(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which decides.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    load_keras_quietly()


def _end_with(parent: int) -> None:
    """A parent that is killed cannot say so."""
    while os.getppid() == parent:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(1)


def _in_folder(folder: Path, function: Callable[..., Result], *arguments: Any) -> Result:
    os.chdir(folder)
    return function(*arguments)

"""Ctrl-C ends a run within seconds, even in the middle of compiling."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from archscout.console import console

INTERRUPTED = 130  # the exit status

_GRACE_SECONDS = 4
_advice: list[str] = []  # for as long as the process may be ended on the spot


@contextmanager
def safe_to_abandon(advice: str) -> Iterator[None]:
    """Marks work that has no other process to clean up, and loses nothing to a kill."""
    _advice.append(advice)
    try:
        yield
    finally:
        _advice.pop()


@cache
def stop_promptly() -> None:
    """For a command, as it ends the process. Python acts on Ctrl-C only between calls, and one may compile for long."""
    heard, tell = os.pipe()
    os.set_blocking(tell, False)
    signal.set_wakeup_fd(tell, warn_on_full_buffer=False)

    def watch() -> None:
        while True:
            if os.read(heard, 1)[0] in (signal.SIGINT, signal.SIGTERM):
                time.sleep(_GRACE_SECONDS)
                for advice in _advice[-1:]:
                    console.show_cursor()
                    console.print(f"Stopped. {advice}")
                    os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()

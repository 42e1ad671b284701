"""With this folder on PYTHONPATH, every Python process notes what its main thread is doing, for timeline.py.

A profiler that attaches from outside would lose NNI's processes, which leave their parents.
"""

import atexit
import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import TextIO

SECONDS_BETWEEN_SAMPLES = 0.05
OURS = "archscout", "general_controller"


def calls_of(thread: int) -> list[str]:
    """Outermost first: archscout's functions, and `import` for any module that is loading."""
    calls, frame = [], sys._current_frames().get(thread)
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if frame.f_code.co_name == "_find_and_load":
            calls.append("import")
        elif module.startswith(OURS):
            calls.append(f"{module}.{frame.f_code.co_qualname}")
        frame = frame.f_back
    return calls[::-1]


def note(file: TextIO, calls: list[str]) -> None:
    file.write(json.dumps([time.time(), calls]) + "\n")


def watch(file: TextIO, thread: int) -> None:
    while True:
        note(file, calls_of(thread))
        time.sleep(SECONDS_BETWEEN_SAMPLES)


notes = Path(os.environ["ARCHSCOUT_SAMPLES"], f"{os.getpid()}.jsonl").open("a", buffering=1)  # noqa: SIM115
threading.Thread(target=watch, args=(notes, threading.get_ident()), daemon=True).start()
atexit.register(note, notes, [])

"""Finding NNI's processes, and not outliving them."""

import os
import signal
import threading
import time
from contextlib import suppress

import psutil

# Every process of an experiment that archscout's own command starts inherits this, which is how they are found.
LAUNCHER = "ARCHSCOUT_LAUNCHER_PID"

_WATCH_SECONDS = 0.2


def keeper_process() -> psutil.Process:
    """What started this tuner or trial: NNI's manager, or on a remote machine its trial keeper."""
    return next(parent for parent in psutil.Process().parents() if is_manager(parent) or _is_trial_keeper(parent))


def is_manager(process: psutil.Process) -> bool:
    return "--experiment-id" in process.cmdline()


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def leave_with(*pids: int) -> None:
    """End this process as soon as one of those has ended. Every file is replaced whole, so any moment is safe."""

    def watch() -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            leave_if_gone(*pids)

    leave_if_gone(*pids)
    threading.Thread(target=watch, daemon=True).start()


def leave_if_gone(*pids: int) -> None:
    with suppress(psutil.NoSuchProcess):
        if all(is_alive(psutil.Process(pid)) for pid in pids):
            return
    os._exit(0)


def how_it_ended(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed (SIGKILL), perhaps as memory ran out"
    return f"ended with status {status}" if status >= 0 else f"was ended by a signal ({signal.strsignal(-status)})"


def listening_addresses(process: psutil.Process) -> set[str]:
    return {each.laddr[0] for each in process.net_connections() if each.status == "LISTEN" and each.laddr}


def _is_trial_keeper(process: psutil.Process) -> bool:
    return any(part.endswith("trial_keeper/main.js") for part in process.cmdline())

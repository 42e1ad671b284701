"""How many threads are worth starting, and which cores and GPU each of several workers gets."""

import os
import shutil
import subprocess
from collections.abc import Mapping


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def confine(pid: int, place: int, workers: int) -> None:
    """To its share of the cores that this process may use. The libraries size their thread pools by that."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        first, last = (len(cores) * each // workers for each in (place, place + 1))
        os.sched_setaffinity(pid, cores[first : max(last, first + 1)])


def visible_gpus(environment: Mapping[str, str]) -> list[str]:
    """As CUDA_VISIBLE_DEVICES would name them."""
    if (names := environment.get("CUDA_VISIBLE_DEVICES")) is None:
        if not (program := shutil.which("nvidia-smi", path=environment.get("PATH"))):
            return []
        listing = subprocess.run([program, "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True)
        names = "" if listing.returncode else listing.stdout
    gpus = names.replace(",", " ").split()
    return gpus[: gpus.index("-1")] if "-1" in gpus else gpus

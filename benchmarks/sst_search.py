"""The search stage of NAS/config.yml under NNI: its score, how soon that passes the original's, and its memory."""

import math
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from archscout.experiment.launch import processes_started_by
from archscout.runs.folder import Run
from cases import ARCHSCOUT, Case

CONFIG = Path(__file__).parents[1] / "NAS" / "config.yml"
ORIGINAL_SCORE, TIME_LIMIT, MEMORY_LIMIT = 0.44, 20 * 60, 3.0


def run(seed: int) -> list[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        command = [ARCHSCOUT, "search", "--nni", "--until=search", "--time=10m", f"--config={CONFIG}", f"--out={out}"]
        search = subprocess.Popen([*command, f"--seed={seed}"], stdout=sys.stderr)
        resident = proportional = 0
        while search.poll() is None:
            with suppress(psutil.Error):
                processes = psutil.Process(search.pid), *processes_started_by(search.pid)
                memory = [process.memory_full_info() for process in processes]
                resident = max(resident, sum(each.rss for each in memory))
                proportional = max(proportional, sum(each.pss for each in memory))
            time.sleep(2)
        if search.returncode:
            sys.exit(search.returncode)
        rounds = [entry for entry in Run(out).journal().read_new() if entry["event"] == "round"]

    scores = [entry["favourite"]["score"] for entry in rounds]
    reached = min(
        (entry["seconds"] for entry in rounds if entry["favourite"]["score"] >= ORIGINAL_SCORE), default=math.inf
    )
    note = f"{min(scores[-5:]):.3f} to {max(scores[-5:]):.3f} in the last 5 of {len(rounds)} rounds"
    memory_note = f"{resident / 1e9:.2f} if shared libraries count once for each process"
    return [
        Case("favourite's final score", scores[-1], ORIGINAL_SCORE, "shared-weight", note),
        Case("time to the original's score", reached, TIME_LIMIT, "s", "against the limit", lower_is_better=True),
        Case("peak memory", proportional / 1e9, MEMORY_LIMIT, "GB", memory_note, lower_is_better=True),
    ]

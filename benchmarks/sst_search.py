"""The search stage of NAS/config.yml under NNI: its score, how soon that passes the original's, and its memory."""

import math
import tempfile
from pathlib import Path

from archscout.runs.record.folder import Run
from cases import ARCHSCOUT, Case
from commands import watched

CONFIG = Path(__file__).parents[1] / "NAS" / "config.yml"
ORIGINAL_SCORE, TIME_LIMIT, MEMORY_LIMIT = 0.44, 20 * 60, 3.0


def run(seed: int) -> list[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        command = [ARCHSCOUT, "search", "--nni", "--until=search", "--time=10m", f"--config={CONFIG}", f"--out={out}"]
        _, memory = watched(*command, f"--seed={seed}", "--json")
        rounds = [entry for entry in Run(out).journal().read_new() if entry["event"] == "round"]

    scores = [entry["favourite"]["score"] for entry in rounds]
    reached = min(
        (entry["seconds"] for entry in rounds if entry["favourite"]["score"] >= ORIGINAL_SCORE), default=math.inf
    )
    note = f"{min(scores[-5:]):.3f} to {max(scores[-5:]):.3f} in the last 5 of {len(rounds)} rounds"
    return [
        Case("favourite's final score", scores[-1], ORIGINAL_SCORE, "shared-weight", note),
        Case("time to the original's score", reached, TIME_LIMIT, "s", "against the limit", lower_is_better=True),
        memory.against(MEMORY_LIMIT),
    ]

"""A default search: how much of its time goes to the networks, and how soon a second one takes its first step."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from cases import ARCHSCOUT, Case
from commands import printed_by, working_folder
from small_text import SVM_ACCURACY, UNIT, describe, write_files
from timeline import NETWORKS_WORK, timeline_of

WANTED_SHARE, TURNS = 85.0, 3
INTERFACES = {"in-process": [], "nni": ["--nni"]}


def run(data: str, limit: str, interfaces: list[str] | None, seed: int, keep: Path | None) -> Iterator[Case]:
    with working_folder(keep) as scratch:
        train, test = write_files(data, scratch)
        search = [ARCHSCOUT, "search", train, "--test", test, "--time", limit, "--seed", seed, "--json"]
        for name in interfaces or INTERFACES:
            line = timeline_of(*search, *INTERFACES[name], "--out", scratch / name)
            share = 100 * sum(task in NETWORKS_WORK for task in line.tasks) / len(line.tasks)
            note = f"of {line.seconds:.0f} s: {line.describe()}; {line.memory.proportional / 1e9:.1f} GB"
            yield Case(f"training and scoring, {name}", share, WANTED_SHARE, "% of the time", note)
            accuracy = 100 * line.printed["test_accuracy"]
            yield Case(f"accuracy, {name}", accuracy, SVM_ACCURACY[data], UNIT, describe(line.printed))

        short = ["--until", "search", "--rounds", 1, "--set", "round.steps=50", "--set", "round.candidates=2"]
        imports, first_steps = [], []
        for turn in range(TURNS):
            imports.append(seconds_to_import_tensorflow())
            first_steps.append(timeline_of(*search, *short, "--out", scratch / f"again-{turn}").until(*NETWORKS_WORK))
        note = f"against three times `import tensorflow`; {min(first_steps):.1f} to {max(first_steps):.1f} s"
        yield Case("first step of a second run", median(first_steps), 3 * median(imports), "s", note, True)


def seconds_to_import_tensorflow() -> float:
    """From the process's start, as for the first step. Its exit is left out."""
    started = time.time()
    return printed_by(sys.executable, "-c", "import tensorflow, time; print(time.time())") - started

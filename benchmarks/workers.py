"""How many architectures two one-core workers evaluate, against one, in the same time from the command's start.

Every search draws the same architectures in the same order, and trains each to its end.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from cases import ARCHSCOUT, Case
from commands import printed_by, working_folder

TARGET = 1.7
SEARCH = "demo-images", "--space=macro", "--layers=4", "--width=16", "--evaluator=stand-alone", "--strategy=random"
SETTINGS = "--set=until=search", "--set=round.passes=8", "--set=round.stop_early=false"


def run(time: str = "100s", keep: Path | None = None) -> Iterator[Case]:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("This needs two cores.")

    def evaluated(out: Path, workers: int, *options: str) -> int:
        """All of the command's processes, NNI's too, share as many cores as there are workers."""
        confined = "taskset", "--cpu-list", ",".join(map(str, cores[:workers]))
        search = ARCHSCOUT, "search", *SEARCH, *SETTINGS, "--time", time, "--workers", workers, *options
        return printed_by(*confined, *search, "--out", out, "--json")["evaluated"]

    with working_folder(keep) as folder:
        two = evaluated(folder / "two", 2)
        one = evaluated(folder / "one", 1, "--nni")
        yield Case("two workers against one", two, one, "architectures", f"in {time}; the target is {TARGET} times")
        alone = evaluated(folder / "alone", 1)
        yield Case("two workers against one core without NNI", two, alone, "architectures", f"in {time}")

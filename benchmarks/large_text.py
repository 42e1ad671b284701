"""A file as large as Amazon's reviews: the time and memory that preparing it takes, and a short training on it.

Run as a script, this prepares one file and prints the seconds that took.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from archscout.data.datasets import Source, load_search_data
from archscout.data.text.corpus import fetch_vectors, prepare_corpus
from archscout.runs.settings import CorpusSettings
from cases import ARCHSCOUT, Case
from made_up_reviews import write_reviews

MEMORY_LIMIT, TRAINING_TIME, CHANCE = 4.0, "90s", 50.0
PYRAMID = "0 1\n0 0 1\n"  # two convolutions and a skip


def run(rows: int, vectors: str) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        tenth, whole = Path(scratch, "tenth.csv"), Path(scratch, "whole.csv")
        write_reviews(tenth, rows // 10, seed=1)
        write_reviews(whole, rows, seed=0)
        (short, _), (long, memory) = (measure(file, sys.executable, __file__, file, vectors) for file in (tenth, whole))
        note = f"{long:.1f} s for {rows:,} rows ({whole.stat().st_size / 1e6:,.0f} MB), {short:.1f} s for a tenth"
        yield Case("preparing ten times the rows", long / short, 10, "times as long", note, lower_is_better=True)
        yield memory_case("peak memory in preparing", memory)

        pyramid = Path(scratch, "pyramid.txt")
        pyramid.write_text(PYRAMID)
        options = "--arch", pyramid, "--vectors", vectors, "--time", TRAINING_TIME, "--out", Path(scratch, "run")
        result, memory = measure(whole, ARCHSCOUT, "train", whole, *options, "--json")
        note = f"against chance; network alone {100 * result['network_test_accuracy']:.1f}, "
        note += f"{result['test_examples']:,} examples; {result['seconds']:.0f} s of {TRAINING_TIME}"
        yield Case("accuracy after a short training", 100 * result["test_accuracy"], CHANCE, "% of test", note)
        yield memory_case("peak memory in training", memory)


def memory_case(name: str, gigabytes: float) -> Case:
    return Case(name, gigabytes, MEMORY_LIMIT, "GB", "against the limit", lower_is_better=True)


def measure(file: Path, *command: str | Path) -> tuple[Any, float]:
    """The JSON that a new process prints, and its peak resident memory in GB. Each file has a cache of its own."""
    environment = {**os.environ, "ARCHSCOUT_CACHE": str(file.with_suffix(".cache"))}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if code := os.waitstatus_to_exitcode(status):
        sys.exit(code)
    return json.loads(printed), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def seconds_to_prepare(file: str, vectors: str) -> float:
    """With the default settings, so that a run finds the result in the cache. Downloading vectors does not count."""
    started = time.perf_counter()
    data = load_search_data(Source(file))
    reading = time.perf_counter() - started
    fetch_vectors(data, vectors)
    started = time.perf_counter()
    prepare_corpus(data, vectors=vectors, **CorpusSettings().model_dump(exclude={"window", "stride"}))
    return reading + time.perf_counter() - started


if __name__ == "__main__":
    print(seconds_to_prepare(*sys.argv[1:]))

"""A small model of AG's news in use: its speed against all-MiniLM-L6-v2, its start-up and its memory."""

import csv
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import psutil

import archscout
from cases import ARCHSCOUT, Case, with_cost
from commands import printed_by, working_folder
from minilm import MiniLM
from small_text import SAMPLES, UNIT, read_rows, write_files

MOST_MEGABYTES, LEAST_ACCURACY = 2, 88.0
TIMED_TEXTS, TURNS = 1000, 3
PEER_BATCH_SIZES, PEER_TRIAL_TEXTS = (1, 4, 16, 32), 256
SECONDS_BETWEEN_SAMPLES = 0.05


def run(model: Path | None, rows: int) -> Iterator[Case]:
    texts = [" ".join(row[1:]) for row in read_rows(SAMPLES["ag"])]
    peer = MiniLM()  # first, so that a failed download does not show only after the search
    with working_folder(None) as scratch:
        if model is None:
            model = scratch / "run"
            yield from search(model, scratch)
        yield speed(model, peer, texts[:TIMED_TEXTS])
        yield start_up(model, texts[0])
        yield memory(model, texts, rows, scratch)


def search(out: Path, scratch: Path) -> Iterator[Case]:
    train, test = write_files("ag", scratch)
    options = "--test", test, "--max-size", f"{MOST_MEGABYTES}MB", "--time", "10m", "--out", out
    result = printed_by(ARCHSCOUT, "search", train, *options, "--json")
    note = f"{result['vocabulary']:,} tokens, {archscout.load(out).description.weights} weights"
    yield Case("size", result["model_bytes"] / 1e6, MOST_MEGABYTES, "MB", note, lower_is_better=True)
    note = with_cost(f"network alone {100 * result['network_test_accuracy']:.1f}", result)
    yield Case("accuracy", 100 * result["test_accuracy"], LEAST_ACCURACY, UNIT, note)


def speed(model: Path, peer: MiniLM, texts: Sequence[str]) -> Case:
    """Tokenising is included. The peer gets its best batch size, and is spared a classifier on its embeddings."""
    batch_size = min(PEER_BATCH_SIZES, key=lambda size: seconds_of(partial(peer.embed, texts[:PEER_TRIAL_TEXTS], size)))
    classifier = archscout.load(model)
    classifier.predict(texts)
    ours, theirs = median_seconds(partial(classifier.predict, texts), partial(peer.embed, texts, batch_size))
    note = f"the target is 20x; the peer's batches have {batch_size} texts"
    return Case("raw text, against all-MiniLM-L6-v2", len(texts) / ours, len(texts) / theirs, "rows/s", note)


def start_up(model: Path, text: str) -> Case:
    finish = partial(subprocess.run, capture_output=True, check=True)
    ours, theirs = median_seconds(
        partial(finish, [ARCHSCOUT, "predict", model], input=text.encode()),
        partial(finish, [sys.executable, "-c", "import tensorflow"]),
    )
    return Case("one row, against importing TensorFlow", ours, theirs, "s", "the target is 3x", lower_is_better=True)


def memory(model: Path, texts: Sequence[str], rows: int, scratch: Path) -> Case:
    source, peaks = scratch / "texts.csv", []
    for count in max(1, rows // 10), rows:
        with source.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([text] for text in ("text", *islice(cycle(texts), count)))
        began = time.perf_counter()
        peaks.append(peak_bytes(ARCHSCOUT, "predict", model, source, "--out", scratch / "scored.csv") / 1e6)
    note = f"flat is 1x; {rows / (time.perf_counter() - began):,.0f} rows/s from CSV to CSV"
    return Case(f"memory, {rows:,} rows against a tenth", peaks[1], peaks[0], "MB", note, lower_is_better=True)


def peak_bytes(*command: object) -> int:
    """Sampled, because the system's own record of a child's peak begins at the size of its parent."""
    process, peak = psutil.Popen(list(map(str, command))), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(SECONDS_BETWEEN_SAMPLES)
    if process.returncode:
        sys.exit(process.returncode)
    return peak


def median_seconds(*sides: Callable[[], object]) -> list[float]:
    """The sides take turns, so that a change in the machine's load falls on all."""
    turns = [list(map(seconds_of, sides)) for _ in range(TURNS)]
    return list(map(median, zip(*turns, strict=True)))


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began

"""Memory, disk and pace over a thousand tiny stand-alone trials in one run."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

from archscout.runs.record.journal import Journal
from cases import ARCHSCOUT, Case
from kills import QUICK_TO_COMPILE, TINY_TEXT

_SETTINGS = TINY_TEXT | {
    "evaluator": "stand-alone",
    "until": "search",
    "network": {"layers": 4, "width": 8},  # Two layers have too few architectures.
    "round": {"passes": 0.5},
    "corpus.validation_share": 0.2,
}
_SHARES_OF_THE_TRIALS = 0.1, 0.5, 1.0
_PACE_OVER = 0.05  # the share of the trials before each mark that its pace is taken over
_POLL_SECONDS = 0.02


class _Mark(NamedTuple):
    trials: int
    memory: float  # resident, in MB
    journal: float  # kB
    other_files: float  # kB
    pace: float  # ms for a trial


def run(trials: int = 1000, **_: object) -> Iterator[Case]:
    """The reference is the figure at the first mark, so a ratio of 1 is level."""
    first, *later = _marks(trials)
    for mark in later:
        note = f"against trial {first.trials}"
        yield Case(f"memory at trial {mark.trials}", mark.memory, first.memory, "MB", note, True)
        yield Case(f"journal at trial {mark.trials}", mark.journal, first.journal, "kB", note, True)
        yield Case(f"other files at trial {mark.trials}", mark.other_files, first.other_files, "kB", note, True)
        yield Case(f"time for trial {mark.trials}", mark.pace, first.pace, "ms", note, True)


def _marks(trials: int) -> list[_Mark]:
    wanted, stretch = [round(share * trials) for share in _SHARES_OF_THE_TRIALS], max(round(_PACE_OVER * trials), 1)
    marks, seconds = list[_Mark](), list[float]()
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as output:
        config, out = Path(folder, "settings.yml"), Path(folder, "run")
        # With a few to spare, the last mark is taken while the search is still going.
        config.write_text(yaml.safe_dump(_SETTINGS | {"trials": trials + 10}))
        command, journal = [ARCHSCOUT, "search", "--config", config, "--out", out], Journal(out / "journal.jsonl")
        with psutil.Popen(
            command, stdout=output, stderr=subprocess.STDOUT, env=QUICK_TO_COMPILE | dict(os.environ)
        ) as process:
            while wanted and process.poll() is None:
                time.sleep(_POLL_SECONDS)
                seconds += [entry["seconds"] for entry in journal.follow() if entry["event"] == "round"]
                if len(seconds) >= wanted[0]:
                    size, pace = journal.path.stat().st_size, (seconds[-1] - seconds[-1 - stretch]) / stretch
                    memory = process.memory_info().rss / 1e6
                    marks.append(_Mark(wanted.pop(0), memory, size / 1e3, _other_bytes(out) / 1e3, 1000 * pace))
        if wanted or process.returncode:
            raise AssertionError(f"The search ended after {len(seconds)} trials:\n{log.read_text()[-2000:]}")
        if failed := json.loads((out / "result.json").read_text())["failed"]:
            raise AssertionError(f"{failed} trials failed.")
    return marks


def _other_bytes(run_folder: Path) -> int:
    """Drafts count too, so one that is left behind shows. The least of a few looks leaves out one being written."""

    def look() -> int:
        total = 0
        for parent, _, names in os.walk(run_folder):
            for name in set(names) - {"journal.jsonl"}:
                with suppress(FileNotFoundError):
                    total += Path(parent, name).stat().st_size
        time.sleep(_POLL_SECONDS)
        return total

    return min(look() for _ in range(3))

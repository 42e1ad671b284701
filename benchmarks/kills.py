"""SIGKILL at seeded random moments of tiny runs, which must then end exactly as unbroken ones do.

An unbroken run shows how long each line of the journal takes to come. A kill waits for a line of its stage, and then
for a random part of the time to the next. So kills fall in every stage, and not mostly in the import.
"""

import json
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, cycle, islice, pairwise
from pathlib import Path
from typing import Any

import yaml

from cases import ARCHSCOUT, Case

_LATER_STAGES = {
    "retrain": {"shortlist": 3, "random": 1, "passes": 1, "joint": 2, "ngram_buckets": 256},
    "grid": {"rate": [0.02, 0.01, 0.005], "dropout": 1, "l2": 0, "width": 8},
}
TINY_TEXT = {
    "data": "demo",
    "vectors": "none",
    "corpus": {"train_share": 0.2, "vocabulary": 500, "window": 16},
    "network": {"layers": 2, "width": 8},
    "training": {"batch_size": 32},
}
_TEXT = TINY_TEXT | _LATER_STAGES
_IMAGES = {
    "data": "demo-images",
    "space": "macro",
    "images": {"train_share": 0.2, "size": 8},
    "network": {"layers": 2, "width": 8},
    "training": {"batch_size": 32},
    "retrain": {"shortlist": 2, "random": 1, "passes": 1, "joint": 1, "equal_cost": False},
    "grid": _LATER_STAGES["grid"],
}
_SHARED = {"trials": 20, "round": {"steps": 10, "candidates": 4}}
_STAND_ALONE = {"evaluator": "stand-alone", "trials": 6, "round": {"passes": 1}}
SEARCHES = {
    "text, shared": _TEXT | _SHARED,
    "text, stand-alone": _TEXT | _STAND_ALONE,
    "images, shared": _IMAGES | _SHARED,
    "images, stand-alone": _IMAGES | _STAND_ALONE,
}
_SHARES = (
    "text, shared",
    "text, stand-alone",
    "images, shared",
    "text, shared",
    "text, stand-alone",
    "images, stand-alone",
)
STAGES = "search", "refit", "shortlist", "test", "grid", "search", "ending", "start"
_KILLS_IN_A_LIFE = 9
_POLL_SECONDS = 0.002
_BEGUN = "The run is kept in"  # printed once the imports are over
# Optimising a tiny network's machine code takes far longer than it saves.
QUICK_TO_COMPILE = {"XLA_FLAGS": "--xla_backend_optimization_level=0"}
# These are measured, or follow from the order of an ONNX file's nodes, which differs from process to process.
_UNREPEATABLE = {"seconds", "examples_per_second", "latency_ms", "model_bytes", "run", "report", "model", "crc"}


def run(kills: int = 50, seed: int = 0, **_: object) -> Iterator[Case]:
    rng, stages, everywhere = random.Random(seed), cycle(STAGES), Counter[str]()
    for name, wanted in Counter(islice(cycle(_SHARES), kills)).items():
        with tempfile.TemporaryDirectory() as folder:
            landed = survived_kills(SEARCHES[name], list(islice(stages, wanted)), Path(folder), rng)
        everywhere += landed
        yield Case(f"kills survived: {name}", landed.total(), wanted, "kills", _by_stage(landed))
    yield Case("kills survived", everywhere.total(), kills, "kills", _by_stage(everywhere))


def survived_kills(settings: dict[str, Any], stages: list[str], folder: Path, rng: random.Random) -> Counter[str]:
    """Aim a kill at each of `stages`, and count where they landed. Any difference from an unbroken run is an error."""
    (config := folder / "settings.yml").write_text(yaml.safe_dump(settings))
    unbroken, landed = _Life(config, folder / "unbroken"), Counter[str]()
    gaps = unbroken.timed_run()
    lines = unbroken.lines()
    places = [_stage_after(lines[:written]) for written in range(len(lines) + 1)]
    for number in count():
        if not stages:
            break
        life, aims, stages = (
            _Life(config, folder / f"life-{number}"),
            stages[:_KILLS_IN_A_LIFE],
            stages[_KILLS_IN_A_LIFE:],
        )
        for written in sorted(rng.choice([n for n, place in enumerate(places) if place == aim]) for aim in aims):
            if life.killed_after(written, rng.uniform(0, gaps[written])):
                landed[_stage_after(life.lines())] += 1
            else:  # It ended first.
                stages.append(places[written])
        life.finish()
        life.check_against(unbroken)
    return landed


@dataclass
class _Life:
    """One run folder, through all the commands that it takes."""

    config: Path
    out: Path
    recorded: bytes = b""

    def lines(self) -> list[dict[str, Any]]:
        """Reports of a training's progress come by the clock, and are left out."""
        entries = map(json.loads, self._whole_lines().splitlines())
        return [entry for entry in entries if entry["event"] != "training"]

    def timed_run(self) -> list[float]:
        """The seconds before each line, and after the last."""
        times = [time.monotonic()]
        with self._command() as process:
            while process.poll() is None:
                time.sleep(_POLL_SECONDS)
                times += [time.monotonic()] * (self._whole_lines().count(b"\n") + 1 - len(times))
        times += [time.monotonic()] * (len(self.lines()) + 2 - len(times))
        return [later - earlier for earlier, later in pairwise(times)]

    def killed_after(self, written: int, delay: float) -> bool:
        with self._command() as process:

            def wait_until(condition: Callable[[], bool]) -> None:
                while process.poll() is None and not condition():
                    time.sleep(_POLL_SECONDS)

            if written > 1:
                wait_until(lambda: _BEGUN in self._log.read_text())
            wait_until(lambda: self._whole_lines().count(b"\n") >= written)
            due = time.monotonic() + delay
            wait_until(lambda: time.monotonic() >= due)
            process.kill()
        return process.returncode == -signal.SIGKILL

    def finish(self) -> None:
        with self._command():
            pass

    def check_against(self, unbroken: "_Life") -> None:
        def ending(life: _Life) -> dict[str, Any]:
            files = sorted(str(path.relative_to(life.out)) for path in life.out.rglob("*"))
            result = json.loads((life.out / "result.json").read_text())
            return {"journal": _repeatable(life.lines()), "result": _repeatable(result), "files": files}

        ours, theirs = ending(self), ending(unbroken)
        for part in ours:
            if ours[part] != theirs[part]:
                raise AssertionError(f"The {part} differs from an unbroken run's:\n{ours[part]}\n{theirs[part]}")

    @property
    def _log(self) -> Path:
        return self.out.with_suffix(".log")

    def _whole_lines(self) -> bytes:
        written = journal.read_bytes() if (journal := self.out / "journal.jsonl").exists() else b""
        return written[: written.rfind(b"\n") + 1]

    @contextmanager
    def _command(self) -> Iterator[subprocess.Popen[bytes]]:
        words = ["resume", self.out] if self._whole_lines() else ["search", "--config", self.config, "--out", self.out]
        with self._log.open("wb") as log:
            environment = QUICK_TO_COMPILE | dict(os.environ)
            with subprocess.Popen([ARCHSCOUT, *words], stdout=log, stderr=log, env=environment) as process:
                yield process
        if process.returncode not in (0, -signal.SIGKILL):
            raise AssertionError(f"archscout {words[0]} failed:\n{self._log.read_text()}")
        if not self._whole_lines().startswith(self.recorded):
            raise AssertionError(f"{self.out} has lost or changed lines of its journal.")
        self.recorded = self._whole_lines()


def _stage_after(lines: list[dict[str, Any]]) -> str:
    finished = sum(entry["event"] == "stage" for entry in lines)
    return ("search", "shortlist", "grid", "refit", "test", "ending")[finished] if lines else "start"


def _repeatable(content: Any) -> Any:
    if isinstance(content, dict):
        return {name: _repeatable(value) for name, value in content.items() if name not in _UNREPEATABLE}
    return list(map(_repeatable, content)) if isinstance(content, list) else content


def _by_stage(landed: Counter[str]) -> str:
    return ", ".join(f"{stage} {kills}" for stage, kills in landed.most_common())

"""Every path from a file to a prediction: through each interface, and at ten times each size.

Run as a script, this takes the same path through the Python API.
"""

import json
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import archscout
from cases import ARCHSCOUT, Case
from commands import working_folder
from made_up_shapes import Shape
from timeline import timeline_of

TEXTS, IMAGES = Shape(rows=200), Shape(rows=200, classes=4, layers=1, pixels=28)
# In each pair, the second is about ten times the first in one respect.
PAIRS = {
    "rows": (Shape(rows=200_000), Shape(rows=2_000_000)),
    "tokens": (Shape(rows=400, tokens=200), Shape(rows=400, tokens=2_000)),
    "classes": (Shape(rows=20_000, classes=100), Shape(rows=20_000, classes=1_000)),
    "layers": (Shape(layers=5), Shape(layers=48)),
    "pixels": (replace(IMAGES, pixels=40), replace(IMAGES, pixels=128)),
}
FEWEST_SECONDS = 0.2  # Less than this is too few samples to divide by.
MOST_ROWS_TRAINED_ON = 100_000  # by the largest of a pair


@dataclass
class Walk:
    """A search with a fixed amount of work, then predictions for all its data, an export and a report."""

    seconds: Counter[str] = field(default_factory=Counter)
    gigabytes: float = 0.0

    def add(self, *command: object, cache: Path) -> None:
        line = timeline_of(*command, cache_folder=cache)
        self.seconds.update(line.seconds_by_task)
        self.gigabytes = max(self.gigabytes, line.memory.proportional / 1e9)

    def describe(self) -> str:
        return ", ".join(f"{task} {seconds:.1f}" for task, seconds in self.seconds.most_common())


def run(parts: list[str] | None, keep: Path | None) -> Iterator[Case]:
    with working_folder(keep) as scratch:
        for name in parts or ["texts", "images", *PAIRS]:
            if name in PAIRS:
                yield from growth(name, scratch)
            else:
                yield from interfaces(name, {"texts": TEXTS, "images": IMAGES}[name], scratch)


def interfaces(name: str, shape: Shape, scratch: Path) -> Iterator[Case]:
    walks = {way: walk(shape, way, 1.0, scratch / f"{name}-{way}") for way in ("command line", "Python", "NNI")}
    for way, each in walks.items():
        note = f"against the command line; {each.gigabytes:.1f} GB; {each.describe()}"
        yield Case(f"{name}, {way}", each.seconds.total(), walks["command line"].seconds.total(), "s", note, True)


def growth(name: str, scratch: Path) -> Iterator[Case]:
    passes = min(1.0, MOST_ROWS_TRAINED_ON / PAIRS[name][1].rows)
    small, large = (walk(each, "command line", passes, scratch / f"{name}-{n}") for n, each in enumerate(PAIRS[name]))
    factors = {task: seconds / max(small.seconds[task], FEWEST_SECONDS) for task, seconds in large.seconds.items()}
    worst = max(factors, key=factors.get)
    note = f"{worst}; from {small.seconds.total():.0f} s ({small.describe()}) "
    note += f"to {large.seconds.total():.0f} s ({large.describe()})"
    yield Case(f"ten times the {name}: the task that grows most", factors[worst], 10, "times as long", note, True)
    note = f"from {small.gigabytes:.2f} to {large.gigabytes:.2f} GB"
    yield Case(f"ten times the {name}: peak memory", large.gigabytes / small.gigabytes, 10, "times as much", note, True)


def walk(shape: Shape, interface: str, passes: float, folder: Path) -> Walk:
    """With a cache of its own, so that it reads and tokenises."""
    data, cache, run_folder, done = shape.write(folder), folder / "cache", folder / "run", Walk()
    settings = fixed_work(shape, passes)
    if interface == "Python":
        done.add(sys.executable, __file__, data, folder, json.dumps(settings), cache=cache)
    else:
        options = [f"--set={name}={value}" for name, value in settings.items()] + ["--nni"] * (interface == "NNI")
        done.add(ARCHSCOUT, "search", data, *options, "--out", run_folder, "--json", cache=cache)
        done.add(ARCHSCOUT, "predict", run_folder, data, "--out", folder / "predicted.csv", cache=cache)
        done.add(ARCHSCOUT, "export", run_folder, "--format=litert", "--out", folder / "litert", "--json", cache=cache)
        done.add(ARCHSCOUT, "report", run_folder, "--json", cache=cache)
    shutil.rmtree(cache)
    return done


def fixed_work(shape: Shape, passes: float) -> dict[str, Any]:
    """With no time limit, nothing shrinks to fit a larger input. With one candidate, both sizes train the same one."""
    search = {"rounds": 1, "round.steps": 5 if shape.pixels else 100, "round.candidates": 1}
    retraining = {"retrain.shortlist": 1, "retrain.random": 0, "retrain.joint": 1, "retrain.passes": passes}
    width = 16 if shape.pixels else 32
    sizes = {"network.layers": shape.layers, "network.width": width, "grid.width": width}
    by_kind = {"images.size": shape.pixels} if shape.pixels else {"grid.dropout": 1, "vectors": "none"}
    return search | retraining | sizes | by_kind | {"grid.rate": 0.01, "grid.l2": 2e-6}


def in_python(data: str, folder: str, settings: str) -> None:
    run_folder = Path(folder, "run")
    archscout.search(data, settings=json.loads(settings), out=run_folder)
    archscout.evaluate(run_folder, data)  # which predicts for every row of the file
    archscout.export(run_folder, format="litert", out=Path(folder, "litert"))
    archscout.report(run_folder)


if __name__ == "__main__":
    in_python(*sys.argv[1:])

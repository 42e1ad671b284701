"""Where a command's time goes, over all its processes, from samples of their stacks."""

import json
import os
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np

from commands import PeakMemory, watched

SAMPLER = Path(__file__).with_name("sampling")
TICK = 0.05  # seconds

# A stack belongs to the first task of which it holds a call. A name is that of a module, a package or a function.
TASKS = {
    "start-up": "import",
    "compilation": "compile compile_kernel hold_shared hold_alone Graph.record",
    "checkpoints": "save_arrays Journal.add",
    "report": "archscout.reports",
    "export": "archscout.exporting models.delivery models.costs stages.limits",
    "prediction": "archscout.serving stages.testing cli.prediction",
    "linear models": "text.linear evaluators.baseline evaluators.image_baseline",
    "scoring": "SharedWeights.score Training.validation_logits Training.network Workshop.scores",
    "shared training": "SharedPlayer._train",
    "training alone": "Workshop.advance",
    "controller": "general_controller.strategies searching.search",
    "vectors": "text.vectors text.hub text.glove",
    "tokenising": "data.text",
    "reading": "archscout.data",
    "other": "archscout.runs",
    "NNI": "archscout.experiment",
}
NETWORKS_WORK = "shared training", "training alone", "scoring"
# Where several processes are at work, the moment goes to the one that is nearest to the networks.
_PRECEDENCE = list(dict.fromkeys([*NETWORKS_WORK, *TASKS]))


@dataclass(frozen=True)
class Timeline:
    printed: Any
    tasks: list[str]  # one for each tick
    memory: PeakMemory

    @property
    def seconds(self) -> float:
        return TICK * len(self.tasks)

    @property
    def seconds_by_task(self) -> dict[str, float]:
        return {task: TICK * ticks for task, ticks in Counter(self.tasks).most_common()}

    def until(self, *tasks: str) -> float:
        return TICK * min(self.tasks.index(task) for task in tasks if task in self.tasks)

    def describe(self) -> str:
        return ", ".join(f"{task} {seconds:.1f}" for task, seconds in self.seconds_by_task.items())


def timeline_of(*command: object, cache_folder: Path | None = None) -> Timeline:
    with tempfile.TemporaryDirectory() as samples:
        path = os.pathsep.join(filter(None, [str(SAMPLER), os.environ.get("PYTHONPATH")]))
        environment = {"PYTHONPATH": path, "ARCHSCOUT_SAMPLES": samples}
        environment |= {"ARCHSCOUT_CACHE": str(cache_folder)} if cache_folder else {}
        started = time.time()
        printed, memory = watched(*command, environment=environment)
        ranks = np.full(round((time.time() - started) / TICK), len(_PRECEDENCE))
        for file in Path(samples).iterdir():
            # A process that was killed may have left half a line.
            for (begin, calls), (end, _) in pairwise(map(json.loads, file.read_text().split("\n")[:-1])):
                stretch = ranks[round((begin - started) / TICK) : round((end - started) / TICK)]
                np.minimum(stretch, _rank(tuple(calls)), out=stretch)
    return Timeline(printed, [[*_PRECEDENCE, "other"][rank] for rank in ranks], memory)


def is_named(name: str, call: str) -> bool:
    """Not if the call is of a function that the named one made: to call a kernel is not to compile it."""
    return f".{name}." in f".{call}." and f".{name}.<locals>." not in f".{call}."


@cache
def _rank(calls: tuple[str, ...]) -> int:
    tasks = (
        task for task, names in TASKS.items() for name, call in product(names.split(), calls) if is_named(name, call)
    )
    return next(map(_PRECEDENCE.index, tasks), len(_PRECEDENCE))

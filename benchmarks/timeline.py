"""Where a command's time goes, over all its processes, from samples of their stacks."""

import json
import os
import re
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from commands import PeakMemory, watched

SAMPLER = Path(__file__).with_name("sampling")
TICK = 0.05  # seconds

# A stack belongs to the first task that one of its calls matches.
TASKS = {
    "start-up": r"^import$",
    "compilation": r"\.compile$|:compile_kernel$|\.hold_(shared|alone)$|:Graph\.record$",
    "checkpoints": r"\.save_checkpoint$|:Journal\.add$",
    "report": r"^archscout\.reports\.",
    "export": r"^archscout\.(exporting|models\.(delivery|costs)|runs\.limits)\b",
    "prediction": r"^archscout\.(serving|runs\.testing|cli\.prediction)\b",
    "linear models": r"^archscout\.(runs\.text\.linear|evaluators\.(image_)?baseline)\b",
    "scoring": r":SharedWeights\.score$|:Training\.(validation_logits|network)$|:Workshop\.scores$",
    "shared training": r":SharedPlayer\._train$",
    "training alone": r":Workshop\.advance$",
    "controller": r"^general_controller\.strategies\.|^archscout\.runs\.search\b",
    "vectors": r"^archscout\.data\.(vectors|hub|glove)\b",
    "tokenising": r"^archscout\.data\.(corpus|tokeniser|token_cache|vocabulary)\b",
    "reading": r"^archscout\.data\.",
    "other": r"^archscout\.runs\.",
    "NNI": r"^archscout\.experiment\.",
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


@cache
def _rank(calls: tuple[str, ...]) -> int:
    matching = (task for task, pattern in TASKS.items() if any(re.search(pattern, call) for call in calls))
    return next(map(_PRECEDENCE.index, matching), len(_PRECEDENCE))

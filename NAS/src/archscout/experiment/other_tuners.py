"""Stand-alone trials for any of NNI's own tuners: a run prepared for them, and the training of one trial."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from archscout.console import load_keras_quietly
from archscout.errors import SearchError, UserError
from archscout.experiment.nearest import nearest_valid
from archscout.experiment.parameters import FlatChoices
from archscout.files import write_json
from archscout.runs.costs import Costs
from archscout.runs.front import front_of, keep_point, width_suffix
from archscout.runs.modalities import open_workshop, search_space
from archscout.runs.opening import load_inputs, open_run
from archscout.runs.record.folder import Run
from archscout.runs.record.journal import Entry
from archscout.runs.searching.rounds import Progress, Round
from archscout.runs.settings import Settings, make_settings
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import from_genes, write_architecture
from general_controller.decisions import Genes

SEARCH_SPACE = "search_space.json"

_FIXED = {"evaluator": "stand-alone", "until": "search"}
_DIGITS = 6


def prepare_run(given: Settings, out: Path | None) -> Run:
    """Prepare the data, settle the settings and write NNI's search space."""
    if given.architectures:
        raise UserError("NNI's tuner chooses the architectures. To train given ones, use `archscout train`.")
    run, _, _ = open_run(make_settings(given.model_dump(exclude_unset=True), _FIXED), out)
    load_keras_quietly(run.settings.backend)
    # A budget that nothing meets is refused now, rather than by every trial.
    decisions = Costs(run).limited(search_space(run).decisions)
    write_json(run.path / SEARCH_SPACE, FlatChoices(decisions).search_space())
    return run


class Trial:
    """Any number may go on at once in one run."""

    def __init__(self, run: Run) -> None:
        self._run, self._settings, self._costs = run, run.settings, Costs(run)
        self._decisions = self._costs.limited(search_space(run).decisions)

    def score(self, parameters: Mapping[str, Any], checkpoint: Callable[[float], None]) -> dict[str, Any]:
        """The final metric. `checkpoint` gets each reward but the last, by when a stop would save nothing."""
        wanted = FlatChoices(self._decisions).genes(parameters)
        genes = nearest_valid(self._decisions, wanted)
        name, cost = self._decisions.architecture_id(genes), self._costs.of(genes)
        penalty = self._costs.penalty(cost)

        def report(progress: Progress) -> None:
            if progress.done < 1:
                checkpoint(round(progress.score - penalty, _DIGITS))

        # Many parameters can stand for one architecture, and training it again would give the same scores.
        with self._lock(name):
            if not (entry := next((each for each in self._run.entries("trial") if each["id"] == name), None)):
                curve = self._train(genes, report)
                scores = {"score": curve[-1], "reward": curve[-1] - penalty, "curve": curve}
                entry = self._record(id=name, **scores, **cost._asdict(), genes=genes.tolist())
        figures = {"default": round(entry["reward"], _DIGITS), "score": round(entry["score"], _DIGITS)}
        return figures | cost._asdict() | {"changed": int(np.sum(genes != wanted)), "id": name}

    def _train(self, genes: Genes, report: Callable[[Progress], None]) -> list[float]:
        from archscout.runs.searching.player import open_player  # This imports TensorFlow.

        player = open_player(open_workshop(self._run, load_inputs(self._run)))
        outcome = player.play(Round(1, None, genes[None]), report)
        if outcome.failure:
            raise SearchError(outcome.failure)
        return outcome.curve

    def _record(self, **facts: Any) -> Entry:
        """Keep the run's architecture and its front up to date, so that `train --arch` takes them at any time."""
        run, decisions = self._run, self._decisions
        with self._lock("record"):
            entry, trials = run.journal().add("trial", **facts), run.entries("trial")
            write_architecture(run.path, self._architecture(max(trials, key=lambda each: each["reward"])), decisions)
            front, width = front_of(trials, self._settings.cost.key), self._settings.grid.width[0]
            kept = [run.path / keep_point(run, self._architecture(each), decisions, width)["folder"] for each in front]
            for overtaken in set(kept[0].parent.glob(f"*{width_suffix(run, width)}")) - set(kept):
                shutil.rmtree(overtaken)
        return entry

    def _architecture(self, entry: Entry) -> Architecture:
        return from_genes(self._settings.space, np.array(entry["genes"], np.int32), self._settings.network)

    def _lock(self, name: str) -> filelock.BaseFileLock:
        (folder := self._run.path / "checkpoint").mkdir(exist_ok=True)
        return filelock.FileLock(folder / f"{name}.lock")

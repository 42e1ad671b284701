"""The files through which the tuner, the trials and the worker of one NNI experiment talk.

They lie in the experiment's own folder. Each has one writer and is replaced whole. Trials import this module every
round, so it stays light.
"""

import os
from pathlib import Path
from typing import Any

from archscout.files import read_json, write_json

POLL_SECONDS = 0.05
FINISHING_SECONDS = 7.5  # from the last outcome until the report is written and NNI has stopped

_FOLDER = "archscout"


class Mailbox:
    def __init__(self, experiment_folder: Path) -> None:
        self.experiment_folder, self._folder = experiment_folder, experiment_folder / _FOLDER
        self.plan_path = self._folder / "plan.npz"
        self.worker_log = self._folder / "worker.log"
        self.worker_lock = self._folder / "worker.lock"

    @classmethod
    def of_this_tuner(cls) -> "Mailbox":
        return cls(Path(os.environ["NNI_CHECKPOINT_DIRECTORY"]).parent)

    @classmethod
    def of_this_trial(cls) -> "Mailbox":
        for folder in Path(os.environ.get("NNI_SYS_DIR", "/")).parents:
            if (folder / _FOLDER).is_dir():
                return cls(folder)
        raise SystemExit("This trial needs archscout's tuner. Start it with `nnictl create --config config.yml`.")

    def post(self, name: str, **content: Any) -> None:
        """The tuner posts `run` and `due`, the round to play. The worker posts `progress`, `outcome` and `failure`.

        A `due` that says how many `seconds` are used asks for the stages after the search, as one last round.
        """
        write_json(self._folder / f"{name}.json", content)

    def read(self, name: str) -> dict[str, Any]:
        return read_json(self._folder / f"{name}.json") or {}

    def reports(self, number: int | None) -> list[dict[str, Any]]:
        """The worker's progress in that round so far."""
        progress = self.read("progress")
        return progress["reports"] if progress and progress["round"] == number else []

    def withdraw(self, name: str) -> None:
        (self._folder / f"{name}.json").unlink(missing_ok=True)

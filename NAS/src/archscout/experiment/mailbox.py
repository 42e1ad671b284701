"""The files through which the processes of one NNI experiment on one machine talk.

Each file is replaced whole. Every trial imports this module, so it stays light.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from archscout.files import read_json, replacing_folder, write_json

POLL_SECONDS = 0.05
FINISHING_SECONDS = 7.5  # from the last outcome until the report is written and NNI has stopped
RESULT = "result.npz"  # remote.cjs knows this name too
UNFIT = "No job can be done here."  # in a trial's last words, if its machine is to blame and not its job

# The lead has all of the manager's machine, and the run's folder. Several hands each have a share of a machine.
Role = Literal["lead", "hand"]


class Job:
    """A round, one candidate's training, or the stages after the search. It is a folder while it is wanted."""

    def __init__(self, folder: Path) -> None:
        self.number, self._folder = int(folder.name), folder
        self.result_path = folder / RESULT

    def post(self, order: dict[str, Any]) -> None:
        with replacing_folder(self._folder) as draft:
            (draft / "order.json").write_text(json.dumps(order))
            (draft / f"for-{order['role']}").touch()

    def withdraw(self) -> None:
        (self._folder / "order.json").unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def order(self) -> dict[str, Any]:
        return read_json(self._folder / "order.json") or {}

    @property
    def is_wanted(self) -> bool:
        return (self._folder / "order.json").exists()

    def needs(self, role: Role) -> bool:
        return (self._folder / f"for-{role}").exists() and not (self._folder / "ending.json").exists()

    def claim(self, worker: str) -> bool:
        """Of the workers that try, one succeeds."""
        with suppress(FileExistsError, FileNotFoundError):
            (self._folder / "claim").symlink_to(worker)
            return True
        return False

    @property
    def claimant(self) -> str | None:
        with suppress(FileNotFoundError):
            return str((self._folder / "claim").readlink())
        return None

    def report(self, reports: list[dict[str, Any]]) -> None:
        write_json(self._folder / "progress.json", {"reports": reports})

    @property
    def reports(self) -> list[dict[str, Any]]:
        return (read_json(self._folder / "progress.json") or {}).get("reports", [])

    def end(self, metric: dict[str, Any], failure: str | None) -> None:
        """What its trial is to say. Any result is in place by now."""
        write_json(self._folder / "ending.json", {"metric": metric, "failure": failure})

    @property
    def ending(self) -> dict[str, Any]:
        return read_json(self._folder / "ending.json") or {}


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self.folder, self._jobs = folder, folder / "jobs"
        self.parcel = folder / "parcel"  # remote.cjs waits for it
        # Trainings that the lead wants from the hands, and their results.
        self.requests, self.answers = folder / "requests", folder / "answers"

    @classmethod
    def of_experiment(cls, experiment_folder: Path) -> "Mailbox":
        return cls(experiment_folder / "archscout")

    @classmethod
    def of_this_tuner(cls) -> "Mailbox":
        return cls.of_experiment(Path(os.environ["NNI_CHECKPOINT_DIRECTORY"]).parent)

    def job(self, number: int) -> Job:
        return Job(self._jobs / str(number))

    def jobs(self) -> list[Job]:
        """The oldest first."""
        return sorted(map(Job, self._jobs.glob("[0-9]*")), key=lambda job: job.number)

    def log_of(self, worker: str) -> Path:
        return self.folder / f"{worker}.log"

    def post(self, name: str, /, **content: Any) -> None:
        """`run` says what the workers work on, and `failure` why none of them can go on.

        `attempt` is the training that the lead is at, and `death` how the lead last died.
        """
        write_json(self.folder / f"{name}.json", content)

    def read(self, name: str) -> dict[str, Any]:
        return read_json(self.folder / f"{name}.json") or {}

    def withdraw(self, name: str) -> None:
        (self.folder / f"{name}.json").unlink(missing_ok=True)

    def clear(self) -> None:
        """Of all but the run and the logs. A resumed experiment goes on from the run's folder alone."""
        for folder in self._jobs, self.parcel, self.requests, self.answers:
            shutil.rmtree(folder, ignore_errors=True)
        for name in "failure", "attempt", "death":
            self.withdraw(name)

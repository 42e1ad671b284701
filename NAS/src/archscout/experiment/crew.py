"""The workers of one machine: starts them, gives each its share, and accounts for those that die.

On the manager's machine the tuner tends them. On a remote one this module is a program, which the first trial starts.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import filelock
import psutil

from archscout.cores import confine, visible_gpus
from archscout.experiment.mailbox import POLL_SECONDS, Job, Mailbox, Role
from archscout.experiment.processes import how_it_ended, is_alive

_MOST_FALSE_STARTS = 3
# When a machine shuts down its processes die one by one, and the first are not to blame for it.
_MOURNING_SECONDS = 1.0


class Crew:
    """A worker starts when there is a job for it, or earlier with `muster`. It leaves when it has long had none."""

    def __init__(self, mailbox: Mailbox, hands: int, environment: Mapping[str, str]) -> None:
        self._mailbox, self._environment = mailbox, environment
        self._names: dict[Role, list[str]] = {"lead": ["worker"], "hand": [f"worker-{n + 1}" for n in range(hands)]}
        self.gpus = visible_gpus(environment) if hands else []
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._false_starts = 0

    def muster(self, role: Role, count: int | None = None) -> None:
        names = self._names[role]
        for place, name in enumerate(names):
            if name not in self._running and len(self._running.keys() & names) < (count or len(names)):
                self._start(name, role, place)

    def tend(self) -> None:
        for name, process in list(self._running.items()):
            if (status := process.poll()) is not None:
                del self._running[name]
                if status or self._unfinished_by(name):  # A user's function may call sys.exit().
                    self._account_for(name, status)
        jobs = self._mailbox.jobs()
        if any(job.claimant for job in jobs):
            self._false_starts = 0
        for role in self._names:
            if (count := sum(job.needs(role) for job in jobs)) and not self._mailbox.read("failure"):
                self.muster(role, count)

    def dismiss(self) -> None:
        while self._running:
            process = self._running.popitem()[1]
            process.kill()
            process.wait()

    def _start(self, name: str, role: Role, place: int) -> None:
        gpu = {"CUDA_VISIBLE_DEVICES": self.gpus[place % len(self.gpus)]} if self.gpus else {}
        arguments = str(self._mailbox.folder), role, name, str(os.getpid())
        with self._mailbox.log_of(name).open("ab") as log:
            process = self._running[name] = subprocess.Popen(
                [sys.executable, "-m", "archscout.experiment.worker", *arguments],
                env={**self._environment, **gpu},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if role == "hand":
            confine(process.pid, place, len(self._names[role]))

    def _unfinished_by(self, name: str) -> Job | None:
        return next((job for job in self._mailbox.jobs() if job.claimant == name and not job.ending), None)

    def _account_for(self, name: str, status: int) -> None:
        mailbox = self._mailbox
        if mailbox.read("failure"):
            return
        time.sleep(_MOURNING_SECONDS)
        cause = f"The training process {how_it_ended(status)}. Its log is {mailbox.log_of(name)}"
        mailbox.post("death", cause=cause)
        if unfinished := self._unfinished_by(name):
            unfinished.end({}, cause)
            return
        self._false_starts += 1
        if self._false_starts >= _MOST_FALSE_STARTS:
            mailbox.post("failure", message=cause, user_error=False)


def lock_of_the_crew(mailbox: Mailbox) -> filelock.BaseFileLock:
    return filelock.FileLock(mailbox.folder / "crew.lock", timeout=0)


def main(mailbox: Mailbox, hands: int, keeper: psutil.Process) -> None:
    with suppress(filelock.Timeout), lock_of_the_crew(mailbox):
        for job in mailbox.jobs():
            if job.claimant and not job.ending:
                job.end({}, "The training process ended, as the one that tended it was killed.")
        crew = Crew(mailbox, hands, os.environ)
        while is_alive(keeper):
            crew.tend()
            time.sleep(2 * POLL_SECONDS)
        crew.dismiss()
        shutil.rmtree(mailbox.folder / "jobs", ignore_errors=True)


if __name__ == "__main__":
    main(Mailbox(Path(sys.argv[1])), int(sys.argv[2]), psutil.Process(int(sys.argv[3])))

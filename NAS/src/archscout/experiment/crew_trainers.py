"""Who trains the shortlist and the grid under NNI, as the lead sees it."""

import shutil
import time
import uuid
from dataclasses import asdict

from archscout.cores import usable_cores
from archscout.experiment.mailbox import POLL_SECONDS, Mailbox
from archscout.files import write_json
from archscout.runs.candidates import Candidate
from archscout.runs.record.stored import load_arrays
from archscout.runs.stages.trainers import Result, Task, ThisProcess, Trainers
from archscout.runs.workshop import Workshop
from archscout.spaces.settings import NetworkSettings


class TheLeadAlone(ThisProcess):
    """It leaves word of each training, so that one which kills it fails alone when another lead takes over."""

    def __init__(self, shop: Workshop, mailbox: Mailbox) -> None:
        super().__init__(shop)
        self._mailbox = mailbox

    def take(self) -> tuple[Task, Result]:
        mailbox, task = self._mailbox, self._task
        if mailbox.read("attempt") == task.candidate:
            result = Result.failed(task, mailbox.read("death")["cause"])
        else:
            mailbox.post("attempt", **task.candidate)
            result = super().take()[1]
        mailbox.withdraw("attempt")
        return task, result


class Hands(Trainers):
    """The tuner makes a trial of each request. `share_cores` says that the hands split this machine's."""

    elsewhere = True

    def __init__(self, shop: Workshop, mailbox: Mailbox, count: int, share_cores: bool) -> None:
        super().__init__(shop)
        self._mailbox, self.at_once = mailbox, count
        if share_cores:
            cores, lanes = usable_cores(), shop.settings.training.lanes
            self.slowness = min(cores, lanes) / min(cores / count, lanes)
        self._out: dict[str, Task] = {}
        self._compiled: set[NetworkSettings] = set()
        for folder in mailbox.requests, mailbox.answers:  # An earlier lead may have died.
            shutil.rmtree(folder, ignore_errors=True)

    def give(self, task: Task) -> None:
        self._out[name := uuid.uuid4().hex] = task
        write_json(self._mailbox.requests / f"{name}.json", asdict(task))

    def take(self) -> tuple[Task, Result]:
        while True:
            for name in self._out:
                if stored := load_arrays(answer := self._mailbox.answers / f"{name}.npz"):
                    answer.unlink()
                    task, result = self._out.pop(name), Result.from_stored(*stored)
                    self._learn(Candidate.from_json(self._shop.settings.space, task.candidate), result)
                    return task, result
            time.sleep(POLL_SECONDS)

    def compiling_seconds(self, candidate: Candidate) -> float:
        return 0.0 if self._shop.network_of(candidate) in self._compiled else super().compiling_seconds(candidate)

    def _learn(self, candidate: Candidate, result: Result) -> None:
        if result.work:
            self._shop.note_speed(candidate, result.work, result.seconds / self.slowness)
        if result.compiled:
            self._compiled.add(self._shop.network_of(candidate))

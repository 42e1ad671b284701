"""The tuner's jobs that are out: which need a trial, and what became of each."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from archscout.errors import DamagedError, SearchError, rebuild_failure
from archscout.experiment.mailbox import UNFIT, Mailbox, Role
from archscout.experiment.manager import Manager
from archscout.experiment.orders import load_result
from archscout.files import replacing
from archscout.runs.record.folder import Run
from general_controller.nni_manager import Trial

_MOST_ATTEMPTS = 3


@dataclass(eq=False)
class Errand:
    """A job, over however many attempts it takes. Each attempt has a number and a trial of its own."""

    role: Role
    kind: str
    content: dict[str, Any]
    shown: dict[str, Any]  # the trial's parameters
    done: Callable[[dict[str, Any], dict[str, Any]], None]  # takes the result's facts and arrays
    # A candidate fails alone, with a cause, or is stopped after its intermediate results. Anything else is tried again.
    failed: Callable[[str], None] | None = None
    stopped: Callable[[list[dict[str, float]]], None] | None = None
    listed: bool = True  # whether it has a trial. If not, the tuner looks out for its end.
    number: int = 0
    offered: bool = False
    causes: list[str] = field(default_factory=list)
    last_attempt: dict[str, Any] | None = None  # the candidate that was in training when it last failed

    @property
    def order(self) -> dict[str, Any]:
        return {"role": self.role, "kind": self.kind, "content": self.content}


class Dispatch:
    """A job for a `remote` machine travels in its trial. One for this machine starts at once, before its trial."""

    def __init__(self, run: Run, mailbox: Mailbox, manager: Manager, remote: bool) -> None:
        self._run, self._mailbox, self._manager, self._remote = run, mailbox, manager, remote
        earlier = manager.trials()
        self._trials, self.out = len(earlier), list[Errand]()
        self.next_number = 1 + max((trial.parameters.get("job", 0) for trial in earlier), default=0)

    def limit_reached(self) -> str | None:
        return self._manager.limit_reached(self._trials + sum(each.listed and not each.offered for each in self.out))

    def add(self, errand: Errand) -> None:
        errand.number, errand.offered = self.next_number, False
        self.next_number += 1
        self.out.append(errand)
        if not self._travels(errand):
            self._mailbox.job(errand.number).post(errand.order)

    def drop(self, errand: Errand) -> None:
        self.out.remove(errand)
        self._mailbox.job(errand.number).withdraw()

    def next_trial(self) -> dict[str, Any] | None:
        if (errand := next((each for each in self.out if each.listed and not each.offered), None)) is None:
            return None
        errand.offered = True
        self._trials += 1
        order = {"order": json.dumps(errand.order)} if self._travels(errand) else {}
        return {**errand.shown, "job": errand.number, **order}

    def trial_ended(self, number: Any) -> None:
        """With a metric or without. News of a job that is no longer out is ignored."""
        if (errand := next((each for each in self.out if each.number == number), None)) is None:
            return
        trial = self._manager.trial_for(number) if self._travels(errand) else None
        if self._take_result(errand, trial):
            return
        trial = self._manager.trial_for(number)
        if trial.status in ("EARLY_STOPPED", "USER_CANCELED"):
            self._was_cancelled(errand, trial)
        elif trial.status == "FAILED":
            cause = self._manager.last_words(trial) or "Its trial was killed, perhaps as memory ran out."
            self._has_failed(errand, cause)
        else:  # The machine was lost, before or after the job's end, through no fault of the job.
            self._run.note("A remote machine was lost, and its job was given to another.")
            self._try_again(errand, "Its machine was lost.")
        self._forget_files(trial)

    def look_out(self) -> None:
        """For what no trial would tell."""
        self._raise_any_failure()
        for errand in [each for each in self.out if not each.listed]:
            if (ending := self._mailbox.job(errand.number).ending) and not self._take_result(errand, None):
                self._has_failed(errand, ending["failure"])

    def _travels(self, errand: Errand) -> bool:
        return self._remote and errand.role == "hand"

    def _take_result(self, errand: Errand, remote_trial: Trial | None) -> bool:
        """Whether there was one."""
        path = self._mailbox.job(errand.number).result_path
        if remote_trial and (fetched := self._manager.result_of(remote_trial)):
            with replacing(path) as draft:
                draft.write_bytes(fetched)
            self._forget_files(remote_trial)
        try:
            result = load_result(path, errand.kind)
        except DamagedError:
            self._has_failed(errand, "Its result came back damaged, or with numbers that no training gives.")
            return True
        if result is None:
            return False
        self.drop(errand)
        self._run.add_once("device", device=result.device)
        errand.done(result.facts, result.arrays)
        return True

    def _was_cancelled(self, errand: Errand, trial: Trial) -> None:
        """There is no need to wait for the worker, which abandons a round as soon as its job is withdrawn."""
        if errand.stopped:
            self.drop(errand)
            errand.stopped(self._manager.intermediate_results(trial))
        else:
            self._has_failed(errand, "Its trial was cancelled.")

    def _has_failed(self, errand: Errand, cause: str) -> None:
        self._raise_any_failure()
        if UNFIT in cause:  # That machine would fail candidate after candidate, and so cut the search short.
            raise SearchError(f"{cause} Mend that machine, and resume.")
        if errand.failed:
            self.drop(errand)
            errand.failed(cause)
        else:
            self._try_again(errand, cause)

    def _try_again(self, errand: Errand, cause: str) -> None:
        # A lead that dies of a candidate has got somewhere, as the next one passes that candidate over.
        # The note of that candidate stays if no lead comes to it again, so it excuses only one death.
        if (attempt := self._mailbox.read("attempt")) in (None, errand.last_attempt):
            errand.causes.append(cause)
        errand.last_attempt = attempt
        if len(errand.causes) >= _MOST_ATTEMPTS:
            raise SearchError(f"{len(errand.causes)} trials in a row failed. The last said: {cause}")
        self.drop(errand)
        self.add(errand)

    def _raise_any_failure(self) -> None:
        """An error that a worker itself met would only come again. A process that died may do better next time."""
        if failure := self._mailbox.read("failure"):
            raise rebuild_failure(failure)

    def _forget_files(self, trial: Trial) -> None:
        """The copies that NNI made in fetching. It fetches logs anew whenever they are asked for."""
        shutil.rmtree(self._mailbox.folder.parent / "trials" / trial.job, ignore_errors=True)

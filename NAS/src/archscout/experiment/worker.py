"""The one process that trains, in the search and after it, so that no trial has to import TensorFlow or compile."""

import os
import sys
import threading
import time
from dataclasses import asdict
from pathlib import Path

import filelock
import psutil

from archscout.console import load_keras_quietly
from archscout.errors import describe_failure
from archscout.experiment.mailbox import FINISHING_SECONDS, POLL_SECONDS, Mailbox
from archscout.experiment.manager import is_alive
from archscout.runs.folder import Run, load_arrays
from archscout.runs.opening import load_inputs
from archscout.runs.rounds import Progress, Round

# NNI's own limits can end an experiment without telling the tuner. A later trial would start a new worker.
_IDLE_SECONDS = 120


def main(mailbox: Mailbox, manager: psutil.Process) -> None:
    threading.Thread(target=_exit_when_unwanted, args=(mailbox, manager), daemon=True).start()
    with filelock.FileLock(mailbox.worker_lock):
        try:
            _play_rounds(mailbox)
        except Exception as error:
            mailbox.post("failure", **describe_failure(error))
            raise


def _play_rounds(mailbox: Mailbox) -> None:
    # Slow, so these wait until the lock is held and the watch is on.
    load_keras_quietly()
    from archscout.runs.modalities import open_workshop
    from archscout.runs.pipeline import run_later_stages
    from archscout.runs.player import open_player

    run = Run(Path(mailbox.read("run")["path"]))
    shop = open_workshop(run, load_inputs(run))
    player = open_player(shop, given_up=lambda number: mailbox.read("due").get("round", 0) > number)
    played, idle_since = 0, time.monotonic()
    reports: list[dict[str, float]] = []

    def report(progress: Progress) -> None:
        reports.append(asdict(progress))
        mailbox.post("progress", round=progress.round, reports=reports)

    while time.monotonic() - idle_since < _IDLE_SECONDS:
        due = mailbox.read("due")
        if "seconds" in due:
            run_later_stages(shop, time.time() - due["seconds"], FINISHING_SECONDS)
            mailbox.post("outcome", round=due["round"], validation_accuracy=run.findings()["validation_accuracy"])
            return
        if due.get("round", 0) > played and (stored := load_arrays(mailbox.plan_path)):
            plan = Round(**stored[0], **stored[1])
            reports.clear()
            mailbox.post("outcome", **asdict(player.play(plan, report)))
            played, idle_since = plan.number, time.monotonic()
        time.sleep(POLL_SECONDS)


def _exit_when_unwanted(mailbox: Mailbox, manager: psutil.Process) -> None:
    """`nnictl stop` does not know of this process. Leaving mid-round is safe, as every file is replaced whole."""
    while is_alive(manager) and mailbox.read("due"):
        time.sleep(5 * POLL_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    main(Mailbox(Path(sys.argv[1])), psutil.Process(int(sys.argv[2])))

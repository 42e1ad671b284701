"""One round as an NNI trial. The worker does the work; the trial starts it if need be, and reports for it."""

import signal
import subprocess
import sys
import time
from typing import Any

import filelock
import nni

from archscout.experiment.mailbox import POLL_SECONDS, Mailbox
from archscout.experiment.manager import manager_process


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # This is how NNI cancels a trial, which needs no traceback.
    mailbox = Mailbox.of_this_trial()
    number = nni.get_next_parameter()["round"]
    worker, reported = None, 0
    while True:
        # Looked at before the outcome, which a worker posts before it leaves.
        gone = not _worker_holds_lock(mailbox) and (worker is None or worker.poll() is not None)
        outcome, due = mailbox.read("outcome"), mailbox.read("due")
        if finished := outcome.get("round") == number:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Too late: an assessor would only lose the result.
        for report in mailbox.reports(number)[reported:]:
            nni.report_intermediate_result(_intermediate(report))
            reported += 1
        if finished and outcome.get("failure"):
            sys.exit(outcome["failure"])
        if finished:
            nni.report_final_result(_final(outcome))
            return
        if failure := mailbox.read("failure"):
            sys.exit(failure["message"])
        if due.get("round") != number:
            # After `nnictl resume`, two trials can stand for one round. The other one has reported it.
            return
        if gone and worker:
            sys.exit(f"The training process ended with status {worker.returncode}. Its log is {mailbox.worker_log}")
        if gone:
            worker = _start_worker(mailbox)
        time.sleep(2 * POLL_SECONDS)


def _intermediate(report: dict[str, Any]) -> dict[str, Any]:
    return {"default": round(report["score"], 4), "loss": round(report["loss"], 4)}


def _final(outcome: dict[str, Any]) -> dict[str, Any]:
    """`default` is the favourite's shared-weight score and `top` the best candidate's, if time allowed for them.

    A stand-alone candidate's is its last validation score. In the last trial, which trains the model, it is that
    model's validation accuracy. That trial has no intermediate results, so no assessor can cancel it.
    """
    if "validation_accuracy" in outcome:
        return {"default": round(outcome["validation_accuracy"], 4), "round": outcome["round"]}
    figures = {
        "default": next(iter(outcome["contender_scores"] or outcome["scores"]), None),
        "top": outcome["top_candidate_score"],
        "loss": outcome["loss"],
        "passes": outcome["passes"],
    }
    return {name: round(value, 4) for name, value in figures.items() if value is not None} | {"round": outcome["round"]}


def _worker_holds_lock(mailbox: Mailbox) -> bool:
    try:
        with filelock.FileLock(mailbox.worker_lock, timeout=0):
            return False
    except filelock.Timeout:
        return True


def _start_worker(mailbox: Mailbox) -> subprocess.Popen[bytes]:
    """From a trial rather than the tuner, whose children see no GPU."""
    arguments = [str(mailbox.experiment_folder), str(manager_process().pid)]
    with mailbox.worker_log.open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-m", "archscout.experiment.worker", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


if __name__ == "__main__":
    main()

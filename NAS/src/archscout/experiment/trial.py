"""One job as an NNI trial. A long-lived worker on the same machine does the work, and the trial reports for it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock

from archscout.experiment.crew import lock_of_the_crew
from archscout.experiment.light_nni import import_nni
from archscout.experiment.mailbox import POLL_SECONDS, RESULT, UNFIT, Job, Mailbox
from archscout.experiment.processes import keeper_process, leave_with
from archscout.files import read_json

nni = import_nni()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # This is how NNI cancels a trial, which needs no traceback.
    if os.environ.get("NNI_PLATFORM") == "remote":
        leave_with(keeper := keeper_process().pid)
        _on_a_remote_machine(nni.get_next_parameter(), keeper)
        return
    mailbox = _mailbox_of_the_tuner()
    leave_with(keeper_process().pid)
    # After `nnictl resume`, NNI repeats the trials that were running. Their jobs are gone, and have new trials.
    job = mailbox.job(nni.get_next_parameter().get("job", 0))
    _conclude(job, _follow(mailbox, job, lambda: None))


def _mailbox_of_the_tuner() -> Mailbox:
    for folder in Path(os.environ.get("NNI_SYS_DIR", "/")).parents:
        if (mailbox := Mailbox.of_experiment(folder)).folder.is_dir():
            return mailbox
    sys.exit("This trial needs archscout's tuner. Start it with `nnictl create --config config.yml`.")


def _on_a_remote_machine(parameters: dict[str, Any], keeper: int) -> None:
    """The working folder is the parcel. The job comes in the parameters, and its result stays for NNI to fetch."""
    terms, mailbox = read_json(Path("parcel.json")), Mailbox(Path(f"mailbox-{keeper}").absolute())
    if parameters["job"] < terms["first_job"]:  # from before a resume
        return
    job, crew = mailbox.job(parameters["job"]), None

    def cancel(*_: object) -> None:
        job.withdraw()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # NNI lists a trial as stopped only if its signal ends it.
        signal.raise_signal(signal.SIGINT)

    def see_to_the_crew() -> None:
        nonlocal crew
        if crew is None or crew.poll() is not None:
            crew = _start_crew_if_there_is_none(mailbox, terms["hands"], keeper)

    signal.signal(signal.SIGINT, cancel)
    mailbox.post("run", parcel=str(Path.cwd()))
    job.post(json.loads(parameters["order"]))
    ending = _follow(mailbox, job, see_to_the_crew)
    if job.result_path.exists():
        shutil.move(job.result_path, Path(os.environ["NNI_OUTPUT_DIR"], RESULT))
    job.withdraw()
    _conclude(job, ending, f"On {socket.gethostname()}: ")


def _follow(mailbox: Mailbox, job: Job, meanwhile: Callable[[], None]) -> dict[str, Any]:
    """Gives the job's ending, which is empty if it was withdrawn."""
    reported = 0
    while job.is_wanted:
        if ending := job.ending:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Too late: an assessor would only lose the result.
        for report in job.reports[reported:]:
            figures = {"default": report["score"], "loss": report["loss"], "done": report["done"]}
            nni.report_intermediate_result({name: round(value, 4) for name, value in figures.items()})
            reported += 1
        if ending:
            return ending
        if failure := mailbox.read("failure"):
            return {"failure": f"{UNFIT} {failure['message']}"}
        meanwhile()
        time.sleep(2 * POLL_SECONDS)
    return {}


def _conclude(job: Job, ending: dict[str, Any], place: str = "") -> None:
    if ending.get("failure"):
        sys.exit(place + " ".join(ending["failure"].splitlines()))
    if ending:
        nni.report_final_result(ending["metric"] | {"job": job.number})


def _start_crew_if_there_is_none(mailbox: Mailbox, hands: int, keeper: int) -> subprocess.Popen[bytes] | None:
    try:
        lock_of_the_crew(mailbox).acquire().lock.release()
    except filelock.Timeout:
        return None
    with mailbox.log_of("crew").open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-m", "archscout.experiment.crew", str(mailbox.folder), str(hands), str(keeper)],
            env={"MALLOC_ARENA_MAX": "2", **os.environ},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


if __name__ == "__main__":
    main()

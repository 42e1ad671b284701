"""A process that trains, job after job, so that no trial has to import TensorFlow or compile."""

import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import cast

from archscout.console import load_keras_quietly
from archscout.errors import describe_failure
from archscout.experiment.mailbox import POLL_SECONDS, Job, Mailbox, Role
from archscout.experiment.orders import save_result
from archscout.experiment.parcel import parcel_inputs, parcel_run
from archscout.experiment.processes import leave_with
from archscout.runs.opening import load_inputs
from archscout.runs.record.folder import Run

# It then gives back its memory. A later job starts another.
_IDLE_SECONDS = 300


def main(mailbox: Mailbox, role: Role, name: str, owner: int) -> None:
    about = mailbox.read("run")
    parcel = Path(about["parcel"]) if "parcel" in about else None
    run = parcel_run(parcel) if parcel else Run(Path(about["path"]), about["changes"])
    with nullcontext() if parcel else run.assisting():
        leave_with(owner)
        load_keras_quietly(run.settings.backend)
        from archscout.experiment.jobs import Jobs
        from archscout.networks.backend import describe_device
        from archscout.runs.modalities import open_workshop

        jobs = Jobs(open_workshop(run, parcel_inputs(parcel) if parcel else load_inputs(run)), mailbox)
        while job := _next_job(mailbox, role, name):
            if order := job.order:
                try:
                    done = jobs.carry_out(job, order)
                    save_result(job.result_path, done, describe_device())
                    job.end(done.metric, done.failure)
                except FileNotFoundError:
                    if job.is_wanted:  # Otherwise its folder has just been removed, from under a file in the making.
                        raise
            if not job.is_wanted:
                job.withdraw()  # with anything that was written since


def _next_job(mailbox: Mailbox, role: Role, name: str) -> Job | None:
    give_up_at = time.monotonic() + _IDLE_SECONDS
    while time.monotonic() < give_up_at:
        if job := next((job for job in mailbox.jobs() if job.needs(role) and job.claim(name)), None):
            return job
        time.sleep(POLL_SECONDS)
    return None


if __name__ == "__main__":
    folder, role, name, owner = sys.argv[1:]
    try:
        main(Mailbox(Path(folder)), cast(Role, role), name, int(owner))
    except Exception as error:
        Mailbox(Path(folder)).post("failure", **describe_failure(error))
        raise

"""Runs a prepared run under NNI, shows its progress, and leaves no process behind."""

import importlib.util
import os
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import requests
import yaml

from archscout.console import console
from archscout.errors import SearchError, UserError, rebuild_failure
from archscout.experiment.loopback import prepare_environment
from archscout.experiment.mailbox import Mailbox
from archscout.experiment.manager import Manager
from archscout.experiment.processes import LAUNCHER, is_alive, is_manager
from archscout.files import read_json, write_text
from archscout.runs.display import Display
from archscout.runs.record.folder import Run
from archscout.runs.record.journal import Journal
from archscout.runs.searching.rounds import Progress
from archscout.runs.settings import Settings

_FIRST_PORT = 8080
_POLL_SECONDS = 0.25
_STOP_SECONDS = 10


def needs_nni(settings: Settings) -> bool:
    """Whether the settings ask for what only NNI's training services can do."""
    return settings.workers > 1


def choose_port(wanted: int | None) -> int:
    """Check that NNI can run here, and give the port for its web UI: the wanted one, or the first free from 8080."""
    if importlib.util.find_spec("nni") is None:
        raise UserError("NNI is not installed, and exists for x86-64 only. Leave out --nni and --workers.")
    if " " in sys.executable:
        raise UserError(
            f"NNI cannot start from {sys.executable}, as it has a space. Move it, or leave out --nni and --workers."
        )
    if wanted is not None and not 1 <= wanted <= 65_535:
        raise UserError(f"--port must be from 1 to 65535, but is {wanted}.")
    for port in [wanted] if wanted else range(_FIRST_PORT, _FIRST_PORT + 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise UserError(f"Port {port} is in use or not allowed. Choose another with --port.")


def run_under_nni(run: Run, started: float, port: int) -> dict[str, Any]:
    """The stages that the run has yet to finish. The caller holds its lock."""
    journal = run.journal()
    deque(journal.follow(), maxlen=0)  # What an earlier command met is over.
    with Display(run, started) as display, _experiment(run, started, port) as manager:
        experiment = manager.get("experiment")
        console.print(f"NNI's web UI is at {manager.address} while the search runs.")
        _follow(journal, manager, Mailbox.of_experiment(Path(experiment["logDir"])), display)
    console.print(f"To open the web UI again: {Path(sys.executable).with_name('nnictl')} view {experiment['id']}")
    if run.stages_left() or run.latest_entry()["event"] != "end":  # The end may be an earlier command's.
        raise SearchError(
            f"NNI ended the experiment before the search was over. Its logs are in {experiment['logDir']}"
        )
    return dict(read_json(run.result_path))


def _follow(journal: Journal, manager: Manager, mailbox: Mailbox, display: Display) -> None:
    while True:
        try:
            state = manager.get("check-status")
        except requests.Timeout:  # It is there, but the machine is swapping or has slept.
            state = {"status": "RUNNING"}
        except requests.RequestException:
            state = {"status": "STOPPED"}
        for entry in journal.read_new():
            if entry["event"] == "failure":
                raise rebuild_failure(entry)
        if state["status"] == "ERROR":
            raise SearchError(f"{' '.join(state['errors'])} NNI's logs are in {mailbox.folder.with_name('log')}")
        if state["status"] in ("DONE", "STOPPING", "STOPPED"):
            return
        if latest := [report for job in mailbox.jobs() for report in job.reports[-1:]]:
            display.show_training(Progress(**latest[0]))
        time.sleep(_POLL_SECONDS)


@contextmanager
def _experiment(run: Run, started: float, port: int) -> Iterator[Manager]:
    config = {
        "experimentName": run.path.name,
        "searchSpace": {},
        "trialCommand": "python -m archscout.experiment.trial",
        "trialConcurrency": run.settings.workers,
        "nniManagerIp": "127.0.0.1",
        "tuner": {
            "className": "archscout.experiment.tuner.SearchTuner",
            "codeDirectory": ".",
            "classArgs": {"prepared": str(run.path), "changes": dict(run.changes), "started": started},
        },
        "trainingService": {"platform": "local"},
    }
    path = run.path / "nni.yml"
    write_text(path, yaml.safe_dump(config, sort_keys=False))
    environment = {**os.environ, LAUNCHER: str(os.getpid())}
    prepare_environment(environment)
    command = [sys.executable, "-m", "nni.tools.nnictl.nnictl", "create", "--config", str(path), "--port", str(port)]
    try:
        created = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if created.returncode:
            raise SearchError(f"NNI did not start. nnictl said:\n{created.stdout.strip()}")
        yield Manager(port)
    finally:
        _stop()


def _stop() -> None:
    """Ask the manager to stop, which records the experiment as stopped and ends the rest. Kill what then remains."""
    for process in processes_started_by(os.getpid()):
        with suppress(psutil.Error):
            if is_manager(process):
                process.terminate()
    give_up_at = time.monotonic() + _STOP_SECONDS
    while remaining := processes_started_by(os.getpid()):
        for process in remaining if time.monotonic() > give_up_at else []:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.1)


def processes_started_by(launcher: int) -> list[psutil.Process]:
    ours = str(launcher)
    every = psutil.process_iter(["environ"])
    return [process for process in every if (process.info["environ"] or {}).get(LAUNCHER) == ours and is_alive(process)]

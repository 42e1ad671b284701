"""Runs a prepared run under NNI, shows its progress, and leaves no process behind."""

import importlib.util
import os
import socket
import subprocess
import sys
import time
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
from archscout.experiment.manager import Manager, is_alive, is_manager
from archscout.files import read_json, write_text
from archscout.runs.display import Display
from archscout.runs.folder import Run
from archscout.runs.rounds import Progress
from archscout.runs.settings import Settings

_FIRST_PORT = 8080
_POLL_SECONDS = 0.5
_STOP_SECONDS = 10
# Every process of the experiment inherits this variable, which is how they are found at the end.
_LAUNCHER = "ARCHSCOUT_LAUNCHER_PID"


def needs_nni(settings: Settings) -> bool:
    """Whether the settings ask for what only NNI's training services can do."""
    return settings.workers > 1


def choose_port(wanted: int | None) -> int:
    """Check that NNI can run here, and give the port for its web UI: the wanted one, or the first free from 8080."""
    if importlib.util.find_spec("nni") is None:
        raise UserError("NNI is not installed, and exists for x86-64 only. Leave out --nni to search without it.")
    if " " in sys.executable:
        raise UserError(
            f"NNI cannot start from {sys.executable}, as the path has a space. Move it, or leave out --nni."
        )
    if wanted is not None and not 1 <= wanted <= 65_535:
        raise UserError(f"--port must be from 1 to 65535, but is {wanted}.")
    for port in [wanted] if wanted else range(_FIRST_PORT, _FIRST_PORT + 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise UserError(f"Port {port} is in use or not allowed. Choose another with --port.")


def run_under_nni(run: Run, started: float, port: int) -> dict[str, Any]:
    with Display(run, started) as display, _experiment(run, started, port) as manager:
        experiment = manager.get("experiment")
        console.print(f"NNI's web UI is at {manager.address} while the search runs.")
        _follow(run, manager, Mailbox(Path(experiment["logDir"])), display)
    console.print(f"To open the web UI again: {Path(sys.executable).with_name('nnictl')} view {experiment['id']}")
    if (result := read_json(run.result_path)) is None:
        raise SearchError(
            f"NNI ended the experiment before the search was over. Its logs are in {experiment['logDir']}"
        )
    return dict(result)


def _follow(run: Run, manager: Manager, mailbox: Mailbox, display: Display) -> None:
    journal = run.journal()
    while True:
        try:
            state = manager.get("check-status")
        except requests.RequestException:
            state = {"status": "STOPPED"}
        for entry in journal.read_new():
            if entry["event"] == "failure":
                raise rebuild_failure(entry)
        if state["status"] == "ERROR":
            raise SearchError(f"{' '.join(state['errors'])} NNI's logs are in {mailbox.experiment_folder / 'log'}")
        if state["status"] in ("DONE", "STOPPING", "STOPPED"):
            return
        if reports := mailbox.reports(mailbox.read("due").get("round")):
            display.show_training(Progress(**reports[-1]))
        time.sleep(_POLL_SECONDS)


@contextmanager
def _experiment(run: Run, started: float, port: int) -> Iterator[Manager]:
    config = {
        "experimentName": run.path.name,
        "searchSpace": {},
        "trialCommand": "python -m archscout.experiment.trial",
        "trialConcurrency": 1,
        "nniManagerIp": "127.0.0.1",
        "tuner": {
            "className": "archscout.experiment.tuner.SearchTuner",
            "codeDirectory": ".",
            "classArgs": {"prepared": str(run.path), "started": started},
        },
        "trainingService": {"platform": "local"},
    }
    path = run.path / "nni.yml"
    write_text(path, yaml.safe_dump(config, sort_keys=False))
    environment = {**os.environ, _LAUNCHER: str(os.getpid())}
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
    return [
        process for process in every if (process.info["environ"] or {}).get(_LAUNCHER) == ours and is_alive(process)
    ]

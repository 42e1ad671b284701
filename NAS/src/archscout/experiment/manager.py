"""NNI's manager: its REST interface, and its process."""

import json
import os
from typing import Any
from urllib.parse import urlsplit

import psutil
import requests

from archscout.runs.quantities import parse_duration

_TIMEOUT_SECONDS = 20
_TRIAL_START_SECONDS = 5


class Manager:
    def __init__(self, port: int, prefix: str = "") -> None:
        self.address = f"http://127.0.0.1:{port}{prefix}"
        self._session = requests.Session()
        self._session.trust_env = False  # A proxy has no business with loopback.

    @classmethod
    def of_this_tuner(cls) -> "Manager":
        channel = urlsplit(os.environ["NNI_TUNER_COMMAND_CHANNEL"])
        assert channel.port
        return cls(channel.port, channel.path.removesuffix("/tuner"))

    def get(self, path: str) -> Any:
        return self._request("GET", path).json()

    def change(self, update_type: str, **parameters: Any) -> None:
        experiment = self.get("experiment")
        experiment["params"].update(parameters)
        self._request("PUT", f"experiment?update_type={update_type}", json=experiment)

    def limit_reached(self) -> str | None:
        """The limit in NNI's own config, if there is one, that will keep it from starting another trial."""
        experiment = self.get("experiment")
        trials, duration = (experiment["params"].get(name) for name in ("maxTrialNumber", "maxExperimentDuration"))
        if trials and len(self.get("trial-jobs")) >= trials:
            return "maxTrialNumber"
        seconds = parse_duration(duration) if isinstance(duration, str) else duration
        if seconds and experiment["execDuration"] + _TRIAL_START_SECONDS > seconds:
            return "maxExperimentDuration"
        return None

    def cancelled(self, parameters: dict[str, Any]) -> bool:
        """Whether an assessor, `maxTrialDuration` or the user has cancelled a trial with these parameters."""
        jobs = (job for job in self.get("trial-jobs") if job["status"] in ("EARLY_STOPPED", "USER_CANCELED"))
        return any(json.loads(given)["parameters"] == parameters for job in jobs for given in job["hyperParameters"])

    def _request(self, method: str, path: str, **options: Any) -> requests.Response:
        response = self._session.request(
            method, f"{self.address}/api/v1/nni/{path}", timeout=_TIMEOUT_SECONDS, **options
        )
        response.raise_for_status()
        return response


def manager_process() -> psutil.Process:
    """The manager that started this tuner or trial."""
    return next(parent for parent in psutil.Process().parents() if is_manager(parent))


def is_manager(process: psutil.Process) -> bool:
    return "--experiment-id" in process.cmdline()


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def open_addresses(process: psutil.Process) -> list[str]:
    """Where the process listens for other machines."""
    listening = (connection.laddr for connection in process.net_connections() if connection.status == "LISTEN")
    return [f"{address[0]}:{address[1]}" for address in listening if address and address[0] not in ("127.0.0.1", "::1")]

"""NNI's manager: what a search asks of it, and its process."""

from typing import Any

import psutil

from archscout.runs.quantities import parse_duration
from general_controller.nni_manager import ManagerClient

_TRIAL_START_SECONDS = 5


class Manager(ManagerClient):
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
        statuses = {trial.status for trial in self.trials() if trial.parameters == parameters}
        return bool(statuses & {"EARLY_STOPPED", "USER_CANCELED"})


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

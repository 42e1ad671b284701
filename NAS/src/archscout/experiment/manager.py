"""What a search asks of NNI's manager."""

from contextlib import suppress
from typing import Any

import requests

from archscout.experiment.mailbox import RESULT
from archscout.runs.settings.quantities import parse_duration
from general_controller.nni_manager import ManagerClient, Trial

_TRIAL_START_SECONDS = 5
_FETCHING_SECONDS = 300


class Manager(ManagerClient):
    def limit_reached(self, trials: int) -> str | None:
        """The limit in NNI's own config, if there is one, that will keep it from starting a trial after this many."""
        experiment = self.get("experiment")
        most, duration = (experiment["params"].get(name) for name in ("maxTrialNumber", "maxExperimentDuration"))
        if most and trials >= most:
            return "maxTrialNumber"
        seconds = parse_duration(duration) if isinstance(duration, str) else duration
        if seconds and experiment["execDuration"] + _TRIAL_START_SECONDS > seconds:
            return "maxExperimentDuration"
        return None

    def trial_for(self, job: int) -> Trial:
        return next(trial for trial in reversed(self.trials()) if trial.parameters.get("job") == job)

    def intermediate_results(self, trial: Trial) -> list[Any]:
        return self.metrics(trial.job, "PERIODICAL")

    def result_of(self, trial: Trial) -> bytes | None:
        """Fetched from a remote machine by NNI, over SSH."""
        with suppress(requests.RequestException):
            response = self._request("GET", f"trial-file/{trial.job}/{RESULT}", timeout=_FETCHING_SECONDS)
            # NNI gives its own errors as text.
            return response.content if response.headers["Content-Type"] == "application/octet-stream" else None
        return None

    def last_words(self, trial: Trial) -> str | None:
        with suppress(requests.RequestException):
            text = self._request("GET", f"trial-file/{trial.job}/stderr").content.decode(errors="replace").strip()
            return None if text == "stderr is empty." else text.rpartition("\n")[2]
        return None

"""The REST interface of NNI's manager. Nothing here imports NNI."""

import json
import os
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

import requests

TUNER_CHANNEL = "NNI_TUNER_COMMAND_CHANNEL"  # set for a tuner that a manager has started

_TIMEOUT_SECONDS = 20


class Trial(NamedTuple):
    job: str
    status: str
    parameters: Any
    metric: str | None  # the final one, as `nni.dump` wrote it


class ManagerClient:
    def __init__(self, port: int, prefix: str = "") -> None:
        self.address = f"http://127.0.0.1:{port}{prefix}"
        self._session = requests.Session()
        self._session.trust_env = False  # A proxy has no business with loopback.

    @classmethod
    def of_this_tuner(cls) -> Self:
        channel = urlsplit(os.environ[TUNER_CHANNEL])
        assert channel.port
        return cls(channel.port, channel.path.removesuffix("/tuner"))

    def get(self, path: str) -> Any:
        return self._request("GET", path).json()

    def change(self, update_type: str, **parameters: Any) -> None:
        experiment = self.get("experiment")
        experiment["params"].update(parameters)
        self._request("PUT", f"experiment?update_type={update_type}", json=experiment)

    def start_no_more_trials(self) -> None:
        """NNI reaches DONE only by its own limits, not when a tuner has nothing more to propose."""
        self.change("MAX_TRIAL_NUM", maxTrialNumber=len(self.get("trial-jobs")))

    def trials(self) -> list[Trial]:
        """All that the experiment has started, in order, each with the metric that its parameters earned.

        NNI can hand one job's parameters to another that starts with it, and then lists the metric under the wrong
        one. A metric has the id of its real parameters, but ids start again after a resume.
        """
        jobs = sorted((job for job in self.get("trial-jobs") if job.get("hyperParameters")), key=_start)
        forms = {job["trialJobId"]: json.loads(job["hyperParameters"][0]) for job in jobs}
        with_id: dict[str, list[dict[str, Any]]] = {}
        for job in jobs:
            with_id.setdefault(str(forms[job["trialJobId"]]["parameter_id"]), []).append(job)
        metrics = {}
        for job in jobs:
            for final in (job.get("finalMetricData") or [])[:1]:
                owners = with_id.get(str(final["parameterId"]), [job])
                owner = min(owners, key=lambda other: abs(_start(other) - _start(job)))
                metrics[owner["trialJobId"]] = json.loads(final["data"])
        return [
            Trial(name, job["status"], form["parameters"], metrics.get(name))
            for job, (name, form) in zip(jobs, forms.items(), strict=True)
        ]

    def metrics(self, job: str, kind: str) -> list[Any]:
        """Of one trial, in order. NNI encodes each twice."""
        found = sorted(self.get(f"metric-data/{job}?type={kind}"), key=lambda metric: metric["sequence"])
        return [json.loads(json.loads(metric["data"])) for metric in found]

    def _request(self, method: str, path: str, timeout: float = _TIMEOUT_SECONDS, **options: Any) -> requests.Response:
        response = self._session.request(method, f"{self.address}/api/v1/nni/{path}", timeout=timeout, **options)
        response.raise_for_status()
        return response


def _start(job: dict[str, Any]) -> float:
    return float(job.get("startTime") or 0)

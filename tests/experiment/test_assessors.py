"""Stand-alone searches under a bare `nnictl`: a trial for each architecture."""

import json

from archscout.runs.record.folder import Run

STAND_ALONE = {"evaluator": "stand-alone", "time": None, "network": {"layers": 1, "width": 8}}
# Medianstop's verdict would depend on the scores, and whether it came in time on the machine.
STOPS_THE_FIRST = """
from nni.assessor import Assessor

class StopsTheFirst(Assessor):
    first = None

    def assess_trial(self, trial_job_id, trial_history):
        self.first = self.first or trial_job_id
        return trial_job_id != self.first
"""


def statuses(lab):
    return [job["status"] for job in sorted(lab.manager.get("trial-jobs"), key=lambda job: job["sequenceId"])]


def test_an_assessor_stops_a_training_and_the_search_goes_on(lab):
    (lab.folder / "stopping.py").write_text(STOPS_THE_FIRST)
    assessor = {"className": "stopping.StopsTheFirst", "codeDirectory": "."}
    top = {"assessor": assessor, "maxTrialNumber": 2, "maxExperimentDuration": "1h"}
    lab.create(top=top, round={"passes": 2}, images=True, **STAND_ALONE | {"time": "1h"})
    mailbox = lab.mailbox
    with lab.worker_paused(once=lambda: mailbox.job(1).reports):
        lab.wait_until(lambda: not mailbox.job(1).is_wanted)
        reached = len(lab.manager.get("metric-data?type=PERIODICAL"))
    assert lab.wait_for_end() == {"status": "DONE", "errors": []}
    assert statuses(lab) == ["EARLY_STOPPED", "SUCCEEDED"]

    run = Run(lab.run)
    stopped, whole = run.entries("round")
    assert (stopped["stopped"], stopped["candidates"][0]["score"]) == ("nni", stopped["curve"][-1])
    assert len(stopped["curve"]) <= reached < len(whole["curve"])
    assert mailbox.jobs() == []
    assert not run.settings.round.stop_early
    lab.wait_until(run.result_path.exists, seconds=30)
    result = json.loads(run.result_path.read_text())
    assert result["ended_by"] == "maxTrialNumber"
    assert (result["stand_alone_score"], result["stopped_early"], result["failed"]) == (whole["curve"][-1], 1, 0)
    (trial,) = lab.manager.get("export-data")
    assert trial["parameter"]["id"] == whole["id"] == result["architecture_id"]
    assert json.loads(trial["value"])["default"] == round(whole["curve"][-1], 4)
    metrics = lab.manager.get(f"metric-data/{trial['trialJobId']}?type=PERIODICAL")
    shown = [json.loads(json.loads(metric["data"]))["default"] for metric in metrics]
    assert shown == [round(score, 4) for score in whole["curve"]]


def test_a_failed_architecture_fails_its_trial_and_three_end_the_experiment(lab):
    lab.create(trials=5, images=True, training={"max_rate": 1e30, "optimizer": "momentum"}, **STAND_ALONE)
    state = lab.wait_for_end()
    assert state["status"] == "ERROR"
    assert "3 failed. Training diverged" in state["errors"][0]
    assert statuses(lab) == ["FAILED"] * 3
    assert len({entry["id"] for entry in Run(lab.run).entries("round") if entry["failure"]}) == 3

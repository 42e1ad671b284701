"""Several workers on one machine."""

import json
import math
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from archscout.cores import visible_gpus
from archscout.errors import SearchError, UserError
from archscout.experiment.checks import check_experiment
from archscout.experiment.crew import Crew
from archscout.experiment.crew_trainers import TheLeadAlone
from archscout.experiment.dispatch import Dispatch, Errand
from archscout.experiment.mailbox import UNFIT, Mailbox
from archscout.runs.record.folder import Run
from archscout.runs.record.stored import save_arrays
from archscout.runs.stages import trainers
from general_controller.nni_manager import Trial
from small_runs import keyword_run

SETTINGS = {
    "network.layers": 1,
    "round.passes": 1,
    "round.stop_early": False,
    "retrain.shortlist": 2,
    "retrain.random": 0,
    "retrain.passes": 1,
    "grid.rate": [0.01, 0.02],
}


def archscout(lab, *arguments):
    command = [Path(sys.executable).with_name("archscout"), *arguments, "--port", str(lab.port), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_two_workers_outlive_a_death_and_a_killed_launcher(lab, monkeypatch):
    """Its budget is above the six architectures that there are, as in microsoft/nni#5139."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "97,98")  # No machine has these, so the workers use their cores.
    options = [f"--set={name}={json.dumps(value)}" for name, value in SETTINGS.items()]
    options += ["--space=macro", "--width=8", "--evaluator=stand-alone", "--trials=50", "--workers=2", "--until=search"]
    search = archscout(lab, "search", "demo-images", *options, "--out", lab.run)

    def both_at_work():
        assert search.poll() is None, search.communicate()[1]
        return (
            len(lab.processes("experiment.worker")) == 2
            and len({job.claimant for job in lab.mailbox.jobs()} - {None}) == 2
        )

    lab.wait_until(both_at_work)
    first, second = (lab.processes(f"hand worker-{number}")[0] for number in (1, 2))
    assert [each.environ()["CUDA_VISIBLE_DEVICES"] for each in (first, second)] == ["97", "98"]
    if len(cores := os.sched_getaffinity(0)) > 1:
        assert sorted(first.cpu_affinity() + second.cpu_affinity()) == sorted(cores)

    def caught_in_mid_training():
        first.suspend()
        if any(job.claimant == "worker-1" and job.is_wanted and not job.result_path.exists() for job in mailbox.jobs()):
            return True
        first.resume()

    mailbox = lab.mailbox
    lab.wait_until(caught_in_mid_training)
    first.kill()
    run = Run(lab.run)
    lab.wait_until(lambda: len(run.entries("round")) >= 2 and any(entry["failure"] for entry in run.entries("round")))
    before = run.entries("round")
    search.kill()
    search.communicate()
    lab.wait_until(lambda: not lab.processes(), seconds=30)

    out, err = (resumed := archscout(lab, "resume", lab.run, "--until=grid")).communicate(timeout=400)
    assert resumed.returncode == 0, err
    assert lab.processes() == []
    rounds, result = run.entries("round"), json.loads(out)
    assert rounds[: len(before)] == before
    assert sorted(entry["round"] for entry in rounds) == [1, 2, 3, 4, 5, 6]
    assert result["ended_by"] == "space"
    (failure,) = (entry["failure"] for entry in rounds if entry["failure"])
    assert "SIGKILL" in failure
    assert [entry["stage"] for entry in run.entries("trained")] == ["shortlist", "shortlist", "grid"]
    assert result["validation_accuracy"] == min(run.entries("trained"), key=lambda entry: entry["loss"])["accuracy"]
    assert not list(lab.folder.glob("nni-experiments/_latest/archscout/*/*"))  # no job, request or answer


def test_a_result_counts_once_and_news_of_an_unknown_job_is_ignored(tmp_path):
    """As in microsoft/nni#5015. A trial that ends with no result fails its candidate."""
    trials, heard = {}, []
    manager = SimpleNamespace(trials=list, trial_for=trials.get, last_words=lambda _: None)
    mailbox = Mailbox(tmp_path / "experiment" / "archscout")
    dispatch = Dispatch(keyword_run(tmp_path / "run"), mailbox, manager, remote=False)
    for _ in range(2):
        dispatch.add(Errand("hand", "round", {}, {}, lambda facts, _: heard.append(facts), heard.append))
    trials[1] = Trial("first", "FAILED", {"job": 1}, None)
    save_arrays(mailbox.job(2).result_path, {"device": "CPU", "facts": (facts := {"round": 1, "scores": [0.5]})}, {})
    for number in 99, None, 2, 2, 1, 1:
        dispatch.trial_ended(number)
    assert heard == [facts, "Its trial was killed, perhaps as memory ran out."]
    assert dispatch.out == mailbox.jobs() == []


@pytest.mark.parametrize(
    ("kind", "facts", "arrays"),
    [
        ("round", {"round": 1, "scores": [math.nan]}, {}),
        ("round", {"round": 1, "scores": [7.0]}, {}),
        ("round", {"round": 1, "scores": [0.5], "loss": "low"}, {}),
        ("training", {"failure": None, "scores": None}, {}),
        ("training", {"failure": None, "scores": {"loss": 1, "accuracy": 1, "macro_f1": 1}}, {"logits": [math.inf]}),
        ("round", None, None),  # cut short
    ],
)
def test_a_senseless_result_from_another_machine_fails_its_candidate_alone(tmp_path, kind, facts, arrays):
    save_arrays(sent := tmp_path / "sent.npz", {"device": "CPU", "facts": facts}, arrays or {})
    fetched, causes = sent.read_bytes()[: None if facts else 100], []
    trial = Trial("first", "SUCCEEDED", {"job": 1}, None)
    manager = SimpleNamespace(trials=list, trial_for=lambda _: trial, result_of=lambda _: fetched)
    dispatch = Dispatch(keyword_run(tmp_path / "run"), Mailbox(tmp_path / "mailbox"), manager, remote=True)
    dispatch.add(Errand("hand", kind, {}, {}, lambda *_: pytest.fail("It was believed."), causes.append))
    dispatch.trial_ended(1)
    assert ["came back damaged" in cause for cause in causes] == [True]
    assert dispatch.out == []


def test_a_machine_that_can_do_no_job_stops_the_search_and_fails_no_candidate(tmp_path):
    trial, words = Trial("first", "FAILED", {"job": 1}, None), f"On two: {UNFIT} No module named 'keras'"
    manager = SimpleNamespace(
        trials=list, trial_for={1: trial}.get, result_of=lambda _: b"", last_words=lambda _: words
    )
    dispatch = Dispatch(keyword_run(tmp_path / "run"), Mailbox(tmp_path / "ours"), manager, remote=True)
    dispatch.add(Errand("hand", "round", {}, {}, pytest.fail, pytest.fail))
    with pytest.raises(SearchError, match="No module named 'keras'"):
        dispatch.trial_ended(1)


def test_a_candidate_excuses_one_death_of_the_lead_and_no_more(tmp_path):
    trial = Trial("first", "FAILED", {"job": 1}, None)
    manager = SimpleNamespace(trials=list, trial_for=lambda _: trial, last_words=lambda _: "Killed.")
    dispatch = Dispatch(keyword_run(tmp_path / "run"), mailbox := Mailbox(tmp_path / "ours"), manager, remote=False)
    dispatch.add(errand := Errand("lead", "stages", {}, {}, pytest.fail))
    for name in "a", "b", "c", "d", "d", "d":
        mailbox.post("attempt", name=name)
        dispatch.trial_ended(errand.number)
    with pytest.raises(SearchError, match="3 trials in a row failed"):
        dispatch.trial_ended(errand.number)


def test_a_worker_that_exits_in_mid_job_fails_it_even_with_status_0(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("true"))
    monkeypatch.setattr("archscout.experiment.crew._MOURNING_SECONDS", 0)
    crew = Crew(mailbox := Mailbox(tmp_path), 0, {})
    (job := mailbox.job(1)).post({"role": "lead"})
    job.claim("worker")
    for _ in range(200):
        crew.tend()
        if job.ending:
            break
        time.sleep(0.05)
    assert "ended with status 0" in job.ending["failure"]


def test_a_training_that_kills_the_only_worker_fails_alone(tmp_path, monkeypatch):
    def carry_out(_, task):
        if task.candidate["name"] == "fatal":
            raise SystemExit
        return trainers.Result()

    def train(name):
        lead = TheLeadAlone(None, mailbox)
        lead.give(trainers.Task("shortlist", {"name": name}, 1, None, None))
        return lead.take()[1].failure

    monkeypatch.setattr(trainers, "carry_out", carry_out)
    mailbox = Mailbox(tmp_path)
    with pytest.raises(SystemExit):
        train("fatal")
    mailbox.post("death", cause="It was killed.")
    assert [train("fatal"), train("next")] == ["Training fatal failed. It was killed.", None]


@pytest.mark.parametrize(
    ("service", "words"),
    [
        ({"platform": "remote", "nniManagerIp": "10.0.0.1"}, "ARCHSCOUT_NNI_LISTEN=10.0.0.1"),
        ({"platform": "local", "trialGpuNumber": 1}, "Remove trialGpuNumber"),
        ({"platform": "kubeflow"}, "`local` or `remote`"),
    ],
)
def test_a_service_that_cannot_work_is_refused_with_its_cure(service, words):
    with pytest.raises(UserError, match=words):
        check_experiment({"trainingService": service}, psutil.Process())


@pytest.mark.parametrize(
    ("visible", "gpus"), [("2,0", ["2", "0"]), ("", []), ("-1", []), ("1,-1,0", ["1"]), (None, ["GPU-a", "GPU-b"])]
)
def test_the_gpus_are_those_that_cuda_would_see(tmp_path, visible, gpus):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b")
    program.chmod(0o755)
    assert (
        visible_gpus({"PATH": str(tmp_path)} | ({} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})) == gpus
    )

"""Several workers on one machine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from archscout.cores import visible_gpus
from archscout.runs.folder import Run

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
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "97,98")  # No machine has these, so the workers use their cores.
    options = [f"--set={name}={json.dumps(value)}" for name, value in SETTINGS.items()]
    options += ["--space=macro", "--width=8", "--evaluator=stand-alone", "--trials=4", "--workers=2", "--until=search"]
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
    assert sorted(entry["round"] for entry in rounds) == [1, 2, 3, 4]
    (failure,) = (entry["failure"] for entry in rounds if entry["failure"])
    assert "SIGKILL" in failure
    assert [entry["stage"] for entry in run.entries("trained")] == ["shortlist", "shortlist", "grid"]
    assert result["validation_accuracy"] == min(run.entries("trained"), key=lambda entry: entry["loss"])["accuracy"]
    assert not list(lab.folder.glob("nni-experiments/_latest/archscout/*/*"))  # no job, request or answer


@pytest.mark.parametrize(
    ("visible", "gpus"), [("2,0", ["2", "0"]), ("", []), ("-1", []), ("1,-1,0", ["1"]), (None, ["GPU-a", "GPU-b"])]
)
def test_the_gpus_are_those_that_cuda_would_see(tmp_path, visible, gpus):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b")
    program.chmod(0o755)
    assert (
        visible_gpus({"PATH": str(tmp_path)} | ({} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})) == gpus
    )

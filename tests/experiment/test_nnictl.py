"""The bundle under a bare `nnictl`."""

import json
import shutil
import socket

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import archscout
from archscout.runs.folder import Run


def scores(run):
    rounds = (entry for entry in Run(run).journal().read_new() if entry["event"] == "round")
    return [(entry["round"], entry["favourite"], entry["candidates"]) for entry in rounds]


def test_a_run_delivers_a_model_on_loopback_survives_a_resume_and_equals_the_one_in_process(lab):
    later_stages = {"retrain": {"shortlist": 2, "passes": 1, "joint": 1}, "until": "test"}
    lab.create(rounds=4, time=None, round={"steps": 80, "candidates": 10}, images=True, **later_stages)
    lab.wait_until(lambda: scores(lab.run))
    listening = {c.laddr.ip for p in lab.processes() for c in p.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    experiment = lab.manager.get("experiment")["id"]
    assert lab.processes("experiment.worker")
    lab.nnictl("stop", experiment)
    lab.wait_until(lambda: not lab.processes(), seconds=30)
    assert not (lab.run / "result.json").exists()

    lab.nnictl("resume", experiment, "--port", lab.port)
    assert lab.wait_for_end() == {"status": "DONE", "errors": []}
    lab.wait_until(lambda: not lab.processes("experiment.worker"), seconds=30)
    trials = [trial for trial in lab.manager.get("export-data") if trial["value"]]
    shown = {trial["parameter"]["round"]: json.loads(trial["value"])["default"] for trial in trials}
    result = json.loads((lab.run / "result.json").read_text())
    favourites = {number: round(favourite["score"], 4) for number, favourite, _ in scores(lab.run)}
    assert shown == favourites | {5: round(result["validation_accuracy"], 4)}
    assert sorted(shown) == [1, 2, 3, 4, 5]
    jobs = lab.manager.get("trial-jobs")
    assert len(jobs) <= 5 + 1  # NNI starts one too many when it resumes
    (last,) = (trial["trialJobId"] for trial in trials if trial["parameter"]["round"] == 5)
    assert [job["status"] for job in jobs if job["trialJobId"] == last] == ["SUCCEEDED"]
    assert lab.manager.get(f"metric-data/{last}?type=PERIODICAL") == []  # which leaves an assessor nothing to judge

    again = archscout.search(config=lab.run / "settings.yml", out=lab.folder / "again")
    assert scores(lab.folder / "again") == scores(lab.run)
    images = np.random.default_rng(0).integers(256, size=(4, 8, 8, 1), dtype=np.uint8)
    assert archscout.predict(lab.run, images) == archscout.predict(again["model"], images)
    assert result["test_accuracy"] == again["test_accuracy"] > 0.5


def test_the_sst_config_runs_to_succeeded_trials(lab, real_data):
    lab.create(source="NAS/config.yml", small={"round": {"steps": 20, "candidates": 5}}, rounds=2)
    assert lab.wait_for_end()["status"] == "DONE"
    assert [trial["status"] for trial in lab.manager.get("trial-jobs")] == ["SUCCEEDED"] * 2
    assert len((lab.run / "architecture.txt").read_text().splitlines()) == 24
    assert "glove.840B" in " ".join(Run(lab.run).start["notes"])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_web_ui_lists_and_plots_the_rounds(lab):
    lab.create(top={"maxTrialNumber": 3, "maxExperimentDuration": "1h"}, time="1h", images=True)
    assert lab.wait_for_end()["status"] == "DONE"
    lab.wait_until((lab.run / "result.json").exists, seconds=30)
    assert json.loads((lab.run / "result.json").read_text())["ended_by"] == "maxTrialNumber"
    assert [trial["status"] for trial in lab.manager.get("trial-jobs")] == ["SUCCEEDED"] * 3
    assert len(lab.manager.get("metric-data?type=PERIODICAL")) == 3 * 10
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route(lambda address: not address.startswith(lab.manager.address), lambda route: route.abort())
        page.goto(f"{lab.manager.address}/detail")
        expect(page.get_by_text("SUCCEEDED")).to_have_count(3, timeout=30_000)
        page.get_by_role("tab", name="Hyper-parameter").click()
        axes = page.locator(".parcoords .dimension .label")
        expect(axes.first).to_be_visible(timeout=30_000)
        assert {"layer_0", "layer_2", "round", "skips", "default"} <= set(axes.all_text_contents())
        assert {"conv3", "sep5", "max"} <= set(page.locator(".parcoords .tick").all_text_contents())


def test_a_stop_during_a_download_leaves_no_process(lab, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("ARCHSCOUT_MIRROR", f"http://127.0.0.1:{server.getsockname()[1]}")
        lab.create(source="NAS/config.yml")
        server.settimeout(60)
        with server.accept()[0] as download:
            download.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\nand then nothing")
            lab.nnictl("stop", lab.manager.get("experiment")["id"])
            lab.wait_until(lambda: not lab.processes(), seconds=10)
    # Left alone, the download would have timed out, and that would be in the log.
    assert "Could not download" not in (lab.folder / "nni-experiments/_latest/log/dispatcher.log").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"source": "NAS/config.yml"}, ["no-mirror/trainDevTestTrees_PTB.zip", "put it at", "cache/sst/"]),
        ({"netwrok": {}}, ["no setting 'netwrok'"]),
        ({"top": {"trialCommand": "echo out of luck >&2; false"}}, ["3 trials in a row failed", "out of luck"]),
        ({"top": {"assessor": {"name": "Medianstop"}}}, ["evaluator: stand-alone", "remove the assessor"]),
    ],
    ids=["download", "setting", "trials", "assessor"],
)
def test_a_failure_ends_the_experiment_with_its_cause(lab, options, words):
    lab.create(**options)
    state = lab.wait_for_end()
    assert state["status"] == "ERROR"
    assert [word for word in words if word not in state["errors"][0]] == []

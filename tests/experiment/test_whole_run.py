"""One run under a bare `nnictl`, from its search to its model, with a stop, a kill and two resumes on the way."""

import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import archscout
from archscout.runs.record.folder import Run
from report_pages import opened_report, words
from small_runs import untimed

ROUNDS = 3
TRIALS = ROUNDS + 1  # The last trains the model.


def scores(run):
    rounds = (entry for entry in Run(run).journal().read_new() if entry["event"] == "round")
    return [(entry["round"], entry["favourite"], entry["candidates"]) for entry in rounds]


@pytest.fixture(scope="module")
def lab(shared_lab):
    lab, later_stages = shared_lab, {"retrain": {"shortlist": 1, "random": 1, "passes": 1, "joint": 1}, "until": "test"}
    lab.create(rounds=ROUNDS, time=None, round={"steps": 10, "candidates": 10}, images=True, **later_stages)
    experiment = lab.manager.get("experiment")["id"]
    with lab.worker_paused(once=lambda: scores(lab.run)):
        lab.wait_until(lambda: in_mid_round(lab))
        assert listening(lab) == {"127.0.0.1"}
        lab.nnictl("stop", experiment)
    lab.wait_until(lambda: not lab.processes(), seconds=30)
    assert not (lab.run / "result.json").exists()

    lab.nnictl("resume", experiment, "--port", lab.port)
    with lab.worker_paused(once=lambda: Run(lab.run).entries("trained")):
        with pytest.raises(archscout.UserError, match="Another process"):
            archscout.resume(lab.run)
        lab.kill_all()
    assert "refit" in Run(lab.run).stages_left()

    lab.nnictl("resume", experiment, "--port", lab.port)
    assert lab.wait_for_end() == {"status": "DONE", "errors": []}
    lab.wait_until(lambda: not lab.processes("experiment.worker"), seconds=30)
    return lab


def in_mid_round(lab):
    latest = lab.manager.trials()[-1]
    return latest.status == "RUNNING" and lab.mailbox.job(latest.parameters["job"]).needs("lead")


def listening(lab):
    return {c.laddr.ip for p in lab.processes() for c in p.net_connections() if c.status == "LISTEN"}


def test_the_resumed_manager_is_on_loopback_too(lab):
    assert listening(lab) == {"127.0.0.1"}


def test_each_round_is_a_trial_and_the_last_trial_is_the_model(lab):
    trials = {trial["parameter"]["round"]: trial for trial in lab.manager.get("export-data") if trial["value"]}
    shown = {number: json.loads(trial["value"])["default"] for number, trial in trials.items()}
    result = json.loads((lab.run / "result.json").read_text())
    favourites = {number: round(favourite["score"], 4) for number, favourite, _ in scores(lab.run)}
    assert shown == favourites | {TRIALS: round(result["validation_accuracy"], 4)}
    assert sorted(shown) == list(range(1, TRIALS + 1))
    statuses = {job["trialJobId"]: job["status"] for job in lab.manager.get("trial-jobs")}
    assert len(statuses) <= TRIALS + 2  # The trial that a resume finds running gets another beside it.
    first, last = (trials[number]["trialJobId"] for number in (1, TRIALS))
    assert statuses[last] == "SUCCEEDED"
    assert len(lab.manager.get(f"metric-data/{first}?type=PERIODICAL")) == 10
    assert lab.manager.get(f"metric-data/{last}?type=PERIODICAL") == []  # which leaves an assessor nothing to judge


def test_the_tuner_leaves_a_report_that_shows_the_mistaken_images(lab):
    result = json.loads((lab.run / "result.json").read_text())
    with opened_report(result["report"]) as page:
        assert words(page, "#accuracy .figure") == f"{result['test_accuracy']:.1%}"
        mistakes = round((1 - result["test_accuracy"]) * result["test_examples"])
        widths = page.locator("#mistakes img").evaluate_all("images => images.map(image => image.naturalWidth)")
        assert widths == [8] * min(mistakes, 12) != []


def test_it_equals_the_run_in_process(lab):
    again = archscout.search(config=lab.run / "settings.yml", out=lab.folder / "again")
    assert scores(lab.folder / "again") == scores(lab.run)
    trained = [list(map(untimed, Run(run).entries("trained"))) for run in (lab.run, lab.folder / "again")]
    assert trained[0] == trained[1]
    images = np.random.default_rng(0).integers(256, size=(4, 8, 8, 1), dtype=np.uint8)
    assert archscout.predict(lab.run, images) == archscout.predict(again["model"], images)
    assert json.loads((lab.run / "result.json").read_text())["test_accuracy"] == again["test_accuracy"] > 0.5


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_web_ui_lists_and_plots_the_rounds(lab):
    succeeded = [job["status"] for job in lab.manager.get("trial-jobs")].count("SUCCEEDED")
    assert succeeded >= TRIALS
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route(lambda address: not address.startswith(lab.manager.address), lambda route: route.abort())
        page.goto(f"{lab.manager.address}/detail")
        expect(page.get_by_text("SUCCEEDED")).to_have_count(succeeded, timeout=30_000)
        page.get_by_role("tab", name="Hyper-parameter").click()
        axes = page.locator(".parcoords .dimension .label")
        expect(axes.first).to_be_visible(timeout=30_000)
        assert {"layer_0", "layer_2", "round", "skips", "default"} <= set(axes.all_text_contents())
        assert {"conv3", "sep5", "max"} <= set(page.locator(".parcoords .tick").all_text_contents())

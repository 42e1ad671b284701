"""Kills, faults and extensions on the strategy's side of a search, with made-up scores."""

import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

import archscout
from archscout.cli.main import run_command
from archscout.errors import DamagedError, UserError
from archscout.files import clear_drafts, replacing_folder
from archscout.runs.opening import load_inputs, open_run
from archscout.runs.record.changes import check_settings
from archscout.runs.record.extension import extended, extension_for
from archscout.runs.record.folder import Run
from archscout.runs.searching.rounds import Outcome
from archscout.runs.searching.search import Search
from archscout.runs.searching.shared_rounds import SharedPlayer
from archscout.runs.settings import make_settings
from archscout.training.steps import DivergedError, StepResult
from small_runs import keyword_run, messages, untimed, write_csv
from text_networks import small_space

SPACE = small_space(layers=3)
SMALL = {"until": "search", "network.layers": 3, "round": {"steps": 3, "candidates": 4}}
BUDGETS = {"shared": {"rounds": 2}, "stand-alone": {"trials": 4}}


def new_run(folder, evaluator="stand-alone", **settings):
    return keyword_run(folder, SMALL, BUDGETS[evaluator], {"evaluator": evaluator}, settings)


def score_of(genes, shift=0):
    return (int(genes @ np.arange(len(genes))) + shift) % 17 / 17


class CountingWeights:
    """Every score depends on all the steps so far. `faults` are raised in the middle of the rounds, one each."""

    def __init__(self, faults):
        self.passes, self._faults = 0, faults

    def compile(self):
        pass

    def train(self, architectures):
        fault = next(self._faults, None)
        for genes in architectures:
            self.passes += int(genes.sum())
            yield StepResult(1.0, 1, 2)
            if fault:
                raise fault

    def score(self, architectures, *_, **__):
        return (score_of(genes, self.passes) for genes in architectures)

    def state(self):
        return {"passes": np.array(self.passes)}

    def restore(self, state):
        self.passes = int(state["passes"])


def alone(plan):
    score = score_of(plan.candidates[0])
    return Outcome(plan.number, scores=[score], curve=[score])


def searched(run, faults=()):
    """Go on to the end of the search, as a new process would, and give its journal."""
    run, faults = Run(run.path), iter(faults)
    with run.locked():
        if run.stages_left():
            shared = (
                SharedPlayer(SimpleNamespace(run=run, shared_weights=lambda: CountingWeights(faults)))
                if run.settings.evaluator == "shared"
                else None
            )
            search = Search(run, SPACE, time.time(), 0)
            while plan := next(iter(search.in_flight), None) or search.plan_round():
                search.record(plan, shared.play(plan, lambda _: None) if shared else alone(plan))
            search.finish(search.spent_budget())
    return [untimed(entry) for entry in run.journal().follow() if entry["event"] in ("round", "stage")]


def files_of(folder):
    return {path.relative_to(folder) for path in folder.rglob("*")}


@pytest.mark.parametrize("evaluator", BUDGETS)
def test_a_kill_at_any_write_ends_as_an_unbroken_search_does(evaluator, tmp_path, monkeypatch):
    folder, copies, short = tmp_path / "run", [], {"rounds": 2}
    with monkeypatch.context() as patch:
        # Each file is synced as a draft, so these copies fall between every two writes, and hold a draft.
        patch.setattr(os, "fsync", lambda _: copies.append(shutil.copytree(folder, tmp_path / str(len(copies)))))
        unbroken = searched(new_run(folder, evaluator, **short))
    assert len(copies) > 15
    assert not Run(copies[1]).exists()
    for copy in copies:
        run = Run(copy) if Run(copy).exists() else new_run(copy, evaluator, **short)
        assert searched(run) == unbroken
        assert files_of(copy) == files_of(folder)


def test_rounds_in_flight_survive_a_resume_and_count_once_in_any_order(tmp_path):
    run = new_run(tmp_path)
    search = Search(run, SPACE, time.time(), 0)
    plans = list(iter(search.plan_round, None))
    assert ([plan.number for plan in plans], search.spent_budget()) == ([1, 2, 3, 4], None)
    search.record(plans[2], alone(plans[2]))
    search = Search(run, SPACE, time.time(), 0)
    np.testing.assert_equal([vars(plan) for plan in search.in_flight], [vars(plans[n]) for n in (0, 1, 3)])
    for plan in [*reversed(plans), plans[0]]:
        search.record(plan, alone(plan))
    rounds = run.entries("round")
    assert [entry["round"] for entry in rounds] == [3, 4, 2, 1]
    assert all(each["score"] == score_of(np.array(each["genes"])) for entry in rounds for each in entry["candidates"])
    assert search.spent_budget() == "trials"


@pytest.mark.parametrize(("evaluator", "more"), [("shared", (None, 3)), ("stand-alone", (6, None))])
def test_an_extended_search_equals_a_longer_one_and_voids_the_later_stages(evaluator, more, tmp_path):
    longer = new_run(tmp_path / "longer", evaluator, trials=more[0], rounds=more[1])
    searched(run := new_run(tmp_path / "run", evaluator))
    run.finish_stage("shortlist", {"shortlisted": 1})
    run.save_checkpoint("trained-0", {}, {})
    (run.path / "front" / "of-the-shortlist").mkdir()
    run = extended(run, extension_for(run, *more, None))
    assert (run.stages_left(), "shortlisted" in run.findings()) == (["search"], False)
    assert extension_for(run, *more, None) is None  # as when the command is given again after a kill
    ours, theirs = searched(run), searched(longer)
    assert [entry for entry in ours[:-1] if entry["event"] == "round"] + ours[-1:] == theirs
    assert files_of(run.path) == files_of(longer.path)


def test_an_edit_that_comes_with_an_extension_is_in_the_result(tmp_path):
    searched(run := new_run(tmp_path))
    edit(run, **{"retrain.joint": 1})
    check_settings(run)
    run = extended(run, extension_for(run, 6, None, None))
    assert ["retrain.joint was 4" in entry["text"] for entry in run.entries("note")] == [True]


def test_what_extends_a_search_and_what_only_goes_on(tmp_path):
    searched(run := new_run(tmp_path))
    with_stages_left = Run(tmp_path, {"until": "test"})
    assert extension_for(run, None, None, "5m") == {"trials": None, "rounds": None, "time": "5m"}
    assert extension_for(with_stages_left, None, None, "5m") is None
    assert extension_for(with_stages_left, None, 9, None) == {"trials": None, "rounds": 9, "time": None}
    assert extension_for(run, None, None, None) is extension_for(run, 4, None, None) is None
    for trials, limit, words in (2, None, "had 4 trials already"), (0, None, "Bad trials"), (9, "soon", "Bad time"):
        with pytest.raises(UserError, match=words):
            extension_for(run, trials, None, limit)


@pytest.mark.parametrize(
    ("fault", "words"),
    [(DivergedError("Diverged."), "Diverged."), (MemoryError(), "Memory ran out"), (KeyError("odd"), "KeyError")],
)
def test_a_failed_shared_round_goes_back_and_three_in_a_row_end_the_search(fault, words, tmp_path):
    """The pitfall of keras-team/autokeras#489."""
    run = new_run(tmp_path, "shared", rounds=20)
    *rounds, end = searched(run, [fault, None, fault, None, fault, fault, fault])
    assert [words in (entry["failure"] or "") for entry in rounds] == [True, False, True, False, True, True, True]
    assert run.load_checkpoint("weights")[1]["passes"] == rounds[3]["passes"]
    assert (end["result"]["ended_by"], end["result"]["evaluated"]) == ("failures", 8)
    assert end["result"]["architecture_id"] == rounds[3]["best"]["id"]
    assert words in run.findings()["notes"][0]


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("filled", "share"), [("checkpoint/strategy.npz", 0.9), ("journal.jsonl", 0.7)])
def test_a_full_disk_says_so_and_corrupts_nothing(filled, share, tmp_path, capsys):
    whole, run = (new_run(tmp_path / name, trials=20, strategy="random") for name in ("whole", "run"))
    unbroken = searched(whole)

    def command():
        with room_for(int(share * (whole.path / filled).stat().st_size)):
            searched(run)

    with pytest.raises(SystemExit, match="1"):
        run_command(command)
    assert "no room left" in capsys.readouterr().err
    assert searched(run) == unbroken


def test_the_checkpoint_holds_only_the_latest_trainings(tmp_path, monkeypatch):
    monkeypatch.setattr("archscout.runs.searching.stand_alone_rounds._REMEMBERED_TRAININGS", 3)
    searched(run := new_run(tmp_path, trials=6))
    kept = run.load_checkpoint("strategy")[0]["trainings"]
    assert [each["id"] for each in kept] == [entry["id"] for entry in run.entries("round")[-3:]]


@pytest.mark.parametrize("name", ["strategy", "weights"])
def test_a_damaged_or_missing_checkpoint_is_named(name, tmp_path):
    searched(run := new_run(tmp_path, "shared"))
    run = extended(run, extension_for(run, None, 5, None))
    path = run.checkpoint_path(name)
    whole = path.read_bytes()
    for damage in (
        lambda: path.write_bytes(whole[: len(whole) // 2]),
        lambda: path.write_bytes(whole.replace(b"NUMPY", b"NUMPZ")),
        lambda: run.save_checkpoint(name, {"other": 1}, {}),
        path.unlink,
    ):
        damage()
        with pytest.raises(DamagedError, match=f"{name}.npz is"):
            searched(run)


def test_two_cannot_write_one_run_and_no_run_or_other_folder_is_overwritten(tmp_path):
    run = new_run(tmp_path / "run")
    with run.locked(), pytest.raises(UserError, match="Another process is working on"):
        archscout.resume(run.path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "settings.yml").touch()
    for taken in run.path, tmp_path / "mine":
        with pytest.raises(UserError, match="never overwritten"):
            new_run(taken)


def test_a_kill_between_the_two_renames_of_a_folder_loses_nothing(tmp_path, monkeypatch):
    (model := tmp_path / "run" / "model").mkdir(parents=True)
    (model / "file").write_text("old")

    def rename(path, target, usual=Path.rename):
        if not model.exists():
            shutil.copytree(model.parent, tmp_path / "killed")
        return usual(path, target)

    with monkeypatch.context() as patch, replacing_folder(model) as draft:
        patch.setattr(Path, "rename", rename)
        (draft / "file").write_text("new")
    clear_drafts(tmp_path / "killed")
    assert files_of(tmp_path / "killed") == files_of(model.parent)
    assert [(tmp_path / name / "model/file").read_text() for name in ("killed", "run")] == ["old", "new"]


def edit(run, **settings):
    run.settings_path.write_text(yaml.safe_dump(make_settings(run.start["settings"], settings).in_use()))


def test_an_edited_setting_is_named(tmp_path):
    run = new_run(tmp_path)
    edit(run, **{"network.layers": 4, "trials": 9})
    with pytest.raises(UserError, match=r"trials was 4 and is now 9; network.layers was 3 and is now 4.*--trials"):
        archscout.resume(tmp_path)
    edit(run, **{"retrain.joint": 1})
    check_settings(run)
    check_settings(run)
    assert [entry["text"] for entry in run.entries("note")] == [
        "settings.yml was edited after the run began: retrain.joint was 4 and is now 1."
    ]


def test_a_changed_file_is_named(tmp_path):
    files = {
        name: write_csv(tmp_path / f"{name}.csv", *messages(60, n)) for n, name in enumerate(("data", "valid", "test"))
    }
    files["vectors"] = tmp_path / "vectors.txt"
    files["vectors"].write_text("".join(f"w{n} 0.{n} 0.5 0.25\n" for n in range(60)))
    run, *_ = open_run(make_settings(files), tmp_path / "run")
    for path, noun in zip(files.values(), ("data", "validation data", "test data", "vector file"), strict=True):
        before = path.read_bytes()
        path.write_bytes(before.replace(b"w1 ", b"w2 ").replace(b"0.25", b"0.75"))
        with pytest.raises(UserError, match=f"The {noun} {path} of .* has changed"):
            load_inputs(run)
        path.write_bytes(before)
    load_inputs(run)


# With a handler that does nothing, it is as deaf as it is while compiling.
DEAF_COMMAND = """
import signal, time
from archscout.runs.interrupts import safe_to_abandon, stop_promptly
signal.signal(signal.SIGINT, lambda *_: None)
stop_promptly()
with safe_to_abandon("Go on."):
    signal.raise_signal(signal.SIGINT)
    time.sleep(60)
"""


def test_ctrl_c_ends_even_a_call_that_does_not_return():
    done = subprocess.run([sys.executable, "-c", DEAF_COMMAND], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Stopped. Go on.\n")


def test_ctrl_c_says_how_to_go_on(tmp_path, monkeypatch, capsys):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("archscout.api._in_process", interrupted)
    data, out = write_csv(tmp_path / "data.csv", *messages(60)), tmp_path / "my run"
    with pytest.raises(SystemExit, match="130"):
        run_command(lambda: archscout.search(data, vectors="none", out=out))
    assert capsys.readouterr().err.endswith(f"Stopped. Go on with: archscout resume '{out}'\n")


@pytest.mark.parametrize("typed", ["~no-such-user/run", "x" * 300])
def test_a_path_that_cannot_be_a_run_is_refused(typed):
    with pytest.raises(UserError, match="not a run folder"):
        archscout.resume(typed)

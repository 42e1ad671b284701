"""Through the command line, on the smallest search there is. `benchmarks/kills.py` does this at length."""

import json
import random
from importlib import import_module
from pathlib import Path
from subprocess import run as run_process

import pytest

import archscout
from archscout.runs.record.folder import Run
from archscout.runs.workshop import Workshop
from small_runs import untimed

SMALLEST = {"network.layers": 1, "retrain.random": 0, "retrain.shortlist": 1, "grid.rate": 0.02}


@pytest.fixture
def kills(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("kills")


def test_a_run_that_is_killed_ends_as_an_unbroken_one_does(kills, tmp_path):
    settings = kills.SEARCHES["images, shared"] | SMALLEST | {"trials": 8, "round.steps": 4}
    assert kills.survived_kills(settings, ["start", "search", "refit"], tmp_path, random.Random(0)).total() == 3


def test_three_trials_extended_to_five_in_a_new_process_equal_five(kills, tmp_path, monkeypatch):
    """The pitfall of keras-team/autokeras#1257."""
    settings = kills.SEARCHES["images, stand-alone"] | SMALLEST | {"metric": "macro-f1", "round.passes": 0.3}
    settings |= {"retrain.shortlist": 2, "retrain.joint": 2}
    unbroken = archscout.search(settings=settings, trials=5, until="search", out=tmp_path / "unbroken")
    archscout.search(settings=settings, trials=3, out=(folder := tmp_path / "run"))
    old_model, old_rounds = (folder / "model/model.onnx").stat().st_ino, Run(folder).entries("round")

    command = [kills.ARCHSCOUT, "resume", folder, "--trials", "5", "--until", "search", "--json"]
    result = json.loads(run_process(command, capture_output=True, check=True).stdout)
    rounds = Run(folder).entries("round")
    assert (len(rounds), rounds[:3]) == (5, old_rounds)
    assert list(map(untimed, rounds)) == list(map(untimed, Run(Path(unbroken["run"])).entries("round")))
    assert (result["architecture"], result["metric"]) == (unbroken["architecture"], "macro-f1")
    assert (folder / "model/model.onnx").stat().st_ino == old_model

    def start(shop, candidate, examples, passes, seed, seconds, usual=Workshop.start):
        if seed == 2:  # that of the refit's second member
            raise MemoryError
        return usual(shop, candidate, examples, passes, seed, seconds)

    monkeypatch.setattr(Workshop, "start", start)
    result = archscout.resume(folder)
    assert len(result["members"]) == 1
    assert any("does without" in note and "Memory ran out" in note for note in result["notes"])
    assert (result["evaluated"], result["stage"]) == (5, "test")
    assert (folder / "model/model.onnx").stat().st_ino != old_model
    assert "--set trials=5" in Path(result["report"]).read_text()

"""A user's function under a bare `nnictl`, and under the command that NNI's own tuners start."""

import json
from pathlib import Path

import pytest
import yaml

import archscout
from archscout.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_example_runs_from_search_to_model(lab):
    tuner = yaml.safe_load((EXAMPLES / "own_model.yml").read_text())["tuner"]
    short = {"round": {"steps": 10, "candidates": 6}, "retrain": {"shortlist": 1, "random": 0, "passes": 2}}
    tuner["classArgs"] |= {"time": None, "rounds": 1, "grid": {"rate": 0.01}, "out": str(lab.run), **short}
    lab.create_example("own_model.yml", tuner=tuner)
    assert lab.wait_for_end() == {"status": "DONE", "errors": []}
    assert {"width", "depth", "op_0"} <= lab.manager.get("experiment")["params"]["searchSpace"].keys()
    result = json.loads((lab.run / "result.json").read_text())
    assert archscout.evaluate(lab.run, "demo-images")["accuracy"] == result["test_accuracy"] > 0.8


def test_a_trial_runs_a_function_only_if_its_command_names_it(lab, capsys):
    space = f"{EXAMPLES}/own_model.py:build"
    main(["prepare", "demo-images", "--space", space, "--out", str(lab.run), "--json"])
    assert json.loads(capsys.readouterr().out)["trialCommand"].endswith(f" --space {space}")
    with pytest.raises(SystemExit, match="2"):
        main(["trial", str(lab.run)])
    assert f"add --space {space}" in capsys.readouterr().err

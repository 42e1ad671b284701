import json
import subprocess
import sys

import numpy as np
import pytest

import archscout
from archscout.cli.main import main
from archscout.errors import UserError
from archscout.evaluators.tables import load_table
from archscout.reports.regret_plot import regret_figure
from archscout.runs import comparing
from archscout.runs.comparing import Curve, checkpoints, over_seeds
from general_controller import decisions
from general_controller.strategies import STRATEGIES
from made_up_tables import macro_networks, text_201, write_macro


@pytest.fixture(autouse=True)
def one_core_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(comparing, "usable_cores", lambda: 1)
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture
def macro(tmp_path):
    return str(write_macro(tmp_path / "macro.json"))


def test_the_mean_its_error_and_a_clear_lead():
    curve = over_seeds(lambda seed: [9, seed], [1, 2], [1, 2, 3, 6])
    assert (curve.regret, curve.regret_se) == ([9, 3], [0, pytest.approx((14 / 3 / 4) ** 0.5)])
    ours = Curve([1], [1.0], [0.3])
    assert [ours.beats(Curve([1], [regret], [0.4])) for regret in (2.01, 1.99, 0.0)] == [True, False, False]


@pytest.mark.parametrize("trials", [1, 2, 50, 10_000])
def test_checkpoints_run_from_the_first_query_to_the_last(trials):
    places = checkpoints(trials)
    assert (places[0], places[-1]) == (1, trials)
    assert len(places) <= 31


def test_random_search_has_the_regret_that_counting_gives(macro):
    accuracies = load_table(macro).accuracies
    pairs = np.maximum.outer(accuracies, accuracies)[np.triu_indices(len(accuracies), 1)]
    figures = archscout.compare(macro, ["random"], trials=2, seeds=200)["random"]
    assert figures["regret"] == pytest.approx(accuracies.max() - pairs.mean(), abs=3 * figures["regret_se"])
    assert figures["regret_se"] == pytest.approx(pairs.std() / 200**0.5, rel=0.2)


def test_a_strategy_that_sees_validation_is_judged_on_test(tmp_path):
    """In this table the best cell on validation is the worst on test."""
    (path := tmp_path / "cells.csv").write_text(text_201())
    regrets = [
        archscout.compare(path, "random", epochs=12, sees=sees, trials=8, seeds=2)["random"]["regret"]
        for sees in (None, "test")
    ]
    # Both searches draw the same cells, and pick those at opposite ends.
    assert regrets[0] > 45 > 18 > regrets[1]


def test_every_strategy_ends_with_the_table(macro, capsys, tmp_path):
    main(["compare", macro, "--trials", "1000", "--seeds", "2", "--sees", "Test", "--plot", "None", "--json"])
    printed = capsys.readouterr()
    results = json.loads(printed.out)
    assert list(results) == list(STRATEGIES)
    assert {figures["trials"] for figures in results.values()} == {27}
    assert (results["random"]["regret"], results["random"]["regret_se"]) == (0, 0)
    assert "each search ends after that many" in printed.err
    assert not any((tmp_path / "here").iterdir())


def test_a_table_too_sparse_to_search_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(decisions, "_MOST_REJECTED_DRAWS", 100)
    table = write_macro(tmp_path / "sparse.json", {digit * 30: {"acc": [90]} for digit in "01"})
    with pytest.raises(UserError, match="holds only 2 of the 1,073,741,824 architectures"):
        archscout.compare(table, "random", seeds=2)


def test_people_get_a_verdict_and_a_plot_that_overwrites_nothing(tmp_path, capsys):
    table = write_macro(tmp_path / "macro.json", macro_networks(layers=6))
    (earlier := tmp_path / "here/regret.png").write_text("mine")
    main(["compare", str(table), "--strategies", "bayes", "--trials", "25", "--seeds", "6"])
    printed = capsys.readouterr()
    rows = {words[0]: words for words in map(str.split, printed.out.splitlines()) if words}
    assert (rows["bayes"][-1], rows["random"][2]) == ("yes", "±")
    assert "too uncertain to rely on" in printed.out
    assert "Plot: regret-2.png" in printed.err
    assert earlier.read_text() == "mine"
    assert earlier.with_name("regret-2.png").read_bytes().startswith(b"\x89PNG")


def test_the_plot_holds_each_curve_and_its_band():
    curves = {"bayes": Curve([1, 5], [2, 0], [0.5, 0]), "random": Curve([1, 5], [2, 1], [0.5, 0.25])}
    (axes,) = regret_figure(curves, "title", "caption").axes
    assert [(line.get_label(), list(line.get_ydata())) for line in axes.lines] == [
        ("random  1.000", [2, 1]),
        ("bayes  0.000", [2, 0]),
    ]
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {1.5, 2.5, 0.75, 1.25}


def test_a_script_without_a_main_guard_gets_on_two_cores_what_one_gives(macro, tmp_path):
    options = {"strategies": "evolution,bayes", "trials": 12, "seeds": 5, "sees": "run"}
    (script := tmp_path / "script.py").write_text(
        "import json, sys, archscout, archscout.runs.comparing\n"
        "archscout.runs.comparing.usable_cores = lambda: 2\n"
        f"print(json.dumps(archscout.compare({macro!r}, **{options})))\n"
        "assert not {'keras', 'nni', 'matplotlib'} & set(sys.modules)\n"
    )
    results = json.loads(subprocess.check_output([sys.executable, script]))
    assert list(results) == ["evolution", "bayes"]
    assert results == archscout.compare(macro, **options, plot="plots/regret.svg")
    assert "<svg" in (tmp_path / "here/plots/regret.svg").read_text()
    assert results != archscout.compare(macro, **options, seed=5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategies": "random,tpe"}, "no strategy named 'tpe'. Choose from"),
        ({"strategies": ","}, "--strategies names none"),
        ({"trials": 0}, "--trials takes a whole number from 1"),
        ({"trials": 2.5}, "--trials takes a whole number"),
        ({"seeds": 1}, "standard error needs at least two"),
        ({"seed": -1}, "--seed takes"),
        ({"sees": "train"}, "nothing for --sees train"),
        ({"plot": "plot.txt"}, "--plot takes a .png or .svg"),
        ({"plot": "../macro.json/plot.png"}, "Cannot write the plot"),
    ],
)
def test_mistakes_are_refused_before_any_search(macro, capsys, options, message):
    with pytest.raises(UserError, match=message):
        archscout.compare(macro, **options)
    assert "Running" not in capsys.readouterr().err

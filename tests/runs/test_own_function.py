"""Whole runs over a user's function: the example from the command line, and a function for texts from Python."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import archscout
from archscout.cli.main import main
from archscout.data.text.tokeniser import Tokeniser
from archscout.models.folder import TOKENISER_FILE
from archscout.runs.modalities import search_space
from archscout.runs.record.folder import Run
from archscout.runs.record.stored import load_arrays
from archscout.spaces.trained import network_from_stored
from own_functions import for_texts, in_plain_keras
from small_runs import messages

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_model.py"
SPACE = f"{EXAMPLE}:build"
SHORT = ["round.steps=10", "round.candidates=6", "retrain.shortlist=1", "retrain.random=1", "retrain.passes=2"]


def result_of(run):
    return json.loads((run / "result.json").read_text())


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit, match="2"):
        main(list(map(str, arguments)))
    return capsys.readouterr().err


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """Up to the end of its search, over a copy of the example that leaves a mark if it is ever loaded again."""
    folder = tmp_path_factory.mktemp("own")
    copy = Path(shutil.copy(EXAMPLE, folder))
    options = ["--rounds=2", "--until=search", "--cost-weight=0.5", "--max-multiply-adds=200k", "--set=grid.rate=0.01"]
    options += [f"--set={each}" for each in SHORT]
    main(["search", "demo-images", f"--space={copy}:build", f"--out={folder / 'run'}", *options])
    copy.write_text(f"open({str(folder / 'mark')!r}, 'w').close()")
    return folder / "run"


@pytest.fixture(scope="module")
def finished(searched, tmp_path_factory):
    run = shutil.copytree(searched, tmp_path_factory.mktemp("moved") / "run")
    main(["resume", str(run), "--space", SPACE])
    return run


def test_the_example_is_under_forty_lines():
    assert len(EXAMPLE.read_text().splitlines()) < 40


def test_the_example_gives_a_model_that_needs_no_code(searched, finished):
    result = result_of(finished)
    assert result["test_accuracy"] > 0.8
    assert len(result["against_random"]["random"]["architectures"]) == 1
    assert result["hyperparameters"].keys() == {"rate", "l2"}
    assert archscout.evaluate(finished, "demo-images")["accuracy"] == result["test_accuracy"]
    assert f"--until test --space {Run(finished).settings.space}" in Path(result["report"]).read_text()
    assert not (searched.parent / "mark").exists()


def test_every_candidate_keeps_the_budget(searched):
    costs = [each["multiply_adds"] for entry in Run(searched).entries("round") for each in entry["candidates"]]
    assert len(set(costs)) > 1
    assert max(costs) <= 200_000


@pytest.mark.parametrize(
    "command",
    [
        "resume {run}",
        "show {run}",
        "train demo-images --arch {run}",
        "train demo-images --arch {run}/architecture.json",
        "search --config {run}/settings.yml",
    ],
)
def test_a_run_folder_never_runs_the_code_that_it_names(searched, command, capsys):
    message = refusal(capsys, *(word.format(run=searched) for word in command.split()))
    assert f"add --space {searched.parent / EXAMPLE.name}:build" in message
    assert not (searched.parent / "mark").exists()


def test_a_run_is_not_resumed_with_other_layers(searched, tmp_path, capsys):
    (tmp_path / "edited.py").write_text(EXAMPLE.read_text().replace("Conv2D(width, 3", "Conv2D(width, 1"))
    assert "are not those that" in refusal(capsys, "resume", searched, f"--space={tmp_path}/edited.py:build")


def test_a_point_of_the_front_is_shown_and_trained(finished, tmp_path, capsys):
    point = result_of(finished)["front"][0]
    folder = finished / point["folder"]
    main(["show", str(folder), "--space", SPACE])
    assert f"{point['id']} has {point['parameters']:,} parameters with 10 classes" in capsys.readouterr().out
    short = {"until": "shortlist", "settings": {"retrain.passes": 0.1}}
    trained = archscout.train("demo-images", arch=folder, space=SPACE, out=tmp_path / "run", **short)
    assert (trained["architecture_id"], trained["multiply_adds"]) == (point["id"], point["multiply_adds"])


class TestTexts:
    TEXTS = ("splendid w1", "w2 dreadful w3 w4", "lottery " + "w5 " * 30)

    @pytest.fixture(scope="class")
    @staticmethod
    def run(tmp_path_factory):
        out = tmp_path_factory.mktemp("texts") / "run"
        search = {"evaluator": "stand-alone", "strategy": "evolution", "trials": 2, "max_size": "70kB"}
        short = {"round.passes": 1, "retrain": {"shortlist": 1, "random": 0, "passes": 4}, "grid.rate": 0.02}
        archscout.search(messages(300), space=for_texts, vectors="none", out=out, settings=short, **search)
        return out

    def test_it_learns_within_the_size(self, run):
        assert [each["label"] for each in archscout.predict(run, self.TEXTS)] == ["10", "2", "spam"]
        assert result_of(run)["model_bytes"] <= 70_000

    def test_it_leaves_a_report(self, run):
        assert "Stand-alone score, on validation" in Path(result_of(run)["report"]).read_text()

    def test_a_prediction_does_not_depend_on_the_texts_beside_it(self, run):
        model = archscout.load(run)
        alone = np.concatenate([model.outputs([text])[1] for text in self.TEXTS])
        np.testing.assert_allclose(model.outputs(self.TEXTS)[1], alone, atol=1e-5)

    @pytest.mark.filterwarnings("ignore:.*does not support masking")
    def test_the_model_matches_plain_keras(self, run):
        space = search_space(Run(run))
        trained, length = network_from_stored(*load_arrays(run / "weights" / "network-0.npz")), space.shape[0]
        model = in_plain_keras(space, trained.genes, trained.weights.values())
        tokens, lengths, _ = Tokeniser.load(run / "model" / TOKENISER_FILE).encode(self.TEXTS, length)
        ids = [np.pad(text, (0, length - len(text))) for text in np.split(tokens, np.cumsum(lengths)[:-1])]
        expected = model(trained.table[np.array(ids)].astype(np.float32))
        np.testing.assert_allclose(archscout.load(run).outputs(self.TEXTS)[1][:, 0], expected, atol=1e-4)

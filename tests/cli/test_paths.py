"""Paths with spaces, quotes, a shell's and a pattern's marks, and other scripts."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from archscout.cli.main import main
from archscout.data.datasets import Source, load_search_data
from archscout.data.text.corpus import prepare_corpus
from archscout.runs.settings.file import read_settings_file
from archscout.spaces.architectures import listed_architectures, read_architecture
from made_up_tables import write_macro
from models.bare_model import write_bare_model

NAME = "a b'c\"d $HOME %s 100% [red]x[1] (y) {z} *?#;&, 数据 é"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / NAME).mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("ARCHSCOUT_CACHE", str(folder / f"cache {NAME}"))
    (folder / f"{NAME}.csv").write_text("text,label\n" + "".join(f"good {n},good\nbad {n},bad\n" for n in range(20)))
    return folder


def test_a_model_predicts_evaluates_and_exports(folder, capsys):
    write_bare_model(folder / NAME)
    main(["export", NAME, "--format", "onnx", "--out", f"copy {NAME}"])
    main(["predict", f"copy {NAME}", f"{NAME}.csv", "--out", f"out {NAME}.csv"])
    assert f"40 predictions to out {NAME}.csv" in capsys.readouterr().err
    with (folder / f"out {NAME}.csv").open() as file:
        assert all(row["label"] == row["predicted_label"] for row in csv.DictReader(file))
    main(["evaluate", NAME, str(folder / f"{NAME}.csv"), "--json"])
    assert json.loads(capsys.readouterr().out)["accuracy"] == 1


def test_a_settings_file_leads_to_data_vectors_and_an_architecture(folder):
    (folder / f"{NAME}.txt").write_text("good 1 2\nbad 3 4\n")
    (folder / NAME).write_text("0 5\n")
    named = {"data": f"{NAME}.csv", "vectors": f"{NAME}.txt", "architectures": NAME}
    (folder / f"{NAME}.yml").write_text(json.dumps(named))
    given = read_settings_file(folder / f"{NAME}.yml")
    corpus = prepare_corpus(load_search_data(Source(given["data"])), vectors=given["vectors"], max_length=9)
    assert corpus.vectors[corpus.tokeniser.words.index("bad")].tolist() == [3, 4]
    assert read_architecture(given["architectures"]).text() == "0 5\n"
    assert listed_architectures(f"{NAME},ARC-I, {given['architectures']}") == [NAME, "ARC-I", given["architectures"]]


def test_class_folders_and_their_images(folder):
    rng = np.random.default_rng(0)
    for label in NAME, "plain":
        (folder / NAME / label).mkdir(parents=True)
        for number in range(6):
            Image.fromarray(rng.integers(256, size=(4, 4), dtype=np.uint8)).save(f"{NAME}/{label}/{number}{NAME}.png")
    assert load_search_data(Source(NAME)).label_names == (NAME, "plain")


@pytest.mark.filterwarnings("ignore:Glyph")  # The title is the file's name, and the font has no Chinese.
def test_strategies_are_compared_on_a_table_and_plotted(folder, capsys, monkeypatch):
    monkeypatch.setattr("archscout.runs.comparing.usable_cores", lambda: 1)  # More would start processes.
    (folder / NAME).mkdir()
    write_macro(folder / NAME / f"{NAME}.json")
    main(
        ["compare", NAME, "--strategies", "random", "--trials", "27", "--seeds", "2", "--plot", f"{NAME}.svg", "--json"]
    )
    printed = capsys.readouterr()
    assert json.loads(printed.out)["random"]["regret"] == 0
    assert f"Plot: {NAME}.svg" in printed.err
    assert "<svg" in (folder / f"{NAME}.svg").read_text()


@pytest.mark.parametrize("command", ["predict", "show", "compare", "search"])
@pytest.mark.parametrize("path", ["~no-such-user/a", "x" * 300], ids=["unknown user", "too long"])
def test_a_path_that_cannot_be_looked_up_is_not_there(folder, capsys, command, path):
    with pytest.raises(SystemExit, match="2"):
        main([command, path])
    assert "There is no " in capsys.readouterr().err


def test_a_message_gives_a_path_as_it_is(folder, capsys):
    with pytest.raises(SystemExit):
        main(["predict", f"[/red]{NAME}"])
    assert f"no model at [/red]{NAME}." in capsys.readouterr().err

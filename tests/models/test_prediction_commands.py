import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from archscout.cli.main import main
from archscout.data.readers import Columns
from archscout.models import file_prediction
from archscout.models.delivery import deliver
from models.tiny_model import tiny_parts

ARCHSCOUT = Path(sys.executable).with_name("archscout")

ROWS = [
    ["words", "label", "predicted_label", "=note"],
    ["w5 w6, w7", "a", "-1.5e3", "=1+2"],
    ["", "b", "+4", "@home"],
    ["w8\nw9 é", "c", "007", "-2+3"],
]


@pytest.fixture
def table(tmp_path):
    with (tmp_path / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(ROWS)
    return tmp_path / "in.csv"


def run(*arguments):
    main(list(map(str, arguments)))


def test_predict_prints_a_line_for_each_row(classifier, table, capsys):
    expected = classifier.predict(row[0] for row in ROWS[1:])
    run("predict", classifier.folder, table, "--json")
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == expected
    run("predict", classifier.folder, table, "--text", "1")
    lines = [f"{found['label']}\t{max(found['probabilities'].values()):.4f}" for found in expected]
    assert capsys.readouterr().out.splitlines() == lines


def test_out_keeps_the_columns_and_no_cell_becomes_a_formula(classifier, table, tmp_path, capsys):
    run("predict", classifier.folder, table, "--out", tmp_path / "out.csv", "--json")
    printed = list(map(json.loads, capsys.readouterr().out.splitlines()))
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["words", "label", "predicted_label", "'=note", "predicted_label_2", "probability_2"]
    assert [row[:4] for row in rows] == [[*row[:3], f"'{row[3]}"] for row in ROWS[1:]]
    for row, found in zip(rows, printed, strict=True):
        assert (row[4], float(row[5])) == (found["label"], pytest.approx(found["probabilities"][row[4]], abs=1e-6))


def test_neither_a_text_nor_a_label_becomes_a_formula(tmp_path):
    deliver(replace(tiny_parts([]), label_names=("=A1", "=A2", "=A3")), tmp_path / "model")
    (tmp_path / "in.csv").write_text("words\n=SUM(w5)\n")
    run("predict", tmp_path / "model", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    _, (text, label, _) = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert text == "'=SUM(w5)" and label in ("'=A1", "'=A2", "'=A3")


def test_predict_loads_nothing_that_only_runs_need(model_folder):
    command = [sys.executable, "-X", "importtime", ARCHSCOUT, "predict", model_folder]
    done = subprocess.run(command, input="w5", capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"tensorflow", "nni", "scipy", "pandas", "matplotlib", "onnx", "archscout.runs.settings"}


@pytest.mark.parametrize(
    ("out", "message"), [("in.csv", "overwrite the input"), ("link.csv", "overwrite the input"), ("out.xlsx", "CSV")]
)
def test_a_wrong_out_is_refused(model_folder, table, tmp_path, capsys, out, message):
    (tmp_path / "link.csv").symlink_to(table)
    before = table.read_bytes()
    with pytest.raises(SystemExit, match="2"):
        run("predict", model_folder, table, "--out", tmp_path / out)
    assert message in capsys.readouterr().err
    assert table.read_bytes() == before


def test_a_failure_midway_leaves_the_earlier_output(model_folder, tmp_path):
    (tmp_path / "in.csv").write_bytes(b"words,n\n" + (b"w5,1" + b"0" * 1000 + b"\n") * 6000 + b"\xff,2\n")
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(SystemExit, match="2"):
        run("predict", model_folder, tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_stdin_is_answered_line_by_line_and_a_closed_pipe_ends_quietly(classifier):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([ARCHSCOUT, "predict", classifier.folder, "-", "--json"], text=True, **pipes) as process:
        for text in "w5 w6", "":
            print(text, file=process.stdin, flush=True)
            assert [json.loads(process.stdout.readline())] == classifier.predict(text)
        process.stdout.close()
        print("w7", file=process.stdin, flush=True)
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_many_classes_are_answered_a_few_rows_at_a_time_and_in_order(classifier, table, monkeypatch):
    monkeypatch.setattr(file_prediction, "_PROBABILITIES_AT_A_TIME", 2 * len(classifier.labels))
    chunks = list(file_prediction.predict_file(classifier, table, Columns()))
    expected = [max(each["probabilities"].values()) for each in classifier.predict([row[0] for row in ROWS[1:]])]
    assert list(map(len, chunks)) == [2, 1]
    assert [answer.probability for chunk in chunks for answer in chunk] == pytest.approx(expected, abs=1e-5)


def test_evaluate(classifier, tmp_path, capsys):
    (tmp_path / "data.csv").write_text("a,b\nw5 w6,10\nw7,2\nw8 é,spam\n", "cp1252")
    arguments = classifier.folder, tmp_path / "data.csv", "--text", "a", "--label", "b", "--encoding", "cp1252"
    run("evaluate", *arguments, "--json")
    scores = json.loads(capsys.readouterr().out)
    assert scores == classifier.evaluate((["w5 w6", "w7", "w8 é"], ["10", "2", "spam"]))
    run("evaluate", *arguments)
    assert f"Accuracy {scores['accuracy']:.4f}" in capsys.readouterr().out

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import archscout
from archscout.cli.main import app, main
from archscout.cli.original import FLAGS, translate
from archscout.cli.printing import print_result
from archscout.errors import UserError
from archscout.runs.record.folder import Run
from archscout.runs.settings import setting_names

ARCHSCOUT = Path(sys.executable).with_name("archscout")


def test_show(capsys):
    main(["show", "arc-ii", "--width", "256", "--json"])
    assert json.loads(capsys.readouterr().out)["parameters"] == 5_085_725
    main(["show", "ARC-I", "--classes", "2"])
    printed = capsys.readouterr().out
    assert f"{107_997 - 3 * 33:,} parameters" in printed
    assert printed.splitlines()[4].split() == ["3", "gru", "2", "1", "2"]


PIPELINE_MISTAKES = [
    ("train demo", "--arch"),
    ("train --arch ARC-I", "data is needed"),
    ("train demo --arch ARC-I,ARC-IV", "'ARC-IV'"),
    ("train demo --arch ARC-I --until search", "need no search"),
    ("train demo --arch ARC-I --runs 0", "runs"),
    ("train demo --arch ARC-I --width 30", "multiple of 4"),
    ("train demo --arch ARC-I --out taken", "never overwritten"),
    ("train nowhere.csv --arch ARC-I", "nowhere.csv"),
    ("search demo --max-size 5", "with a unit"),
    ("search demo --max-size 1kB", "Raise --max-size"),
    ("search demo --max-latency fast", "with a unit"),
    ("search demo --metric auc", "macro-f1"),
    ("search demo --until export", "shortlist"),
    ("search demo --preset paper", "published"),
    ("search demo --label area", "--label"),
    ("search demo --nni --set architectures=ARC-I", "--nni"),
    ("resume taken", "not a run folder"),
    ("resume nowhere", "not a run folder"),
    ("predict taken", "neither a model folder"),
    ("evaluate nowhere demo", "no model"),
]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *PIPELINE_MISTAKES,
        ("search", "data is needed"),
        ("search imdb", "demo, sst, sst-b"),
        ("search demo --time 10", "with a unit"),
        ("search demo --trials many", "--trials"),
        ("search demo --colour", "--colour"),
        ("search demo --port 8080", "--nni"),
        ("search demo --set width", "NAME=VALUE"),
        ("search demo --vectors nowhere.txt", "nowhere.txt"),
        ("search demo --config nowhere.yml", "nowhere.yml"),
        ("search demo --out taken", "never overwritten"),
        ("search sst", "no-mirror/trainDevTestTrees_PTB.zip"),
        ("show ARC-IV", "ARC-III"),
        ("show ARC-I --classes 1", "--classes"),
        ("show ARC-I --json --notation pyramid", "Keep one"),
        ("search demo --rounds 1 --set round.warm_up=2", "warm_up"),
        ("show taken", "architecture.json"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_leaves_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("taken").mkdir()
    Path("taken/notes").write_text("mine")
    with pytest.raises(SystemExit) as stop:
        main(arguments.split())
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out) == (2, "")
    assert message in printed.err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes", "taken"]


@pytest.mark.parametrize("arguments", ["--help", "search demo --time 10", "show ARC-IV"])
def test_help_and_mistakes_load_neither_tensorflow_nor_nni(arguments):
    command = [sys.executable, "-X", "importtime", ARCHSCOUT, *arguments.split()]
    imported = {
        line.split()[-1] for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "cyclopts" in imported
    assert not imported & {"tensorflow", "keras", "nni"}


def exit_codes(commands, folder):
    """A line for each command, with its exit code and any heavy package that is loaded by then."""
    program = """
import contextlib, sys
from archscout.cli.main import app, main
for arguments in sys.argv[1:]:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            main(arguments.split())
        sys.exit(0)
    except SystemExit as stop:
        print(arguments, stop.code, *{"tensorflow", "keras", "nni"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", program, *commands], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_every_commands_help_and_usage_errors_load_neither_tensorflow_nor_nni(tmp_path):
    names = [name for name in app if not name.startswith("-")]
    assert "predict" in names
    codes = {f"{name} {option}": code for name in names for option, code in (("--help", 0), ("--nonsense", 2))}
    assert exit_codes(codes, tmp_path) == [f"{arguments} {code}" for arguments, code in codes.items()]


def test_mistakes_in_the_pipelines_commands_exit_2_before_tensorflow_loads(tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes").write_text("mine")
    commands = [arguments for arguments, _ in PIPELINE_MISTAKES]
    assert exit_codes(commands, tmp_path) == [f"{arguments} 2" for arguments in commands]


@pytest.mark.parametrize(("limit", "size"), [("800kB", 800_000), ("100M", 10**8), ("2 GB", 2 * 10**9)])
def test_a_size_limit_is_the_same_in_python_and_on_the_command_line(limit, size, monkeypatch):
    """facebookresearch/fastText#896"""

    class Opened(Exception):
        pass

    def open_run(settings, *_):
        raise Opened(settings)

    monkeypatch.setattr("archscout.api.open_run", open_run)
    with pytest.raises(Opened) as from_python:
        archscout.search("demo", max_size=limit)
    with pytest.raises(Opened) as from_command:
        main(["search", "demo", "--max-size", limit])
    assert from_python.value.args == from_command.value.args
    assert from_python.value.args[0].max_bytes == size


def test_too_little_time_names_the_option_calls_nothing_the_best_and_is_in_the_journal(tmp_path, capsys):
    """facebookresearch/fastText#901"""
    with pytest.raises(SystemExit) as stop:
        main(["search", "demo", "--layers", "1", "--time", "0.1s", "--set", f"out={tmp_path}"])
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out) == (2, "")
    assert "before any architectures were compared. Raise --time" in printed.err
    assert "best" not in printed.err.replace(str(tmp_path), "")
    left = sorted(path.name for path in tmp_path.rglob("*.*"))
    assert left == [".lock", "decisions.json", "journal.jsonl", "report.html", "settings.yml"]
    start, _, failure = Run(tmp_path).journal().read_new()
    assert (start["event"], failure["event"]) == ("start", "failure")
    assert "--time" in failure["message"]


def test_ssts_test_labels_change_no_weight_and_no_choice_of_the_search(tmp_path, monkeypatch):
    trees = [f"({n % 5} ({n % 3} good{n % 5}) (2 film{n % 7}))\n" for n in range(60)]
    (tmp_path / "sst").mkdir()
    (tmp_path / "sst/train.txt").write_text("".join(trees[:40]))
    (tmp_path / "sst/dev.txt").write_text("".join(trees[40:]))
    monkeypatch.setenv("ARCHSCOUT_DATA", str(tmp_path))
    results = []
    for label in "04":
        (tmp_path / "sst/test.txt").write_text(f"({label} (2 unseen{label}) (2 film1))\n" * 20)
        options = "--vectors none --layers 2 --width 4 --trials 20 --set round.steps=10 --until search --json"
        command = [ARCHSCOUT, "search", "SST", "--out", tmp_path / label, *options.split()]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "examples/s" in done.stderr and "best so far" in done.stderr and "left" in done.stderr
        results.append(
            (json.loads(done.stdout)["architecture_id"], Run(tmp_path / label).load_checkpoint("weights")[1])
        )
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    ("given", "data", "assignments"),
    [
        ("", "demo", ['time="2m"']),
        ("--time 1m", "demo", []),
        ("--set rounds=50", "demo", ["rounds=50"]),
        ("--set data=sst", "sst", ["data=sst"]),
        ("--out sst --seed 3 sst --nni", "sst", []),
        ("--config NAS/config.yml", None, []),
        ("--dataset=sst --class_num 5 --max_input_length=32", "sst", ["corpus.max_length=32"]),
        ("--dataset sst --is_binary --multi_path --nosliding_window", "sst-b", []),
        ("--dataset ag --sliding_window", "ag", ["corpus.stride=32"]),
        ("--is_binary 0", "sst", []),
        ("--num_epochs=3 --embed_keep_prob=0.8", "demo", ["rounds=3", "network.embedding_dropout=0.2"]),
        ("sst --child_lr_max=0.01 --output_dir=007", "sst", ["training.max_rate=0.01", 'out="007"']),
    ],
)
def test_the_originals_flags_translate(given, data, assignments):
    arguments = translate(given.split())
    assert (arguments["data"], arguments["options"].assignments, arguments["nni"]) == (data, assignments, True)


@pytest.mark.parametrize(
    "given",
    [
        "--pool_step=4",
        "--controller_train_steps 20",
        "--reset_output_dir",
        "--positional_encoding",
        "--lstm_x_keep_prob=0.5",
        "--child_num_branches=6",
        "--child_lr_decay_scheme=exponential",
        "--embedding_model=word2vec",
        "--embed_keep_prob=2",
        "--batch_size",
        "--class_num=4",
        "--data_path=nowhere",
        "--is_binary --dataset=demo",
        "--dataset=sst demo",
        "--child_out_filters=8 --width 16",
        "--batch_size=8 --set training.batch_size=16",
    ],
)
def test_a_flag_without_a_counterpart_is_refused_by_name(given):
    with pytest.raises(UserError, match=given.replace("=", " ").split()[0]):
        translate(given.split())


def test_every_flag_leads_to_a_setting_and_is_in_the_manual():
    assert {flag.setting for flag in FLAGS.values()} <= {*setting_names(), "out", None}
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert [name for name in FLAGS if f"--{name}" not in manual] == []


@pytest.mark.parametrize(
    ("metric", "shown", "hidden"), [("accuracy", "0.811", "0.622"), ("macro-f1", "0.622", "0.811")]
)
def test_the_printed_front_shows_the_metric_that_chose_it(metric, shown, hidden, capsys):
    costs = {"parameters": 1, "multiply_adds": 1, "latency_ms": 1.0}
    point = {"folder": "front/a", "validation_accuracy": 0.811, "validation_macro_f1": 0.622, **costs}
    result = dict.fromkeys(("model", "validation_accuracy", "report")) | costs
    result |= {"architecture_id": "a", "architecture": "", "space": "text", "run": "run", "stage": "test"}
    print_result(result | {"metric": metric, "trained_front": [point] * 2, "notes": [], "seconds": 1}, as_json=False)
    printed = capsys.readouterr().out
    assert shown in printed
    assert hidden not in printed

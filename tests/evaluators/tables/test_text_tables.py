import gzip
import json

import numpy as np
import pytest

from archscout.errors import UserError
from archscout.evaluators.tables import load_table
from made_up_tables import RUN_OFFSETS, cell_201, macro_accuracy, macro_networks, text_201, write_macro


@pytest.fixture
def file_201(tmp_path):
    (path := tmp_path / "cells.csv").write_text(text_201())
    return path


@pytest.mark.parametrize(
    ("digits", "field", "name"), [("012", "test_acc", "NAS-Bench-Macro"), ("1234", "acc", "Channel-Bench")]
)
def test_the_content_tells_the_benchmark_and_each_digit_is_a_layer(tmp_path, digits, field, name):
    networks = macro_networks(digits, field=field)
    (tmp_path / "table.json.gz").write_bytes(gzip.compress(json.dumps(networks, indent=1).encode()))
    table = load_table(tmp_path)
    assert table.benchmark.name == name
    for key in networks:
        genes = np.array([digits.index(digit) for digit in key])
        assert table.accuracy(genes) == macro_accuracy(key)
        assert table.regret(genes) == macro_accuracy(digits[-1] * 3) - macro_accuracy(key)


def test_a_seed_fixes_the_run_that_each_entry_shows(tmp_path):
    table = load_table(write_macro(tmp_path / "table"))
    noise = [(100 * table.rewards("run", seed) - table.accuracies).round(6).tolist() for seed in (0, 0, 1)]
    assert noise[0] == noise[1] != noise[2]
    assert set(noise[0]) == set(RUN_OFFSETS)
    assert table.rewards("test", 0) == pytest.approx(table.accuracies / 100)


@pytest.mark.parametrize(
    ("task", "accuracy", "sees", "reward"),
    [
        ({}, 33.5, "test", 0.335),
        ({"epochs": 12}, 23.5, "validation", 0.875),
        ({"dataset": "ImageNet16-120"}, 5.5, "test", 0.055),
        ({"dataset": "CIFAR-10", "epochs": 200}, 33.5, "test", 0.335),
    ],
)
def test_a_data_set_and_a_schedule_pick_their_columns(file_201, task, accuracy, sees, reward):
    table, genes = load_table(file_201, **task), np.array([0, 0, 0, 0, 1, 1])
    assert (table.accuracy(genes), table.sight(None)) == (accuracy, sees)
    assert table.rewards(sees, 0)[table.entry(genes)] == pytest.approx(reward)


def test_a_spreadsheets_copy_reads_the_same(file_201):
    expected = load_table(file_201).accuracies
    file_201.write_text("\ufeff" + text_201().replace(",", ";").replace(".", ",").replace("\n", "\r\n"), "utf-8")
    assert load_table(file_201).accuracies.tolist() == expected.tolist()


def test_what_a_table_lacks_is_refused_by_name(file_201, tmp_path):
    macro = write_macro(tmp_path / "macro.json")
    for call, message in [
        (lambda: load_table(file_201, "cifar100"), "--dataset cifar100. It has 'cifar10', 'imagenet16_120'"),
        (lambda: load_table(file_201, "imagenet16-120", 200), "--epochs 200. It has '12'"),
        (lambda: load_table(file_201).sight("run"), "--sees run. It has 'test'"),
        (lambda: load_table(macro).sight("validation"), "--sees validation. It has 'test', 'run'"),
        (lambda: load_table(macro, "cifar100"), "--dataset cifar100"),
        (lambda: load_table(macro, epochs=12), "Leave out --epochs"),
        (lambda: load_table(file_201).accuracy(np.full(6, 4)), "not in this table, which holds 64 of the 15,625"),
    ]:
        with pytest.raises(UserError, match=message):
            call()


def test_only_the_entries_of_a_partial_table_are_valid(file_201):
    space = load_table(file_201).space
    assert space.is_valid(np.ones(6, int))
    assert not space.is_valid(np.array([2, 1, 1, 1, 1, 1]))


def macro_text(**changes):
    return json.dumps(macro_networks() | {key[1:]: {"test_acc": runs} for key, runs in changes.items()})


FAULTS = [
    ("", "it is empty"),
    ("{}", 'neither "test_acc" nor "acc"'),
    (macro_text()[:-30], "not a usable benchmark table"),
    (macro_text(_010=[90, 91]), "010 has 2 runs, but 222 has 3"),
    (macro_text(_010=[90, 91, None]), "010 has no list of numbers"),
    (macro_text(_010=[90, 91, float("nan")]), "010 has an accuracy of nan"),
    (macro_text(_010=[90, 91, 920]), "010 has an accuracy of 920"),
    (macro_text(_10=[90, 91, 92]), "'10' is not a digit for each of 3 layers"),
    (macro_text().replace('"010"', '"011"'), "011 is listed more than once"),
    ('{"0": {"acc": [0.9]}, "1": {"acc": [0.8]}}', "must be in percent"),
    ("text,label\nfine,1\n", "needs a column named cell"),
    (text_201().replace("cifar10_test_12ep", "cifar10_test_200ep"), "two columns are named cifar10_test_200ep"),
    (text_201().replace(",31.5,", ",,", 1), "cifar10_test_200ep of .* is '', not a number"),
    (text_201().replace("skip_connect~2", "skip_connect~1", 1), "is not a cell like"),
    (text_201() + f"64,{cell_201([0] * 6)},5,5,5,5\n", "is listed more than once"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_faulty_table_is_refused(tmp_path, text, message):
    (tmp_path / "table").write_text(text)
    with pytest.raises(UserError, match=message):
        load_table(tmp_path / "table")


def test_a_table_is_found_by_name_and_a_miss_says_where_it_was_sought(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"ARCHSCOUT_DATA/nas_bench_201/accuracies.csv, but that is not set"):
        load_table("nas-bench-201")
    monkeypatch.setenv("ARCHSCOUT_DATA", str(tmp_path))
    (folder := tmp_path / "channel_bench_macro").mkdir()
    write_macro(folder / "Results_ResNet.json")
    assert len(load_table("Channel_Bench_ResNet")) == 27
    (tmp_path / "api.pth").write_bytes(b"\x80\x02")
    (folder / "list.json").write_text("[]")
    for table, message in [
        (folder / "list.json", "does not begin with the { of a JSON object"),
        ("channel-bench-mobilenet", "lacks it"),
        ("nas-bench-301", "There is no table 'nas-bench-301'"),
        (folder, "several tables: 'Results_ResNet.json', 'list.json'"),
        (tmp_path, "no .json, .csv or .tfrecord file"),
        (tmp_path / "api.pth", "is a pickle"),
    ]:
        with pytest.raises(UserError, match=message):
            load_table(table)


@pytest.mark.parametrize(
    ("name", "size", "best"),
    [
        ("nas-bench-201", 15_625, 94.37),
        ("nas-bench-macro", 6_561, 93.13),
        ("channel-bench-resnet", 16_384, 93.89),
        ("channel-bench-mobilenet", 16_384, 91.89),
    ],
)
def test_the_published_tables_are_whole(real_data, name, size, best):
    table = load_table(name)
    assert len(table) == table.benchmark.architectures == size
    assert table.accuracies.max() == pytest.approx(best, abs=0.005)

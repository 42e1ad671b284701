from itertools import combinations, product

import numpy as np
import pytest

import archscout
from archscout.errors import UserError
from archscout.evaluators.tables import load_table, nasbench101
from archscout.runs import comparing
from archscout.spaces.nasbench_cell import OPERATIONS, Cell, broken_rule
from archscout.spaces.notations import nasbench
from made_up_tables import record_101, write_records

INCEPTION_HASH = "28cfc7874f6d200472e1a9dcd8650aa0"
INCEPTION_EDGES = [(0, 1), (0, 2), (0, 3), (0, 5), (1, 6), (2, 6), (3, 4), (4, 6), (5, 6)]
INCEPTION_OPS = ["input", "conv1x1-bn-relu", *["conv3x3-bn-relu"] * 3, "maxpool3x3", "output"]
OTHER_HASH = "f" * 32
RECORDS = [
    record_101(key, epochs, level + epochs / 1000 + 0.05, level + epochs / 1000 + offset)
    for offset in (-0.01, 0, 0.01)
    for key, level in ((OTHER_HASH, 0.8), (INCEPTION_HASH, 0.7))
    for epochs in (108, 4)
]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHSCOUT_CACHE", str(tmp_path / "cache"))
    return write_records(tmp_path / "nasbench.tfrecord", RECORDS)


def inception(entry=int):
    matrix = [[entry((source, target) in INCEPTION_EDGES) for target in range(7)] for source in range(7)]
    return np.array(nasbench.read_matrix(matrix, INCEPTION_OPS))


def test_a_cell_has_its_final_scores_however_it_is_written(path):
    table = load_table(path.rename(path.with_name("no suffix")))
    renumbered = np.array(nasbench.read("01 02 04 05 16 23 36 46 56 maxpool3x3 conv3x3 conv3x3 conv3x3 conv1x1"))
    spellings = [inception(int), inception(float), inception(bool), renumbered]
    assert [table.accuracy(genes) for genes in spellings] == pytest.approx([80.8] * 4)
    assert len({table.space.architecture_id(genes) for genes in spellings}) == 1
    assert table.regret(renumbered) == pytest.approx(10)
    assert table.rewards(table.sight(None), 0)[table.entry(renumbered)] == pytest.approx(0.858)


def test_schedules_and_absent_cells(path):
    """google-research/nasbench#32"""
    assert load_table(path, epochs=4).accuracy(inception()) == pytest.approx(70.4)
    with pytest.raises(UserError, match=r"--epochs 36. It has '4', '108'"):
        load_table(path, epochs=36)
    with pytest.raises(UserError, match=r"[0-9a-f]{32} is not in this table, which holds 2 of the 423,624"):
        load_table(path).accuracy(np.array(nasbench.read("01")))
    with pytest.raises(UserError, match="That invalid architecture is not in this table"):
        load_table(path).accuracy(np.zeros(26, int))


def test_the_file_is_read_again_only_when_it_or_the_cache_has_changed(path, monkeypatch):
    readings, read_records = [], nasbench101.read_records
    monkeypatch.setattr(nasbench101, "read_records", lambda path: readings.append(path) or read_records(path))
    assert (len(load_table(path)), len(load_table(path)), len(readings)) == (2, 2, 1)
    (kept,) = path.parent.glob("cache/tables/*.npz")
    kept.write_bytes(kept.read_bytes()[:-50])
    assert (len(load_table(path)), len(readings)) == (2, 2)
    assert (len(load_table(write_records(path, RECORDS[:1]))), len(readings)) == (1, 3)


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


# TensorFlow puts 16 bytes round each record.
SECOND_RECORD = len(RECORDS[0]) + 16


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:-1], "cut short in record 12"),
        (lambda content: content[: SECOND_RECORD + 5], "cut short in record 2"),
        (lambda content: content[: 5 * SECOND_RECORD - 4], f"cell {INCEPTION_HASH} has 1 runs where others have 2"),
        (lambda content: flipped(content, SECOND_RECORD + 7), "record 2 is damaged"),
        (lambda content: flipped(content, SECOND_RECORD + 20), "record 2 is damaged"),
        (lambda content: flipped(content, 0), "does not begin with a record"),
    ],
)
def test_a_damaged_file_is_refused(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(UserError, match=message):
        load_table(path)


@pytest.mark.parametrize("record", [b"\x0a\xff", b"[1, 2]", f'["{OTHER_HASH}", 108, "", "", "CgAKAAoA"]'.encode()])
def test_records_of_another_kind_are_refused(path, record):
    with pytest.raises(UserError, match="record 2 is not a training of a NAS-Bench-101 cell"):
        load_table(write_records(path, [RECORDS[0], record]))


def test_a_search_keeps_to_the_cells_of_the_file(path, monkeypatch):
    monkeypatch.setattr(comparing, "usable_cores", lambda: 1)
    cells = [
        Cell(edges, (first, second, *OPERATIONS[:3]))
        for count in range(3, 7)
        for edges in combinations([(0, 1), (0, 2), (1, 2), (0, 6), (1, 6), (2, 6)], count)
        for first, second in product(OPERATIONS, repeat=2)
        if broken_rule(edges) is None
    ]
    hashes = sorted({cell.hash() for cell in cells})
    write_records(path, [record_101(key, 108, 0.9 - rank / 200, 0.1 + rank / 200) for rank, key in enumerate(hashes)])
    figures = archscout.compare(path, "random", trials=2, seeds=2)["random"]
    assert (figures["sees"], figures["trials"]) == ("validation", 2)
    assert 0 < figures["regret"] <= len(hashes) / 2

import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from archscout.data.readers import files_of, save_table
from archscout.errors import UserError

TEXTS, LABELS = ["good film", "très mauvais", "so so"], ["1", "007", "true"]
PAIRS = list(zip(TEXTS, LABELS, strict=True))
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, [1.0, "007", True], strict=True)]


def test_json_lines_and_arrays(write, read):
    lines = "\r\n\r\n".join(map(json.dumps, [*RECORDS, {"text": "lost", "label": None}, {"text": "lost too"}]))
    assert read(write("\ufeff" + lines, "a.JSONL")) == read(write(lines, "a.json")) == PAIRS
    assert "no label: 2." in read.notes
    assert read(write(json.dumps(RECORDS, indent=2), "b.json")) == PAIRS


def test_nested_json_lists_of_one_and_half_an_emoji(write, read):
    path = write('{"post": {"body": "cut \\ud83d"}, "tags": ["a"]}', "a.jsonl")
    assert read(path, text=("post.body",)) == [("cut \ufffd", "a")]


@pytest.mark.parametrize(("line", "cause"), [('{"text": "cut', "not valid JSON"), ("[1, 2]", "not an object")])
def test_bad_json_is_named_by_its_line(line, cause, write, read):
    with pytest.raises(UserError, match=f"line 2.*{cause}"):
        read(write(f"{json.dumps(RECORDS[0])}\n{line}\n", "a.jsonl"))


def test_a_workbook_with_a_cover_and_a_title(tmp_path, read):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Rows")
    for row in (["Reviews"], [], [None, "Text", "Label"], *([None, *record.values()] for record in RECORDS)):
        sheet.append(row)
    workbook.save(tmp_path / "a.XLSX")
    assert read(tmp_path / "a.XLSX") == PAIRS
    assert "'Rows', and not 'Sheet'" in read.notes


def test_parquet_types(tmp_path, read):
    times = pa.array([1, 2, 3], pa.timestamp("ns"))
    columns = {"at": times, "text": pa.array(TEXTS).dictionary_encode(), "label": [1.0, 2.5, float("nan")]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [("good film", "1"), ("très mauvais", "2.5")]


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.zip"])
def test_a_file_that_is_not_what_its_name_says(name, write, read):
    with pytest.raises(UserError, match="cannot be read"):
        read(write("text,label", name))


def test_fasttext(write, read):
    content = "__label__1 good film\n\n__label__007\ttrès mauvais\nso so __label__true\nno label here\n"
    assert read(write(content, "reviews.train")) == PAIRS
    assert "no label: 1." in read.notes


def test_a_folder_for_each_class(write, read, tmp_path):
    kept = [write("good film\r\n", "set/1/a.txt"), write("très mauvais", "set/2/deep/b.TXT"), write("", "set/2/n123")]
    for name in ("README.txt", "1/.DS_Store", "1/photo.jpg", "2/Thumbs.db", ".git/HEAD", "images/a.png"):
        write(b"\xff\xfe", f"set/{name}")
    assert read(tmp_path / "set") == [("good film", "1"), ("très mauvais", "2"), ("", "2")]
    assert "class folder: 3," in read.notes
    assert "no text files: images" in read.notes
    assert files_of(tmp_path / "set") == kept


def test_a_folder_of_splits_is_not_one_of_classes(write, read, tmp_path):
    write("good", "set/train/pos/a.txt")
    write("bad", "set/test/neg/a.txt")
    with pytest.raises(UserError, match=r"holds splits.*--test"):
        read(tmp_path / "set")


@pytest.mark.parametrize(
    "data",
    [
        (TEXTS, LABELS),
        (np.array(TEXTS), pd.Series(LABELS)),
        PAIRS,
        iter(PAIRS),
        RECORDS,
        {"text": TEXTS, "label": LABELS},
        pd.DataFrame({"text": [*TEXTS, "lost"], "label": pd.array([*LABELS, None], "string")}),
    ],
)
def test_data_from_python(data, tmp_path, read):
    assert read(save_table(data, tmp_path)) == PAIRS


def test_two_examples_are_read_either_way(tmp_path, read):
    assert read(save_table((TEXTS[:2], LABELS[:2]), tmp_path)) == read(save_table(PAIRS[:2], tmp_path)) == PAIRS[:2]


def test_a_saved_table_is_named_by_its_content(tmp_path):
    assert save_table(PAIRS, tmp_path) == save_table((TEXTS, LABELS), tmp_path) != save_table(PAIRS[:2], tmp_path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((TEXTS, LABELS[:2]), "differ in length"),
        (TEXTS, "does not give each text a label"),
        ([], "no examples"),
        (3, "type int"),
        ((TEXTS, [["a"], ["a", "b"], []]), "multi-label"),
    ],
)
def test_bad_data_from_python(data, message, tmp_path, read):
    with pytest.raises(UserError, match=message):
        read(save_table(data, tmp_path))


def test_pandas_is_not_imported(tmp_path):
    script = f"""
import pathlib, sys
from archscout.data.readers import Columns, read_labelled, save_table
assert "pyarrow" not in sys.modules
list(read_labelled(save_table({PAIRS!r}, pathlib.Path(sys.argv[1])), Columns()).chunks())
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)

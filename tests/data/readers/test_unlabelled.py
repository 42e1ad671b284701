import os
import sys

import pytest

from archscout.data.readers import Columns, read_unlabelled
from archscout.errors import UserError


def texts_of(source, like=None, **named):
    return [text for texts, _ in read_unlabelled(source, Columns(**named), like=like).chunks() for text in texts]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", 'text\r\n\r\n"Hi, you\u2028there\n\n', ["text", "", '"Hi, you\u2028there', ""]),
        ("a.txt", "__label__a good film\n\nbad film\n", ["good film", "", "bad film"]),
        ("a.txt", "", []),
        ("a.csv", "", []),
        ("a.csv", "id,text\n", []),
        ("a.csv", 'text\nWell, yes\n""\n\n"No, never"\n\n', ["Well, yes", "", "", "No, never"]),
        ("a.csv", "Well, yes\nOh, not at all\n", ["Well, yes", "Oh, not at all"]),
        ("a.csv", "ok\nThis one is a good deal longer\n", ["ok", "This one is a good deal longer"]),
        ("a.csv", "id,wording\n1,good film\n2,\n3,bad film\n", ["good film", "", "bad film"]),
        ("a.csv", "label,wording\nvery good,fine film\n,dull film\n", ["fine film", "dull film"]),
        ("a.csv", "text\nhello\ntext\n", ["hello", "text"]),
        ("a.csv", "To do\ntext,label\ngood film,\nbad film,\nso so,\n", ["good film", "bad film", "so so"]),
        ("a.jsonl", '{"text": "good film"}\n{"text": ""}\n"bad film"\n', ["good film", "", "bad film"]),
    ],
)
def test_one_text_for_each_row(name, content, texts, write):
    assert texts_of(write(content, name)) == texts


def test_the_cells_come_along(write):
    reader = read_unlabelled(write("id,Text,\n007,good film,x\n"), Columns())
    assert reader.header == ["id", "Text", "column_3"]
    assert list(reader.chunks()) == [(["good film"], [["007", "good film", "x"]])]


@pytest.mark.parametrize("label", ["", "1,"])
def test_column_numbers_of_training_allow_for_a_missing_label(label, write):
    path = write(f"{label}a title,its body\n{label}next title,next body\n")
    assert texts_of(path, like=Columns(("2", "3"), "1")) == ["a title its body", "next title next body"]


def test_a_folder_gives_file_names(write, tmp_path):
    write("second", "in/sub/b.txt")
    write("first\n", "in/a.txt")
    reader = read_unlabelled(tmp_path / "in", Columns())
    assert reader.header == ["file"]
    assert list(reader.chunks()) == [(["first", "second"], [["a.txt"], ["sub/b.txt"]])]


def test_stdin_gives_whole_lines_as_they_arrive(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as caller:
        monkeypatch.setattr(sys, "stdin", stdin)
        chunks = read_unlabelled(None, Columns()).chunks()
        caller.write(b"\xef\xbb\xbfone\r\n\ncaf\xc3")
        assert next(chunks) == (["one", ""], [["one"], [""]])
        caller.write(b"\xa9\nlast")
        assert next(chunks)[0] == ["café"]
        caller.close()
        assert [texts for texts, _ in chunks] == [["last"]]


def test_stdin_that_is_not_utf_8(write, monkeypatch):
    with write("café\n".encode("cp1252")).open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        with pytest.raises(UserError, match=r"standard input is not UTF-8.*--encoding"):
            texts_of(None)

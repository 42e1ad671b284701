import csv
import os
from pathlib import Path

import pytest

from archscout.data import datasets, fingerprint, store
from archscout.data.datasets import (
    Source,
    fetch_data,
    load_for_evaluation,
    load_search_data,
    load_test,
    store_in_memory_data,
)
from archscout.data.readers import Columns
from archscout.errors import UserError

COLUMNS = Columns(text=("text",), label="label")


@pytest.fixture
def write(cache, tmp_path):
    def write(rows, name="reviews.csv"):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label", "author")[: len(rows[0])], *rows])
        return str(tmp_path / name)

    return write


def reviews(count, labels=("bad", "good"), first=0):
    return [(f"café review\nnumber {row} 好", labels[row % len(labels)]) for row in range(first, first + count)]


def labelled(examples, names):
    return [(text, names[label]) for text, label in zip(examples.items(), examples.labels, strict=True)]


def test_a_file_is_split_three_ways_and_nothing_is_lost(write, monkeypatch):
    monkeypatch.setattr(store, "_CHUNK_BYTES", 500)
    source = Source(write(reviews(100), "My reviews.v2.csv"))
    data, test = load_search_data(source), load_test(source)
    assert data.notes[-1] == "My-reviews: 2 classes; 64 training, 16 validation and 20 test examples."
    splits = data.train, data.validation, test
    assert sorted(row for split in splits for row in labelled(split, data.label_names)) == sorted(reviews(100))
    assert (data.test_examples, data.test_size) == (20, sum(map(len, test.items())))
    assert (data.columns, data.default_vectors) == (COLUMNS, "auto")
    assert data.added_for_refit is data.validation


def test_no_test_keeps_every_row(write):
    source = Source(write(reviews(100)), test="none")
    data = load_search_data(source)
    assert (len(data.train), len(data.validation), data.test_examples, load_test(source)) == (80, 20, 0, None)


def test_training_loses_the_texts_and_groups_of_held_out_files(write):
    train = [(*row, f"author {number // 2}") for number, row in enumerate(reviews(20))]
    valid = [("CAFÉ review number  0 好", "bad", "new"), ("fresh", "good", ""), ("both", "good", "")]
    test = [("unseen", "bad", "author 9"), ("Both", "good", "")]
    columns = Columns(("text",), "label", "author")
    source = Source(write(train), columns, write(valid, "valid.csv"), write(test, "test.csv"))
    data = load_search_data(source)
    assert labelled(data.train, data.label_names) == reviews(17, first=1)
    assert (len(data.validation), len(load_test(source))) == (2, 2)
    assert [note for note in data.notes if note.startswith("Left out")] == [
        "Left out 1 row of valid.csv whose text is also in test.csv.",
        "Left out 2 rows of reviews.csv whose text or group is also in test.csv.",
        "Left out 1 row of reviews.csv whose text is also in valid.csv.",
    ]


def test_a_label_that_training_lacks_counts_against_the_test_but_is_no_class(write):
    held_out = [write(reviews(3, ("bad", "good", "angry"), first), f"{first}.csv") for first in (30, 60)]
    source = Source(write(reviews(20)), COLUMNS, *held_out)
    data = load_search_data(source)
    assert data.label_names == ("bad", "good")
    assert (data.validation.labels.tolist(), load_test(source).labels.tolist()) == ([0, 1], [0, 1, 2])
    assert sum("training lacks ('angry')" in note for note in data.notes) == 2


def test_labels_stay_as_typed_in_natural_order(write):
    labels = ("-1", "0.25", "0.5", "2", "007", "10", "Apple", "q2", "q10", "Spam")
    assert load_search_data(Source(write(reviews(50, labels[::-1])), COLUMNS)).label_names == labels


def test_rare_classes_are_trained_on_and_named(write):
    data = load_search_data(Source(write([*reviews(40), ("a", "once"), ("b", "twice"), ("c", "twice")]), COLUMNS))
    assert set(data.train.labels) == {0, 1, 2, 3}
    validation_note, test_note = (note for note in data.notes if note.startswith("Too rare"))
    assert validation_note.endswith(": 'once'.")
    assert test_note.endswith(": 'once', 'twice'.")


def test_too_few_rows_for_a_test_are_said_to_be(write):
    source = Source(write(reviews(4)), COLUMNS)
    assert any("no test score" in note for note in load_search_data(source).notes)
    assert load_test(source) is None


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (reviews(9, ["good"]), "at least two classes"),
        (reviews(2), "too few examples"),
        (reviews(2) * 50, "too few examples"),
        (reviews(30, [f"id{number}" for number in range(28)]), "Nearly every row"),
        (reviews(30, ("good", "bad", "Good")), "letter case: 'good', 'Good'"),
        (reviews(20_002, [f"c{number}" for number in range(10_001)]), "more than 10,000 classes"),
    ],
)
def test_unusable_labels_are_refused_and_nothing_is_kept(write, cache, rows, message):
    with pytest.raises(UserError, match=message):
        load_search_data(Source(write(rows), COLUMNS))
    assert not [path for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_held_out_files_that_cannot_serve_are_refused(write):
    train = write(reviews(20))
    with pytest.raises(UserError, match="do not overlap"):
        load_search_data(Source(train, test=train))
    with pytest.raises(UserError, match=r"None of the labels .* \('0', '1'\)"):
        load_search_data(Source(train, COLUMNS, valid=write(reviews(4, "01", first=50), "valid.csv")))


def test_a_mistyped_name_or_path_is_refused_before_any_reading(write, tmp_path):
    with pytest.raises(UserError, match=r"'imdb'.*demo, sst, sst-b, ag, .*amazon-b"):
        fetch_data(Source("imdb"))
    with pytest.raises(UserError, match=r"--valid names 'dev\.csv'"):
        fetch_data(Source(write(reviews(4)), valid="dev.csv"))
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="not a regular file"):
        fetch_data(Source(str(tmp_path / "pipe")))


def test_the_store_is_private_and_saves_reading_the_file_again(write, cache, monkeypatch):
    source = Source(write(reviews(20)))
    first = load_search_data(source)
    monkeypatch.delattr(datasets, "read_labelled")
    second = load_search_data(source)
    assert (second.key, second.notes, second.train.items()) == (first.key, first.notes, first.train.items())
    assert [path.stat().st_mode & 0o077 for path in cache.rglob("[!.]*")] == [0, 0, 0]


def test_the_key_follows_the_content_and_the_options(write):
    path = write(reviews(20))
    keys = [load_search_data(source).key for source in (Source(path), Source(path, test="none"), Source(path, COLUMNS))]
    keys.append(load_search_data(Source(write(reviews(20, ("bad", "fine"))))).key)
    assert len(set(keys)) == 4


def test_a_large_files_digest_is_remembered_until_it_changes(write, monkeypatch):
    monkeypatch.setattr(fingerprint, "REMEMBERED_FROM_BYTES", 0)
    path = Path(write(reviews(20)))
    digest = fingerprint.file_digest(path)
    with monkeypatch.context() as patch:
        patch.delattr(fingerprint, "_sha256")
        assert fingerprint.file_digest(path) == digest
    assert fingerprint.file_digest(Path(write(reviews(21)))) != digest


def test_a_cut_off_store_is_made_again(write, cache):
    source = Source(write(reviews(20)))
    texts = cache / "datasets" / f"{load_search_data(source).key}.txt"
    texts.write_text("caf")
    assert len(load_test(source).items()) == 4
    texts.with_suffix(".npz").write_text("PK")
    assert len(load_test(source).items()) == 4


def test_a_cache_that_cannot_be_written_is_named(write, cache):
    cache.touch()
    with pytest.raises(UserError, match="ARCHSCOUT_CACHE"):
        load_search_data(Source(write(reviews(20))))


def test_lists_are_split_like_a_file(write):
    data = load_search_data(Source(store_in_memory_data(reviews(50))))
    assert data.name == "table"
    assert data.validation.items() == load_search_data(Source(write(reviews(50)))).validation.items()


def test_evaluation_streams_the_whole_file(write):
    chunks, _ = load_for_evaluation(write(reviews(7)), Columns(), COLUMNS, ("bad", "good"))
    assert [row for chunk in chunks for row in zip(chunk.items, chunk.labels, strict=True)] == reviews(7)

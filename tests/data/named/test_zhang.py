import shutil
import tarfile

import numpy as np
import pytest

from archscout.data.datasets import Source, fetch_data, load_for_evaluation, load_search_data, load_test
from archscout.data.limits import MOST_TEXT_CHARACTERS
from archscout.data.named import zhang
from archscout.data.readers import Columns
from archscout.errors import UserError


@pytest.fixture
def install(tiny_data):
    """Put a set's two files in the data folder."""

    def install(name, train, test=None):
        folder = tiny_data / zhang.SETS[name].folder
        folder.mkdir()
        (folder / "train.csv").write_text(train, "utf-8")
        (folder / "test.csv").write_text(train if test is None else test, "utf-8")
        return folder

    return install


def rows(count):
    return "".join(f'"{number % 2 + 1}","review {number}"\n' for number in range(count))


@pytest.mark.parametrize(
    ("name", "line", "example"),
    [
        ("yelp", r'"5","So \""fresh\"".\n\nYes, really"', ('So "fresh".\n\nYes, really', 4)),
        ("yahoo", '"10","Why?","","Because."', ("Why?\nBecause.", 9)),
        ("dbpedia", '14,"Ça","A novel."', ("Ça\nA novel.", 13)),
        ("ag", r'"1","Title","a social\network\"', ("Title\na social\nnetwork\n", 0)),
        pytest.param("sogou", f'"2","","{"ni3 " * 50_000}"', ("ni3 " * 50_000, 1), id="a long field"),
    ],
)
def test_fields_are_joined_and_escapes_undone(install, name, line, example):
    install(name, line)
    assert list(zhang.SETS[name].read("train")) == [example]


@pytest.mark.parametrize("line", ['"0","text"', '"3","text"', "label,text", '"1"', '"1","a","b"'])
def test_a_row_of_another_shape_is_refused(install, line):
    install("yelp-b", rows(2) + line)
    with pytest.raises(UserError, match=r"train\.csv, row 3: expected 2 columns"):
        load_search_data(Source("yelp-b"))


def test_the_limit_on_one_text_holds(install):
    install("yelp-b", f'"1","{"x" * (MOST_TEXT_CHARACTERS + 1)}"')
    with pytest.raises(UserError, match=r"train\.csv is damaged \(field larger"):
        load_search_data(Source("yelp-b"))


def test_the_published_test_stays_whole_and_validation_comes_from_training(install):
    install("yelp-b", rows(50), rows(6))
    data = load_search_data(Source("yelp-b"))
    assert (len(data.train), np.bincount(data.validation.labels).tolist()) == (40, [5, 5])
    assert sorted(data.train.items() + data.validation.items()) == sorted(f"review {number}" for number in range(50))
    assert load_test(Source("yelp-b")).items() == [f"review {number}" for number in range(6)]
    assert "not the full yelp-b: its train file gives 50 examples and the published one 560,000" in data.notes[0]


@pytest.mark.parametrize("place", [".", "yelp_review_polarity_csv"])
def test_the_archive_is_read_in_place(install, tiny_data, tmp_path, place):
    folder = shutil.move(install("yelp-b", rows(50), rows(6)), tmp_path)
    archive = tiny_data / place / "yelp_review_polarity_csv.tgz"
    archive.parent.mkdir(exist_ok=True)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder, "yelp_review_polarity_csv")
    shutil.rmtree(folder)
    data = load_search_data(Source("yelp-b"))
    assert (len(data.train), data.test_examples) == (40, 6)
    assert not list(tmp_path.rglob("*.csv"))

    archive.write_bytes(archive.read_bytes()[:150])
    with pytest.raises(UserError, match="Replace it"):
        load_search_data(Source("yelp-b"))


def test_a_sample_is_not_passed_off_as_the_set(install):
    folder = install("ag", "")
    (folder / "train.csv").rename(folder / "train_sample.csv")
    with pytest.raises(UserError, match=r"(?s)Could not download.*train_sample\.csv is only a sample.*give its path"):
        fetch_data(Source("ag"))


@pytest.mark.parametrize("name", zhang.SETS)
def test_real_rows_are_read(real_data, install, tiny_data, name):
    csv_set = zhang.SETS[name]
    folder = real_data / csv_set.folder
    if not (samples := sorted(folder.glob("*sample.csv"))):
        pytest.skip(f"needs a sample of {name} in ARCHSCOUT_DATA")
    content = "".join(sample.read_text("utf-8") for sample in samples)
    install(name, content)
    examples = list(csv_set.read("train"))
    assert len(examples) == content.count("\n")
    assert all(text and "\\n" not in text for text, _ in examples)
    if (folder / "classes.txt").exists():
        assert tuple((folder / "classes.txt").read_text().splitlines()) == csv_set.label_names


def test_evaluation_needs_only_the_test_file(real_data):
    if not (real_data / "ag_news_csv/test.csv").exists():
        pytest.skip("needs the test file of AG's News in ARCHSCOUT_DATA")
    chunks, notes = load_for_evaluation("ag", Columns(), Columns(), ())
    labels = [label for chunk in chunks for label in chunk.labels]
    assert [labels.count(label) for label in ("World", "Sports", "Business", "Sci/Tech")] == [1900] * 4
    assert notes == []

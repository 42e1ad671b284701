import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from archscout.data.datasets import Source, fetch_data, load_search_data, load_test
from archscout.data.named import NAMED_SETS
from archscout.data.readers import Columns
from archscout.errors import UserError


def labelled(examples):
    return list(zip(examples.items(), examples.labels.tolist(), strict=True))


@pytest.mark.parametrize(
    ("name", "sizes"), [("sst", (318_582, 1_101, 41_447, 2_210)), ("sst-b", (98_794, 872, 13_142, 1_821))]
)
def test_sst_has_its_published_sizes(real_data, name, sizes):
    data = load_search_data(Source(name))
    assert tuple(map(len, (data.train, data.validation, data.added_for_refit, load_test(Source(name))))) == sizes
    assert len(data.notes) == 1


def test_sst_words_are_set_apart_by_ascii_spaces_only(real_data):
    words = {word for text in load_search_data(Source("sst")).train.items() for word in text.split(" ")}
    assert len(words) == 18_280
    assert any("\xa0" in word for word in words)


def test_binary_sst_keeps_the_polar_phrases_of_a_neutral_sentence(tiny_data):
    data = load_search_data(Source("SST-B"))
    assert (data.name, data.label_names) == ("sst-b", ("negative", "positive"))
    assert labelled(data.train)[3:7] == [("The mess", 0), ("mess", 0), ("still sings", 1), ("sings", 1)]
    assert labelled(data.validation) == [("The shines", 1), ("film flops", 0)]
    assert data.added_for_refit.items() == ["The shines", "shines", "film flops", "flops"]
    assert labelled(load_test(Source("sst-b"))) == [("The dazzles", 1)]


def test_a_split_left_without_examples_is_refused(tiny_data):
    (tiny_data / "sst/dev.txt").write_text("(2 so-so)")
    with pytest.raises(UserError, match="validation split of sst-b has no examples"):
        load_search_data(Source("sst-b"))


def test_the_archive_is_read_in_place(tiny_data):
    expected = labelled(load_search_data(Source("sst")).train)
    (tiny_data / "sst").rename(tiny_data.parent / "trees")
    shutil.make_archive(tiny_data / "sst/trainDevTestTrees_PTB", "zip", tiny_data.parent, "trees")
    assert labelled(load_search_data(Source("sst")).train) == expected
    assert [path.name for path in (tiny_data / "sst").iterdir()] == ["trainDevTestTrees_PTB.zip"]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (Source("ag", Columns(text=("2",), group="3")), "--text and --group"),
        (Source("sst", valid="dev.csv"), "--valid"),
        (Source("demo", test="test.csv"), "--test"),
    ],
)
def test_options_for_files_are_refused_with_a_named_set(source, options):
    with pytest.raises(UserError, match=f"^{options} cannot be used with {source.data}"):
        fetch_data(source)


def test_a_named_sets_test_can_be_left_unscored(tiny_data):
    source = Source("sst", test="none")
    assert (load_search_data(source).test_examples, load_test(source)) == (0, None)


def test_a_name_that_hides_a_folder_says_so(tiny_data, monkeypatch):
    monkeypatch.chdir(tiny_data)
    assert "write ./sst" in load_search_data(Source("sst")).notes[0]


def test_each_published_set_has_its_config():
    paths = (Path(__file__).parents[3] / "NAS/configs").glob("*.yml")
    data_of = {path.stem: yaml.safe_load(path.read_text())["tuner"]["classArgs"]["data"] for path in paths}
    texts = {name for name, entry in NAMED_SETS.items() if entry.kind == "text"}
    assert all(data_of[name] == name for name in texts - {"demo"})


def test_demo_splits_are_disjoint_balanced_and_free_of_duplicates():
    data = load_search_data(Source("demo"))
    splits = data.train, data.validation, load_test(Source("demo"))
    sentences = [text for split in splits for text in split.items()]
    assert len(set(sentences)) == len(sentences) > 3000
    assert all(text == text.lower() for text in sentences)
    for split in splits:
        counts = np.bincount(split.labels, minlength=len(data.label_names))
        assert counts.min() > max(80, 0.8 * counts.max())


def test_demo_is_the_same_in_another_process_and_imports_nothing_heavy(monkeypatch, tmp_path):
    expected = load_test(Source("demo")).items()
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    monkeypatch.setenv("ARCHSCOUT_CACHE", str(tmp_path))
    script = (
        "import sys; from archscout.data.datasets import Source, load_test; "
        "print(*load_test(Source('demo')).items(), sep='\\n'); "
        "assert not {'imaplib', 'poplib', 'pooch', 'requests', 'scipy', 'pyarrow'} & set(sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines() == expected

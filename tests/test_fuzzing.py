"""The parsers written here give a result or our own error, whatever they are given.

ARCHSCOUT_FUZZ sets the number of examples for each.
"""

import json
import os
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import archscout
from archscout.cli.options import split_assignment
from archscout.data.named.trees import read_trees
from archscout.data.readers import Columns, read_labelled, read_unlabelled
from archscout.data.text.glove import look_up
from archscout.data.textfile import TextFile
from archscout.errors import UserError
from archscout.runs.settings import make_settings, setting_names, with_space
from archscout.runs.settings.file import read_settings_file
from archscout.spaces.architectures import read_architecture
from archscout.spaces.built_in import BUILT_IN
from models.bare_model import write_bare_model

fuzzed = settings(max_examples=int(os.environ.get("ARCHSCOUT_FUZZ", 50)))

AWKWARD = [
    *("", " ", "\n", "\r", "\t", "\0", "\ufeff", "\x85", "²", "٣", "é", "中", "9" * 5000, "0x" + "f" * 5000),
    *(
        "-1",
        "0",
        "1",
        "1e999",
        ".nan",
        "null",
        "true",
        "~",
        "~nobody/x",
        "~\0",
        "2020-13-45",
        "1:2:3",
        "1h",
        "5MB",
        "1k",
    ),
    *("!!bool ", "!!int ", "!!float ", "!!timestamp ", "!!set ", "!!binary ", "!!omap ", "!!map ", "&a ", "*a", "<<: "),
    *("? ", "- ", ": ", "# window: 3\n", "# space: macro\n", "A=", "$A", "__label__", "\\ud800", "x" * 300),
    *"()[]{}\"',;:|#+-\\.",
]
PIECE = st.sampled_from(AWKWARD) | st.text(max_size=3)
SCRAPS = st.lists(PIECE, max_size=5).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | SCRAPS | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCRAPS, inner, max_size=3),
    max_leaves=6,
)


@st.composite
def damaged(draw, *samples):
    """One of the samples, with a few stretches replaced. Random text would seldom get past the first check."""
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(PIECE) + text[start + draw(st.integers(0, 6)) :]
    return text


@st.composite
def altered(draw, value):
    """With one part, at any depth, replaced by any value."""
    if not (isinstance(value, dict | list) and value) or draw(st.integers(0, 5)) == 5:
        return draw(VALUES)
    key, copy = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))), value.copy()
    copy[key] = draw(altered(value[key]))
    return copy


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzed")

    def write(text, name="file"):
        (folder / name).write_text(text)
        return folder / name

    return write


def use(values):
    """As far as a search takes settings before it reads the data."""
    given = make_settings({"data": "demo"}, values)
    chosen = with_space(given, given.space)
    assert chosen.seconds is None or chosen.seconds > 0
    assert chosen.max_bytes is None or chosen.max_bytes > 0
    assert all(most > 0 for most in chosen.count_limits.values())
    assert chosen.source.data == chosen.data
    assert yaml.safe_dump(chosen.in_use())


@fuzzed
@given(damaged("(3 (2 It) (4 (2 really) (4 sings)))\n(2 a)\n"))
def test_trees(file, text):
    with suppress(UserError):
        assert all(words and 0 <= label <= 4 for words, label in read_trees(TextFile(file(text)), phrases=True))


@fuzzed
@given(damaged("2 3\nthe 1 2 3\ncat 0.5 -1 1e-3\n", "the 1 2\n. . . 3 4\n"))
def test_word_vectors(file, text):
    with suppress(UserError):
        assert len({vector.shape for vector in look_up(TextFile(file(text)), ["the", "cat", "."]).values()}) <= 1


NOTATIONS = [each.notation for each in BUILT_IN if each.space != "text"]


@fuzzed
@given(
    damaged("0 5\n0 7 1\n1 3 0 1", 'A=""\nA="$A 0 5"\nA="$A 0 7 1"\n', *NOTATIONS),
    st.sampled_from([None, None, "text", "macro", "micro"]),
)
def test_pyramids_and_the_other_notations(file, text, space):
    for name in str(file(text)), text:
        with suppress(UserError):
            found = read_architecture(name, space=space)
            assert read_architecture(str(file(found.text(), "again"))).genes.tolist() == found.genes.tolist()


@fuzzed
@given(damaged("depth: 2\nblock/op: conv\nskips: [a, b]\n"))
def test_choices_of_an_own_function(file, text):
    with suppress(UserError):
        assert read_architecture(str(file(text)), space="own.py:network").text()


CHOICES = {"layer_0/input": "stem", "layer_0/op": "gru", "layer_0/skips": []}
CHOICES |= {"layer_1/input": "layer_0", "layer_1/op": "conv1", "layer_1/skips": ["layer_0"]}
TEXT_JSON = {"format_version": 1, "space": "text", "layers": 2, "window": 5, "choices": CHOICES}
CELL_JSON = {"matrix": [[0, 1, 0], [0, 0, 1], [0, 0, 0]], "ops": ["input", "conv3x3", "output"]}


@fuzzed
@given((altered(TEXT_JSON) | altered(CELL_JSON)).map(json.dumps) | damaged(*map(json.dumps, [TEXT_JSON, CELL_JSON])))
def test_architecture_json(file, text):
    with suppress(UserError):
        assert read_architecture(str(file(text))).genes.size


def test_the_architectures_that_are_altered_are_valid(file):
    assert read_architecture(str(file(json.dumps(TEXT_JSON)))).text() == "0 6\n0 0 1\n"
    assert read_architecture(str(file(json.dumps(CELL_JSON)))).text() == "01 12 conv3x3\n"


@fuzzed
@given(
    st.sampled_from(["time", "max_size", "max_latency", "max_parameters", "max_multiply_adds", "images.size"]),
    damaged("1h30m", "0.5 s", "1.5MiB", "500us", "50,000", "1.5M", "48x64") | VALUES,
)
def test_durations_sizes_and_counts(name, value):
    with suppress(UserError):
        use({name: value, "space": "nasbench"})


@fuzzed
@given(st.sampled_from([*setting_names(), "network", "network.width.x"]), SCRAPS | VALUES.map(json.dumps))
def test_assignments(name, value):
    with suppress(UserError):
        use(dict([split_assignment(f"{name}={value}")]))


SETTINGS = {"data": "a.csv", "vectors": "v.txt", "architectures": ["ARC-I"], "time": "1m", "grid": {"rate": [0.1]}}
SETTINGS |= {"preset": "published", "network": {"width": 8}, "controller": {"batch": 4}, "test": "none"}


@fuzzed
@given(damaged(yaml.dump(SETTINGS), "tuner:\n  classArgs: {seed: 1}") | altered(SETTINGS).map(yaml.dump))
def test_settings_files(file, text):
    with suppress(UserError):
        use(read_settings_file(file(text)))


TABLES = {
    "a.csv": 'text,label\n"one, two",a\nthree four,b\nfive six,a\n',
    "a.tsv": "a\tone two\nb\tthree four\na\tfive six\n",
    "a.jsonl": '{"text": "one two", "label": ["a"]}\n{"text": "three", "label": 2, "more": {"x": null}}\n',
    "a.json": '[{"text": "one two", "label": "a"}, {"text": "three four", "label": "b"}]',
    "a.txt": "__label__a one two\n__label__b three four\n",
}


@fuzzed
@given(st.sampled_from(list(TABLES)).flatmap(lambda name: st.tuples(damaged(TABLES[name]), st.just(name))))
def test_tables(file, text_and_name):
    path = file(*text_and_name)
    with suppress(UserError):
        assert all(len(chunk.items) == len(chunk.labels) for chunk in read_labelled(path, Columns()).chunks())
    with suppress(UserError):
        assert all(len(items) == len(rows) for items, rows in read_unlabelled(path, Columns()).chunks())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = write_bare_model(tmp_path_factory.mktemp("model"))
    return folder, json.loads((folder / "model.json").read_text())


@fuzzed
@given(data=st.data())
def test_model_descriptions(model, file, data):
    folder, description = model
    (folder / "model.json").write_text(json.dumps(data.draw(altered(description))))
    with suppress(UserError):
        assert archscout.evaluate(folder, file("text,label\ngood,good\nbad,bad\n", "a.csv"))["accuracy"] == 1

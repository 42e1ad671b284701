import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archscout.errors import UserError
from archscout.runs.quantities import format_duration, parse_duration
from archscout.runs.settings import make_settings, read_settings_file, setting_names

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("10m", 600), ("10 Min", 600), ("1h30m", 5400), ("1 hour 2 minutes", 3720), (" 0.5H ", 1800)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "m", "-5m", "10ms", "1,5h", "1h30", "1e3s", "10m!"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(ValueError, match="with a unit"):
        parse_duration(text)


@given(st.integers(0, 3599))
def test_a_printed_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


@given(
    st.dictionaries(st.sampled_from([*setting_names(), "network"]), st.none() | st.floats() | st.text() | st.integers())
)
def test_any_values_give_settings_or_our_own_error(values):
    with suppress(UserError):
        settings = make_settings({"data": "demo"}, values)
        assert make_settings(settings.model_dump()) == settings


def test_later_layers_override_single_settings_of_a_section():
    settings = make_settings({"data": "sst", "network": {"layers": 3, "width": 8}}, {"network.width": 16})
    assert (settings.network.layers, settings.network.width) == (3, 16)


def test_only_a_search_without_any_limit_gets_the_default_time():
    limits = {}, {"trials": 5}, {"rounds": 5}, {"trials": 5, "time": "1m"}
    assert [make_settings({"data": "demo", **limit}).seconds for limit in limits] == [600, None, None, 60]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"width": 8}, "Did you mean network.width"),
        ({"training.batchsize": 8}, "Did you mean training.batch_size"),
        ({"controller.batches": 8}, "Did you mean controller.batch"),
        ({"network.width": 30}, "network.width.*multiple of 4"),
        ({"training.min_rate": 1}, "above max_rate"),
        ({"controller.skip_target": 2}, "skip_target must be"),
        ({"time": 10}, "with a unit"),
        ({"time": "0s"}, "more than zero"),
        ({"strategy": "magic"}, "lstm, random"),
    ],
)
def test_mistakes_are_named(values, message):
    with pytest.raises(UserError, match=message):
        make_settings({"data": "demo"}, values)


def test_a_section_that_is_given_twice_is_refused(tmp_path):
    (tmp_path / "settings.yml").write_text("network: {layers: 3}\nseed: 1\nnetwork: {width: 8}\n")
    with pytest.raises(UserError, match="'network' is given twice"):
        read_settings_file(tmp_path / "settings.yml")


@pytest.mark.parametrize(("vectors", "meant"), [("v.txt", "{}/v.txt"), ("/v.txt", "/v.txt"), ("GloVe", "GloVe")])
def test_paths_in_a_file_start_from_its_folder(vectors, meant, tmp_path):
    (tmp_path / "settings.yml").write_text(f"out: run\nvectors: {vectors}\n")
    expected = {"out": f"{tmp_path}/run", "vectors": meant.format(tmp_path)}
    assert read_settings_file(tmp_path / "settings.yml") == expected


def test_the_sst_config_asks_for_the_published_search():
    settings = make_settings(read_settings_file(ROOT / "NAS" / "config.yml"))
    assert (settings.data, settings.vectors, settings.network.layers, settings.network.width) == (
        "sst",
        "glove",
        24,
        32,
    )


def test_the_manual_gives_every_setting_with_its_default():
    documented = dict(re.findall(r"^\| `([\w.]+)` \| (?:`([^`]*)`)?", (ROOT / "docs/settings.md").read_text(), re.M))
    names = [name for name in setting_names() if name not in ("format_version", "data")]
    assert set(names) <= documented.keys()
    stated = {name: documented[name] for name in names if documented[name]}
    assert make_settings({"data": "demo"}, stated) == make_settings({"data": "demo"})

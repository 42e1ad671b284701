import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archscout.errors import UserError
from archscout.runs.settings import STAGES, make_settings, setting_names, with_space
from archscout.runs.settings.file import read_settings_file
from archscout.spaces.settings import IMAGE_SPACES

ROOT = Path(__file__).parents[2]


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
    limits = {}, {"trials": 5}, {"rounds": 5}, {"architectures": "ARC-I"}, {"trials": 5, "time": "1m"}
    assert [make_settings({"data": "demo", **limit}).seconds for limit in limits] == [600, None, None, None, 60]


def test_until_ends_the_stages_and_given_architectures_skip_the_search():
    assert make_settings({"data": "demo"}).stages == ("search", "shortlist", "grid", "refit", "test")
    assert make_settings({"data": "demo", "until": "Search"}).stages == ("search",)
    assert make_settings({"data": "demo", "until": "grid", "architectures": "ARC-I"}).stages == ("shortlist", "grid")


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
        ({"max_size": 5_000_000}, "a size with a unit"),
        ({"max_latency": "0ms"}, "more than zero"),
        ({"grid.width": [32, 30]}, "grid.width.*multiple of 4"),
        ({"grid.rate": []}, "grid.rate"),
        ({"grid.dropout": [1, 4]}, "grid.dropout multiplies"),
        ({"corpus.stride": 65}, "would skip tokens"),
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


@pytest.mark.parametrize("path", sorted((ROOT / "NAS/configs").glob("*.yml")), ids=lambda path: path.stem)
def test_each_config_asks_for_the_whole_pipeline_on_its_set_or_space(path):
    settings = make_settings(read_settings_file(path))
    assert settings.stages == STAGES
    if path.stem in IMAGE_SPACES:
        assert (settings.data, with_space(settings, settings.space).space) == ("cifar10", path.stem)
    else:
        assert (settings.data, settings.preset) == (path.stem, "published")
        assert with_space(settings, "text").network.layers == 24


@pytest.mark.parametrize(("data", "batch"), [("sst", 256), ("SST-B", 128)])
def test_the_published_preset_has_the_published_values(data, batch):
    settings = with_space(make_settings({"data": data, "preset": "published"}), "text")
    network, training, retrain = settings.network, settings.training, settings.retrain
    assert (network.layers, network.width, network.window) == (24, 32, 5)
    assert [rate for name, rate in network if name.endswith("_dropout")] == [0, 0.2, 0.2, 0.2, 0.2]  # the head's first
    assert (settings.corpus.window, settings.corpus.stride) == (64, 32)
    assert (training.optimizer, training.batch_size, training.gradient_bound) == ("adam", 128, 5)
    assert (training.max_rate, training.min_rate, training.period, training.period_growth) == (5e-3, 1e-4, 10, 2)
    assert (retrain.passes, retrain.batch_size, retrain.joint, retrain.ngrams) == (10, batch, 3, False)
    # The published figure multiplies the weights in the gradient. Ours multiplies their squares in the loss.
    assert 2 * training.l2 == 2e-5


def test_a_given_setting_overrides_the_preset():
    settings = with_space(make_settings({"data": "sst", "network.layers": 6}, {"preset": "published"}), "text")
    assert (settings.network.layers, settings.network.embedding_dropout) == (6, 0.2)


def test_the_manual_gives_every_setting_with_its_default():
    documented = dict(re.findall(r"^\| `([\w.]+)` \| (?:`([^`]*)`)?", (ROOT / "docs/settings.md").read_text(), re.M))
    names = [name for name in setting_names() if name not in ("format_version", "data")]
    assert set(names) <= documented.keys()
    stated = {name: documented[name] for name in names if documented[name]}
    assert make_settings({"data": "demo"}, stated) == make_settings({"data": "demo"})

"""From a folder of images to a model, and the defaults that suit images."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import archscout
from archscout.errors import UserError
from archscout.runs.candidates import Candidate
from archscout.runs.modalities import open_workshop, search_space
from archscout.runs.opening import open_run
from archscout.runs.options import settings_from
from archscout.runs.record.folder import Run
from archscout.runs.settings import make_settings
from archscout.runs.stages import refit
from archscout.runs.stages.limits import Limits
from archscout.spaces.architectures import read_architecture
from archscout.spaces.settings import IMAGE_SPACES, PUBLISHED_SIZES
from made_up_images import tinted
from small_runs import search_without_training

LABELS = np.array(["10", "2", "spam"])
QUICK = {
    "trials": 10,
    "round": {"steps": 6, "candidates": 10},
    "retrain": {"shortlist": 2, "random": 1, "passes": 8, "joint": 2},
    "images.size": 8,
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number, (pixels, label) in enumerate(zip(*tinted(150), strict=True)):
        (folder / LABELS[label]).mkdir(exist_ok=True)
        Image.fromarray(pixels).resize((8 + number % 9, 8 + number % 5)).save(folder / LABELS[label] / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def result(photos, tmp_path_factory):
    return archscout.search(photos, settings=QUICK, max_size="120kB", out=tmp_path_factory.mktemp("runs") / "run")


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    np.savez(path := tmp_path_factory.mktemp("arrays") / "many.npz", *tinted(3000, side=32))
    return path


def opened(folder, data="demo-images", **settings):
    return open_run(make_settings({"data": str(data)}, settings), folder / "run")[:2]


def test_a_folder_of_mixed_sizes_gives_a_model_that_predicts_in_a_new_process(result, photos):
    assert result["test_accuracy"] > 0.9
    assert result["baseline"]["test_accuracy"] > 0.5
    assert (result["evaluated"], result["shortlisted"], result["space"]) == (10, 3, "nasbench")
    assert result["model_bytes"] <= 120_000
    command = [Path(sys.executable).with_name("archscout"), "predict", result["model"], photos / "spam", "--json"]
    lines = list(map(json.loads, subprocess.check_output(command).splitlines()))
    assert len(lines) == 50
    assert np.mean([line["label"] == "spam" for line in lines]) > 0.9


def test_show_describes_the_runs_architecture_as_it_was_trained(result):
    shown = archscout.show(result["run"])
    assert (shown["architecture_id"], shown["parameters"]) == (result["architecture_id"], result["parameters"])


def test_the_stored_settings_repeat_the_run_in_stages(result, tmp_path):
    archscout.search(config=Path(result["run"], "settings.yml"), until="search", out=tmp_path / "again")
    again = archscout.resume(tmp_path / "again")
    assert all(again[key] == result[key] for key in ("shared_weight_score", "members", "temperature", "test_accuracy"))


def test_arrays_train_a_given_architecture_of_another_space(tmp_path):
    pixels, labels = tinted(90)
    settings = {"retrain.passes": 6, "retrain.refit": False}
    found = archscout.train(
        (pixels, LABELS[labels]), arch="genetic-zeros", width=4, settings=settings, out=tmp_path / "r"
    )
    assert (found["space"], found["hyperparameters"]["width"]) == ("genetic", 4)
    fresh, truth = tinted(30, seed=1)
    assert archscout.evaluate(found["model"], (fresh, LABELS[truth]))["accuracy"] > 0.8


def test_a_given_cell_outlives_more_passes_and_a_failed_delivery_and_passes_its_depth_on(photos, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError("No space left on device")

    options = {"layers": 2, "width": 4, "settings": {"retrain.passes": 1, "images.size": 8}, "until": "grid"}
    archscout.train(photos, arch="01, 12, conv1x1", out=tmp_path / "a", **options)
    stored = tmp_path / "a" / "settings.yml"
    stored.write_text(yaml.safe_dump(yaml.safe_load(stored.read_text()) | {"retrain": {"passes": 3}}))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(refit, "deliver", no_room)
        archscout.resume(tmp_path / "a")
    result = archscout.resume(tmp_path / "a")
    assert result["architecture"].split() == ["01", "12", "conv1x1"]
    assert any("from a training of 1 passes" in note for note in result["notes"])
    assert len(Run(tmp_path / "a").entries("refitted")) == 1
    assert not list((tmp_path / "a" / "checkpoint").glob("refitted*"))
    assert Run(tmp_path / "a").settings.architectures == ("01, 12, conv1x1",)
    assert opened(tmp_path / "b", architectures=str(tmp_path / "a"))[0].settings.network.layers == 2


def test_a_given_width_overrides_a_stored_runs_equal_cost(result):
    settings, _ = settings_from(Path(result["run"], "settings.yml"), None, {"width": 12})
    assert (settings.grid.width, settings.retrain.equal_cost) == ((12,), False)


def test_a_candidate_that_is_too_slow_is_narrowed(tmp_path, monkeypatch):
    shop = open_workshop(*opened(tmp_path, max_latency="1ms"))
    monkeypatch.setattr(Limits, "_measure", lambda _, members: 0.001 * members[0].point.width / 12)
    resnet = read_architecture("resnet")
    wide = Candidate("resnet", resnet, shop.grid_points(resnet)[0]._replace(width=32))
    assert [each.point.width for each in Limits(shop, None).admitted([wide])] == [8]


def test_more_runs_do_not_change_the_model_without_a_time_limit(many, tmp_path):
    one, five = (opened(tmp_path / str(runs), many, architectures="resnet", runs=runs)[0].settings for runs in (1, 5))
    assert (one.grid, one.retrain) == (five.grid, five.retrain)


def test_a_size_limit_leaves_a_light_cell_its_width_and_adds_passes(many, tmp_path):
    free, limited = (
        open_workshop(*opened(tmp_path / size, many, time="5m", max_size=size)) for size in ("1GB", "150kB")
    )
    resnet, light = map(read_architecture, ("resnet", "direct"))
    assert limited.grid_points(resnet)[0].width < free.grid_points(resnet)[0].width
    assert limited.grid_points(light)[0].width == free.grid_points(light)[0].width
    assert limited.settings.retrain.passes > free.settings.retrain.passes


def test_a_tight_budget_lowers_the_one_width_of_a_search_with_a_weight_on_cost(tmp_path):
    shop = open_workshop(*opened(tmp_path, max_parameters="20k", cost={"weight": 0.5}))
    assert shop.costs.of(read_architecture("resnet").genes).parameters <= 20_000


def test_a_search_at_equal_cost_says_that_its_own_figures_are_over_the_budget(tmp_path):
    run, _ = opened(tmp_path, until="search", rounds=1, round={"candidates": 3, "steps": 1}, max_parameters=100)
    search_without_training(run, lambda _: 0.5, search_space(run))
    assert run.findings()["parameters"] > 100
    assert "some are over a budget" in run.findings()["notes"][0]


def test_digits_are_not_flipped_whether_named_or_ones_own(tmp_path):
    from sklearn.datasets import load_digits

    digits = load_digits()
    np.savez(tmp_path / "own.npz", x=(15 * digits.images).astype(np.uint8), y=digits.target)
    for number, data in enumerate(["demo-images", tmp_path / "own.npz"]):
        assert not opened(tmp_path / str(number), data)[0].settings.images.flip


def test_more_time_buys_width_and_passes(many, tmp_path):
    short, long = (opened(tmp_path / time, many, time=time)[0].settings for time in ("2m", "20m"))
    assert short.grid.width < long.grid.width
    assert short.retrain.passes < long.retrain.passes


def test_a_lighter_cell_is_made_wider_unless_a_width_is_given(tmp_path):
    def widths(folder, **settings):
        shop = open_workshop(*opened(folder, **settings))
        return [shop.grid_points(read_architecture(name))[0].width for name in ("largest", "resnet", "direct")]

    heavy, usual, light = widths(tmp_path / "open")
    assert heavy < usual < light
    assert widths(tmp_path / "given", **{"network.width": 12}) == [12] * 3


@pytest.mark.parametrize("space", IMAGE_SPACES)
def test_the_published_preset_has_the_published_sizes_and_recipe(space, tmp_path):
    run, _ = opened(tmp_path, space=space, preset="published")
    settings, enas = run.settings, space in ("macro", "micro")
    stored = yaml.safe_load((run.path / "settings.yml").read_text())
    assert stored["network"].items() <= PUBLISHED_SIZES[space].model_dump().items()
    assert not stored.keys() & {"corpus", "vectors"}
    assert (settings.training.optimizer, settings.training.max_rate) == (
        ("momentum", 0.05) if enas else ("adam", 0.001)
    )
    assert (settings.retraining_recipe.optimizer, settings.retrain.equal_cost) == ("momentum", False)
    assert settings.grid.points == (1 if enas else 18)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space": "text"}, "holds images, which the space text is not for"),
        ({"data": "demo", "space": "nasnet"}, "holds texts, which the space nasnet is not for"),
        ({"architectures": ["resnet", "NASNet-A"]}, "must be of one space"),
        ({"vectors": "glove"}, "no use for the setting vectors"),
        ({"network.window": 3}, "no use for the setting network.window"),
        ({"data": "demo", "images.flip": True}, "no use for the setting images"),
        ({"data": "demo", "training.optimizer": "muon"}, "Muon is for the built-in image spaces"),
    ],
)
def test_settings_that_do_not_fit_the_data_are_refused_by_name(settings, message, tmp_path):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, **settings)
    assert not (tmp_path / "run").exists()

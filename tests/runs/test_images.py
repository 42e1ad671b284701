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
from archscout.runs.modalities import open_workshop
from archscout.runs.opening import open_run
from archscout.runs.settings import make_settings
from archscout.spaces.architectures import read_architecture
from archscout.spaces.settings import IMAGE_SPACES, PUBLISHED_SIZES
from made_up_images import tinted

LABELS = np.array(["10", "2", "spam"])
QUICK = {
    "trials": 10,
    "round": {"steps": 6, "candidates": 10},
    "retrain": {"shortlist": 2, "passes": 8, "joint": 2},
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


def opened(folder, data="demo-images", **settings):
    return open_run(make_settings({"data": str(data)}, settings), folder / "run")[:2]


def test_a_folder_of_mixed_sizes_gives_a_model_that_predicts_in_a_new_process(result, photos):
    assert result["test_accuracy"] > 0.9
    assert result["baseline"]["test_accuracy"] > 0.5
    assert (result["evaluated"], result["shortlisted"], result["space"]) == (10, 2, "nasbench")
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


def test_digits_are_not_flipped_whether_named_or_ones_own(tmp_path):
    from sklearn.datasets import load_digits

    digits = load_digits()
    np.savez(tmp_path / "own.npz", x=(15 * digits.images).astype(np.uint8), y=digits.target)
    for number, data in enumerate(["demo-images", tmp_path / "own.npz"]):
        assert not opened(tmp_path / str(number), data)[0].settings.images.flip


def test_more_time_buys_width_and_passes(tmp_path):
    np.savez(tmp_path / "many.npz", **dict(zip("xy", tinted(3000, side=32), strict=True)))
    short, long = (opened(tmp_path / time, tmp_path / "many.npz", time=time)[0].settings for time in ("2m", "20m"))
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
        ({"data": "demo", "training.optimizer": "muon"}, "Muon is for the image spaces"),
    ],
)
def test_settings_that_do_not_fit_the_data_are_refused_by_name(settings, message, tmp_path):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, **settings)
    assert not (tmp_path / "run").exists()

"""NNI's remote service, over machines that the test makes."""

import json
import os
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import requests

import archscout
from archscout.data.datasets import load_search_data, load_test
from archscout.data.images.image_set import prepare_images
from archscout.experiment import parcel
from archscout.runs.modality import Inputs
from archscout.runs.record.folder import Run
from archscout.runs.settings import make_settings
from remote_machines import remote_machines
from small_runs import CORPUS, INPUTS, keyword_run

SEARCH = {"evaluator": "stand-alone", "time": None, "trials": 4, "until": "test", "round": {"passes": 1}}
SMALL = {"network": {"layers": 1, "width": 8}, "grid": {"rate": [0.01, 0.02], "width": 8}}
# Without a refit, the model is made of the very weights that a remote machine trained.
RETRAIN = {"shortlist": 1, "random": 0, "passes": 2, "joint": 1, "refit": False}


def test_a_search_uses_two_machines_and_outlives_one(lab, tmp_path, monkeypatch):
    (cache := Path(os.environ["ARCHSCOUT_CACHE"])).mkdir(exist_ok=True)
    with ExitStack() as stack:
        address, machines, service = stack.enter_context(remote_machines(tmp_path, 2, hidden=[lab.folder, cache]))
        stack.callback(lab.kill_all)  # First, or after a failure the manager would look for the machines elsewhere.
        monkeypatch.setenv("ARCHSCOUT_NNI_LISTEN", address)
        top = {"trialConcurrency": 2, "nniManagerIp": address, "trainingService": service}
        lab.create(top=top, images=True, small=SMALL, retrain=RETRAIN, **SEARCH)

        def trials(status):
            assert (state := lab.manager.get("check-status"))["status"] != "ERROR", state
            return [trial for trial in lab.manager.get("trial-jobs") if trial["status"] == status]

        def a_busy_machine_once_both_have_served():
            if len({trial["envId"] for trial in trials("SUCCEEDED")}) == 2:
                return next((each for each in machines if any(each.home.rglob("jobs/*/order.json"))), None)

        lost = lab.wait_until(a_busy_machine_once_both_have_served)
        lost.die()
        (left,) = set(machines) - {lost}
        assert left.listening() == {left.address, "127.0.0.1"}  # sshd, and the trial keeper
        with requests.Session() as session:
            session.trust_env = False
            assert session.get(f"http://{address}:{lab.port}/api/v1/nni/experiment", timeout=20).status_code == 403
        assert lab.wait_for_end() == {"status": "DONE", "errors": []}
        assert trials("SYS_CANCELED")
        assert not [*left.home.rglob("result.npz"), *lab.folder.rglob("result.npz")]
        lab.nnictl("stop", lab.manager.get("experiment")["id"])
        lab.wait_until(lambda: len(left.pids()) == 1, seconds=30)  # sshd

    result = json.loads((lab.run / "result.json").read_text())
    assert (result["evaluated"], result["failed"], result["grid_points_tried"]) == (4, 0, 2)
    assert any("machine was lost" in note for note in result["notes"])
    assert not Run(lab.run).entries("refitted")
    data = load_search_data(Run(lab.run).settings.source)
    predicted = archscout.load(lab.run).outputs(data.validation.items())[0].argmax(-1)
    remote = min(Run(lab.run).entries("trained"), key=lambda entry: entry["loss"])["accuracy"]
    assert np.mean(predicted == data.validation.labels) == pytest.approx(remote, abs=0.01)
    assert remote > 0.15  # Guessing gives 0.1.


def test_the_parcel_holds_the_training_and_validation_images_and_no_other(tmp_path):
    source = make_settings({"data": "demo-images", "space": "macro"}).source
    prepared = prepare_images(data := load_search_data(source))
    parcel.pack(keyword_run(tmp_path / "run"), Inputs(data, prepared, ""), tmp_path / "parcel")
    with np.load(tmp_path / "parcel/prepared.npz") as arrays:
        sent = {image.tobytes() for array in arrays.values() if array.ndim == 4 for image in array}
    assert sent == {image.tobytes() for split in (data.train, data.validation) for image in split.items()}
    assert sent.isdisjoint(image.tobytes() for image in load_test(source).items())


def test_texts_come_out_of_the_parcel_as_they_went_in(tmp_path):
    run = keyword_run(tmp_path / "run", {"seed": 7})
    run = Run(run.path, {"workers": 3})
    parcel.pack(run, INPUTS, tmp_path / "parcel")
    assert parcel.parcel_run(tmp_path / "parcel").settings.in_use() == run.settings.in_use()
    corpus = parcel.parcel_inputs(tmp_path / "parcel").prepared

    def texts(split):
        return [
            split.tokens[start:][:length].tolist() for start, length in zip(split.starts, split.lengths, strict=True)
        ]

    for sent, own in (corpus.train, CORPUS.train), (corpus.validation, CORPUS.validation):
        assert (texts(sent), sent.labels.tolist()) == (texts(own), own.labels.tolist())
    assert (corpus.tokeniser, corpus.label_names) == (CORPUS.tokeniser, CORPUS.label_names)
    assert np.array_equal(corpus.vectors, CORPUS.vectors)


def test_a_function_of_your_own_travels_with_its_python_neighbours_only(tmp_path):
    for name in "model.py", "layers.py", "test.csv":
        (tmp_path / name).write_text(f"# {name}")
    parcel.pack(keyword_run(tmp_path / "run", {"space": f"{tmp_path}/model.py:build"}), INPUTS, tmp_path / "parcel")
    file, _, function = parcel.parcel_run(tmp_path / "parcel").settings.space.rpartition(":")
    assert Path(file).is_relative_to(tmp_path / "parcel")
    assert (Path(file).read_text(), function) == ("# model.py", "build")
    assert {path.name for path in Path(file).parent.iterdir()} == {"model.py", "layers.py"}


@pytest.mark.parametrize(("cap", "words"), [("MOST_BYTES", "uploads at most 0 MB"), ("MOST_FILES", "at most 100")])
def test_more_than_nni_uploads_is_refused(tmp_path, monkeypatch, cap, words):
    monkeypatch.setattr(parcel, cap, 100)
    with pytest.raises(archscout.UserError, match=words):
        parcel.pack(keyword_run(tmp_path / "run"), INPUTS, tmp_path / "parcel")
    assert not (tmp_path / "parcel").exists()

"""Files from other people run no code, reach nothing outside their folder, and give our own errors."""

import io
import json
import os
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
from onnx import TensorProto

import archscout
from archscout.cli.options import split_assignment
from archscout.data.datasets import Source, load_search_data
from archscout.data.named import cifar
from archscout.data.text.words import WordRules
from archscout.data.textfile import TextFile
from archscout.errors import UserError
from archscout.evaluators.tables import load_table
from archscout.runs.record.folder import Run, load_arrays
from archscout.runs.settings.file import read_settings_file
from archscout.spaces.architectures import read_architecture
from models.bare_model import LABELS, bare_graph, write_bare_model


class Trap:
    """Unpickling it makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.fixture
def sprung(tmp_path):
    """A path that exists only if code in a file has run."""
    yield tmp_path / "sprung"
    assert not (tmp_path / "sprung").exists()


def test_no_yaml_tag_builds_an_object(tmp_path, sprung):
    tagged = f"!!python/object/apply:os.mkdir [{json.dumps(str(sprung))}]"
    (tmp_path / "settings.yml").write_text(f"data: {tagged}")
    with pytest.raises(UserError, match="python/object"):
        read_settings_file(tmp_path / "settings.yml")
    with pytest.raises(UserError, match="python/object"):
        _ = Run(tmp_path).settings
    with pytest.raises(UserError, match="--set takes"):
        split_assignment(f"data={tagged}")
    assert "python" not in read_architecture(str(tmp_path / "settings.yml"), space="own.py:network").text()


def test_no_pickle_is_loaded(tmp_path, sprung):
    traps = np.array([Trap(sprung)], object)
    np.savez(tmp_path / "objects.npz", x=traps, y=traps, facts=traps)
    for name in "pickle.npz", "table.pth":
        (tmp_path / name).write_bytes(pickle.dumps(Trap(sprung)))
    for name, cause in ("objects.npz", "Python objects"), ("pickle.npz", "Cannot read"):
        with pytest.raises(UserError, match=cause):
            load_search_data(Source(str(tmp_path / name)))
        with pytest.raises((UserError, ValueError)):
            load_arrays(tmp_path / name)
    with pytest.raises(UserError, match="is a pickle"):
        load_table(tmp_path / "table.pth")


def test_an_npz_file_cannot_have_a_pipe_read_as_an_image(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    np.savez(tmp_path / "listing.npz", **{"images/": [os.fsencode(tmp_path / "pipe")], "labels": ["a"]})
    with pytest.raises(UserError, match="not an image file"):
        load_search_data(Source(str(tmp_path / "listing.npz")))


@pytest.mark.parametrize("name", ["../../train.csv", "{outside}/train.csv"])
def test_a_name_in_an_archive_decides_no_path(tmp_path, monkeypatch, name):
    name = name.format(outside=tmp_path)
    (folder := tmp_path / "deep" / "inside").mkdir(parents=True)
    monkeypatch.chdir(folder)
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr(name, "packed\n")
    with tarfile.open(folder / "a.tgz", "w:gz") as archive:
        entry = tarfile.TarInfo(name)
        entry.size = 7
        archive.addfile(entry, io.BytesIO(b"packed\n"))
    before = set(tmp_path.rglob("*"))
    for file in TextFile(folder / "a.zip"), TextFile(folder / "a.tgz", "train.csv"):
        assert list(file.numbered_lines()) == [(1, "packed\n")]
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_a_link_in_an_archive_is_not_followed(tmp_path, monkeypatch, kind):
    (tmp_path / "private").write_text("private\n")
    (path := tmp_path / cifar.ARCHIVE.path).parent.mkdir()
    with tarfile.open(path, "w:gz") as archive:
        link = tarfile.TarInfo("test_batch.bin")
        link.type, link.linkname = kind, str(tmp_path / "private")
        archive.addfile(link)
    monkeypatch.setenv("ARCHSCOUT_DATA", str(tmp_path))
    with pytest.raises(UserError, match="it lacks test_batch"):
        list(cifar.read("test"))
    with pytest.raises(UserError, match="does not hold test_batch"):
        list(TextFile(path.rename(tmp_path / "a.tgz"), "test_batch.bin").numbered_lines())


@pytest.mark.parametrize("location", ["../outside.bin", "{outside}", "link.bin"])
def test_a_model_reads_no_weights_from_outside_its_folder(tmp_path, location):
    graph, outside = bare_graph(), tmp_path / "outside.bin"
    (table,) = graph.graph.initializer
    outside.write_bytes(table.raw_data)
    table.ClearField("raw_data")
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value=location.format(outside=outside))
    folder = write_bare_model(tmp_path / "model", {"model.onnx": graph.SerializeToString()})
    (folder / "link.bin").symlink_to(outside)
    with pytest.raises(UserError, match=r"damaged: model\.onnx .*External data path"):
        archscout.load(folder)


def test_names_in_a_description_are_never_opened_or_run(tmp_path, sprung):
    folder = write_bare_model(tmp_path / "model")
    (tmp_path / "own.py").write_text(f"import os; os.mkdir({str(sprung)!r})")
    content = json.loads((folder / "model.json").read_text())
    content["checked_files"] = ["../absent"]
    content["crc32"]["../absent"] = "0"
    content["members"] = [{"kind": "network", "share": 1, "details": {"space": f"{tmp_path}/own.py:network"}}]
    (folder / "model.json").write_text(json.dumps(content))
    assert [each["label"] for each in archscout.predict(folder, LABELS)] == list(LABELS)


def test_another_models_weights_are_refused(tmp_path):
    """microsoft/nni#2869"""
    graph = bare_graph()
    graph.graph.node[-1].op_type = "Hardmax"
    (write_bare_model(tmp_path) / "model.onnx").write_bytes(graph.SerializeToString())
    with pytest.raises(UserError, match=r"model\.onnx has been changed, or belongs to another model"):
        archscout.load(tmp_path)


def without_labels():
    graph = bare_graph()
    graph.ClearField("metadata_props")
    return graph.SerializeToString()


def with_one_output():
    graph = bare_graph()
    graph.graph.output.pop()
    return graph.SerializeToString()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.onnx", b"", "not a classifier"),
        ("model.onnx", b"not a model", "not a classifier"),
        ("model.onnx", without_labels(), "not a classifier"),
        ("model.onnx", with_one_output(), "does not give the output"),
        ("tokenizer.json", b"{}", "not a tokeniser"),
        ("tokenizer.json", b"\xff", "not a tokeniser"),
        ("tokenizer.json", WordRules().tokeniser(["a", "b", "good"]).definition.encode(), "does not take the input"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_with_the_right_checksum_gives_our_own_error(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=f"damaged: .*{cause}"):
        archscout.predict(write_bare_model(tmp_path, {name: content}), "good")


@pytest.mark.parametrize("change", [{"height": 10**6}, {"channels": 2}, {"white": 0}])
def test_a_description_of_impossible_images_is_refused(tmp_path, change):
    description = write_bare_model(tmp_path) / "model.json"
    images = {"kind": "images", "standardisation": {"mean": [0], "deviation": [1]}}
    images["preprocessing"] = {"height": 8, "width": 8, "channels": 1}
    description.write_text(json.dumps(json.loads(description.read_text()) | images))
    archscout.load(tmp_path)
    images["preprocessing"] |= change
    description.write_text(json.dumps(json.loads(description.read_text()) | images))
    with pytest.raises(UserError, match="not a model's description"):
        archscout.load(tmp_path)

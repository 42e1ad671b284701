"""Runs every `archscout` command in the manual's shell blocks, on made-up files with the names that it uses.

The runs that the commands read are trained here, in small. The manual's own trainings last minutes or days, so those
commands stop where training would begin, and those on a large named set where its download would.
"""

import gzip
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import archscout
from archscout import api
from archscout.cli.main import main
from archscout.runs import opening
from made_up_images import tinted
from small_runs import messages, write_csv

ROOT = Path(__file__).parents[1]
COMMANDS = {
    command: page.name
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    for command in re.findall(r"^((?:.*\| )?archscout .*?)(?: +# .*)?$", block, re.MULTILINE)
}
LARGE_SETS = {"sst", "sst-b", "cifar10"}
SHORT = {"round.steps": 5, "round.candidates": 4, "retrain.shortlist": 1, "retrain.random": 0, "retrain.joint": 1}
SHORT |= {"retrain.passes": 1, "grid.rate": 0.02}


class TrainingBeginsError(Exception):
    pass


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for name in "reviews.csv", "new.csv", "labelled.csv":
        write_csv(folder / name, *messages(150))
    for seed, name in enumerate(("pets", "other-pets", "photos")):
        for number, (image, label) in enumerate(zip(*tinted(60, seed), strict=True)):
            (folder / name / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / name / str(label) / f"{number}.jpg")
    shutil.copy(folder / "photos" / str(label) / f"{number}.jpg", folder / "photo.jpg")
    np.savez(folder / "mnist.npz", **dict(zip("xy", tinted(60), strict=True)))
    shutil.copy(ROOT / "examples/own_model.py", folder / "my_model.py")
    with chdir(folder):
        built_in = {"layers": 1, "width": 8, "settings": SHORT | {"grid.dropout": 1}}
        for out, data, options in (
            ("run", "reviews.csv", built_in | {"vectors": "none"}),
            ("pets-run", "pets", built_in),
            ("own-run", "pets", {"space": "my_model.py:build", "settings": SHORT}),
        ):
            archscout.search(data, rounds=1, until="search", out=out, **options)
            shutil.copytree(out, f"unfinished-{out}")
            archscout.resume(out, space=options.get("space"))
        for name in "examples", "benchmarks":
            Path(name).symlink_to(ROOT / name)
    return folder


def filled_in(command):
    """With a real name for each of the manual's placeholders."""
    own, images = "my_model.py" in command, re.search(r"photo|\.jpg", command)
    run = "own-run" if own else "pets-run" if images else "run"
    names = {"RUN": run, "MODEL": run, "DATA": "pets", "ID-WIDTH": next(Path("run/front").iterdir()).name}
    command = re.sub(r"\b(" + "|".join(names) + r")\b", lambda found: names[found[0]], command)
    return re.sub(r"--seeds \d+", "--seeds 2", command).replace("resume ", "resume unfinished-")


@pytest.fixture
def stopped_at_training(monkeypatch):
    def stop(*_):
        raise TrainingBeginsError

    fetch_data = opening.fetch_data
    monkeypatch.setattr(api, "_in_process", stop)
    monkeypatch.setattr(opening, "choose_backend", lambda _: None)  # This process has one already.
    monkeypatch.setattr(
        opening, "fetch_data", lambda source: stop() if source.data in LARGE_SETS else fetch_data(source)
    )


@pytest.mark.parametrize("command", COMMANDS, ids=[f"{page}: {command}" for command, page in COMMANDS.items()])
def test_command(command, files, stopped_at_training, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here", symlinks=True))
    words = shlex.split(command := filled_in(command))
    if words[1] == "compare":
        data = request.getfixturevalue("real_data")
        Path("Results_ResNet.json").write_bytes(
            gzip.decompress(next(data.rglob("Results_ResNet.json.gz")).read_bytes())
        )
    if "runs/digits" in words and words[1] == "train":  # where NNI's trials would have left their best
        shutil.copytree("pets-run", "runs/digits")
    out = Path(words[words.index("--out") + 1]) if "--out" in words else None
    if out and out.is_dir():
        shutil.rmtree(out)

    if "|" in words:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(command, shell=True, env=os.environ | {"PATH": path}, capture_output=True, check=True)
        assert out.read_bytes() if out else done.stdout
    elif words[1] in ("search", "train", "resume"):
        with pytest.raises(TrainingBeginsError):
            main(words[1:])
    else:
        main(words[1:])
        assert out is None or out.exists()


def test_the_benchmarks_take_the_options_that_the_manual_gives(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    parser = runpy.run_path(str(ROOT / "benchmarks/run.py"))["make_parser"]()
    commands = re.findall(
        r"^python benchmarks/run.py ([^#\n]*)", (ROOT / "docs/benchmarks.md").read_text(), re.MULTILINE
    )
    assert commands
    for command in commands:
        assert (ROOT / "benchmarks" / f"{parser.parse_args(command.split()).name.replace('-', '_')}.py").exists()

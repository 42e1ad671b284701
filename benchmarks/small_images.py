"""A small photo set, 3,000 CIFAR-10 images in a folder for each class, scored on all of CIFAR-10's test images."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from PIL import Image

from archscout import UserError
from archscout.data.datasets import Source, load_search_data, load_test
from archscout.runs.settings.quantities import parse_duration
from cases import ARCHSCOUT, Case, with_cost
from commands import printed_by, working_folder
from reference import HERE, peer_python

SIDES = "archscout", "autokeras", "backbone"
DATA, PER_CLASS, CHANCE = "cifar10", 300, 10.0
BACKBONE = "timm/resnet18.a1_in1k"
UNIT = "% of test"


def run(sides: list[str] | None, time: str, seed: int, keep: Path | None) -> Iterator[Case]:
    sides = sides or list(SIDES)
    if unknown := set(sides) - set(SIDES):
        raise UserError(f"There is no side named {unknown.pop()!r}. Choose from: {', '.join(SIDES)}.")
    # Fetched first, so that a failure does not show only after a search.
    peers = {}
    if "autokeras" in sides:
        options = "--seconds", parse_duration(time), "--seed", seed
        peers["AutoKeras from scratch"] = peer_python("autokeras"), HERE / "autokeras_search.py", *options
    if "backbone" in sides:
        model = snapshot_download(BACKBONE, allow_patterns=["config.json", "model.safetensors"])
        peers["frozen pretrained backbone"] = peer_python("torch"), HERE / "torch_backbone.py", "--model", model

    with working_folder(keep) as scratch:
        folder, work, out = scratch / f"images-{seed}", scratch / f"images-{seed}.npz", scratch / f"run-{seed}"
        write_images(folder, work, seed)
        ours = math.nan
        if "archscout" in sides:
            options = "--test", "none", "--time", time, "--seed", seed, "--out", out
            result = printed_by(ARCHSCOUT, "search", folder, *options, "--json")
            ours = 100 * printed_by(ARCHSCOUT, "evaluate", out, DATA, "--json")["accuracy"]
            yield Case("archscout", ours, CHANCE, UNIT, with_cost("against chance", result))
        for name, command in peers.items():
            peer = printed_by(*command, "--work", work)
            yield Case(name, ours, 100 * peer["accuracy"], UNIT, with_cost(peer["note"], peer))


def write_images(folder: Path, work: Path, seed: int) -> None:
    """PNG files for archscout, and the same pixels with the test set in one file for the peers."""
    data, test, rng = load_search_data(Source(DATA)), load_test(Source(DATA)), np.random.default_rng(seed)
    classes = (np.flatnonzero(data.train.labels == label) for label in range(len(data.label_names)))
    chosen = data.train.select(np.concatenate([rng.choice(rows, PER_CLASS, replace=False) for rows in classes]))
    order = rng.permutation(len(chosen))  # AutoKeras validates on the last fifth
    images, labels = np.stack(chosen.items())[order], chosen.labels[order]
    for name in data.label_names:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Image.fromarray(image).save(folder / data.label_names[label] / f"{number}.png")
    np.savez(work, x_train=images, y_train=labels, x_test=np.stack(test.items()), y_test=test.labels)

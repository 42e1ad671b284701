"""Training two published cells on CIFAR-10, against the same networks from NNI's PyTorch hub. The sides take turns."""

import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from archscout.data.datasets import Source, load_search_data
from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import ImageSet, prepare_images
from archscout.evaluators.image_bench import ImageBench
from archscout.evaluators.stand_alone import Training
from archscout.spaces.architectures import read_architecture
from archscout.spaces.images import image_space
from archscout.spaces.settings import PUBLISHED_SIZES, NetworkSettings
from archscout.training.recipe import GridPoint, Recipe
from cases import Case
from commands import printed_by
from reference import HERE, UNTIMED_STEPS, compare, peer_python

CELLS = {"nasbench": "inception", "nasnet": "NASNet-A"}
QUICK_SIZES = {"nasbench": NetworkSettings(layers=3, width=64), "nasnet": NetworkSettings(layers=2, width=32)}
BATCH, RATE, L2 = 64, 0.01, 1e-4


def run(
    repeats: int, space: str | None, published: bool, layers: int | None, width: int | None, steps: int
) -> Iterator[Case]:
    python = peer_python("torch")
    images = prepare_images(load_search_data(Source("cifar10")))
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch, "work.npz")
        save_batches(work, images, UNTIMED_STEPS + steps)
        for name in [space] if space else CELLS:
            # Only depth and width are taken, so neither side has drop-path or an auxiliary head.
            size = (PUBLISHED_SIZES if published else QUICK_SIZES)[name]
            network = NetworkSettings(layers=layers or size.layers, width=width or size.width)
            options = "--layers", network.layers, "--width", network.width, "--work", work
            yield take_turns(images, name, network, [steps] * repeats, [python, HERE / "torch_hub.py", name, *options])


def save_batches(path: Path, images: ImageSet, count: int) -> None:
    positions = np.arange(count * BATCH)
    pixels = images.standardisation(images.train.take(positions).astype(np.float32)).astype(np.float32)
    labels = images.train.labels[positions]
    np.savez(path, images=pixels.reshape(count, BATCH, *pixels.shape[1:]), labels=labels.reshape(count, BATCH))


def take_turns(images: ImageSet, space: str, network: NetworkSettings, turns: list[int], peer: list[object]) -> Case:
    """`turns` has the number of steps in each."""
    genes = read_architecture(CELLS[space], space=space).genes
    recipe = Recipe(batch_size=BATCH, optimizer="momentum", precision="float32")
    started = time.perf_counter()
    bench = ImageBench(images, space=space, network=network, recipe=recipe, augmentation=Augmentation())
    point = GridPoint(RATE, network.width, dropout=1.0, l2=L2)
    training = Training(bench, genes, point, images.train, passes=1, seed=0)
    steps = training.advance()
    list(islice(steps, UNTIMED_STEPS))
    setting_up = time.perf_counter() - started

    ours, theirs, layout = [], [], ()
    for count in turns:
        # Our times include reading and standardising the batches. The reference is handed them.
        started = time.perf_counter()
        seen = sum(step.examples for step in islice(steps, count))
        ours.append(seen / (time.perf_counter() - started))
        hub = printed_by(*peer, *layout)
        theirs.append(hub["images_per_s"])
        layout = "--layout", hub["layout"]  # the faster in the first turn

    parameters = image_space(space, network).parameters(genes)
    note = f"{parameters:,} against {hub['parameters']:,} parameters, PyTorch {hub['layout']}, "
    note += f"{setting_up:.0f} s to set up"
    return compare(f"{CELLS[space]}, {network.layers} x {network.width}", ours, theirs, "images/s", note)

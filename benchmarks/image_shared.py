"""Shared-weight search of ENAS's cells on CIFAR-10, against NNI's own ENAS strategy. The sides take turns."""

import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from archscout.data.datasets import Source, load_search_data
from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import prepare_images
from archscout.evaluators.image_bench import ImageBench
from archscout.evaluators.shared_weights import SharedWeights
from archscout.spaces.settings import NetworkSettings
from archscout.training.recipe import Recipe
from cases import Case
from commands import printed_by
from general_controller.strategies import LstmOptions, Strategy, make_strategy
from image_train import BATCH, L2, RATE, save_batches
from reference import HERE, compare, peer_python

UNTIMED_STEPS, COUNTED_DRAWS = 3, 20
# The hub's cells concatenate all five blocks, which costs more than our projection. This much width makes up for it.
WIDENING = 1.2


def run(repeats: int, layers: int, width: int, steps: int, rewards: int) -> Iterator[Case]:
    python = peer_python("torch")
    images = prepare_images(load_search_data(Source("cifar10")))
    network = NetworkSettings(layers=layers, width=4 * math.ceil(WIDENING * width / 4), form="shareable")
    recipe = Recipe(batch_size=BATCH, optimizer="momentum", max_rate=RATE, l2=L2, precision="float32")
    started = time.perf_counter()
    bench = ImageBench(images, "micro", network, recipe, Augmentation())
    weights = SharedWeights(bench, seed=0)
    controller = make_strategy("lstm", bench.space.decisions, seed=0, lstm=LstmOptions(batch=rewards))
    play_round(weights, controller, UNTIMED_STEPS, 2)
    setting_up = time.perf_counter() - started

    ours, theirs, layout = [], [], ()
    with tempfile.TemporaryDirectory() as scratch:
        save_batches(work := Path(scratch, "work.npz"), images, UNTIMED_STEPS + steps + rewards)
        sizes = "--layers", layers, "--width", width, "--untimed", UNTIMED_STEPS, "--rewards", rewards
        for turn in range(repeats):
            ours.append(play_round(weights, controller, steps, rewards))
            ours[-1]["multiply_adds"] = fmean(bench.wire(g).multiply_adds for g in controller.sample(COUNTED_DRAWS))
            theirs.append(printed_by(python, HERE / "torch_enas.py", "--work", work, "--seed", turn, *sizes, *layout))
            layout = "--layout", theirs[0]["layout"]

    work_done = " against ".join(
        f"{fmean(each['multiply_adds'] for each in side) / 1e6:.1f}" for side in (ours, theirs)
    )
    notes = {
        "training": f"{work_done} million multiply-adds, PyTorch {theirs[0]['layout']}, {setting_up:.0f} s to set up",
        "round": f"{steps} steps, {rewards} rewards and the controller's update",
    }
    for part, note in notes.items():
        rates = ([steps / each[part] for each in side] for side in (ours, theirs))
        yield compare(f"shared {part}, {layers} x {network.width} against {width}", *rates, "steps/s", note)


def play_round(weights: SharedWeights, controller: Strategy, steps: int, rewards: int) -> dict[str, float]:
    """The seconds of its training, and of all of it. Both include reading batches and drawing architectures."""
    started = time.perf_counter()
    list(weights.train(controller.sample(steps)))
    trained = time.perf_counter()
    controller.renew()
    proposals = controller.ask(rewards)
    for proposal, score in zip(proposals, weights.score((each.genes for each in proposals), BATCH), strict=True):
        controller.tell(proposal.ticket, score)
    return {"training": trained - started, "round": time.perf_counter() - started}

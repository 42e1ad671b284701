"""Shared-weight search of ENAS's cells on CIFAR-10, against NNI's own ENAS strategy. The sides take turns."""

import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from archscout.data.datasets import Source, load_search_data
from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import ImageSet, prepare_images
from archscout.evaluators.image_bench import ImageBench
from archscout.evaluators.shared_weights import SharedWeights
from archscout.spaces.settings import NetworkSettings
from archscout.training.recipe import Recipe
from cases import Case
from commands import printed_by
from general_controller.strategies import LstmOptions, make_strategy
from image_train import BATCH, L2, RATE, save_batches
from reference import HERE, compare, peer_python

UNTIMED_STEPS, COUNTED_DRAWS = 3, 20
# The hub's cells concatenate all five blocks, which costs more than our projection. This much width makes up for it.
WIDENING = 1.2


def run(repeats: int, layers: int, width: int, steps: int, rewards: int) -> Iterator[Case]:
    python = peer_python("torch")
    images = prepare_images(load_search_data(Source("cifar10")))
    widths = {"equal work": 4 * math.ceil(WIDENING * width / 4), "equal width": width}
    searches = {name: Search(images, layers, each, rewards) for name, each in widths.items()}

    ours, theirs, layout = defaultdict(list), [], ()
    with tempfile.TemporaryDirectory() as scratch:
        save_batches(work := Path(scratch, "work.npz"), images, UNTIMED_STEPS + steps + rewards)
        sizes = "--layers", layers, "--width", width, "--untimed", UNTIMED_STEPS, "--rewards", rewards
        for turn in range(repeats):
            for name, search in searches.items():
                ours[name].append(search.play_round(steps, rewards))
            theirs.append(printed_by(python, HERE / "torch_enas.py", "--work", work, "--seed", turn, *sizes, *layout))
            layout = "--layout", theirs[0]["layout"]

    for name, rounds in ours.items():
        millions = (fmean(each["multiply_adds"] for each in side) / 1e6 for side in (rounds, theirs))
        work_done = " against ".join(f"{each:.1f}" for each in millions)
        notes = {
            "training": f"width {widths[name]}, {work_done} million multiply-adds, PyTorch {theirs[0]['layout']}",
            "round": f"{steps} steps, {rewards} rewards and the controller's update",
        }
        for part, note in notes.items():
            rates = ([steps / each[part] for each in side] for side in (rounds, theirs))
            yield compare(f"shared {part}, {name}", *rates, "steps/s", note)


class Search:
    """Ours, with its first few steps behind it."""

    def __init__(self, images: ImageSet, layers: int, width: int, rewards: int) -> None:
        network = NetworkSettings(layers=layers, width=width, form="shareable")
        recipe = Recipe(batch_size=BATCH, optimizer="momentum", max_rate=RATE, l2=L2, precision="float32")
        self._bench = ImageBench(images, "micro", network, recipe, Augmentation())
        self._weights = SharedWeights(self._bench, seed=0)
        self._controller = make_strategy("lstm", self._bench.space.decisions, seed=0, lstm=LstmOptions(batch=rewards))
        self.play_round(UNTIMED_STEPS, 2)

    def play_round(self, steps: int, rewards: int) -> dict[str, float]:
        """The seconds of its training, and of all of it. Both include reading batches and drawing architectures."""
        weights, controller, started = self._weights, self._controller, time.perf_counter()
        list(weights.train(controller.sample(steps)))
        trained = time.perf_counter()
        controller.renew()
        proposals = controller.ask(rewards)
        for proposal, score in zip(proposals, weights.score((each.genes for each in proposals), BATCH), strict=True):
            controller.tell(proposal.ticket, score)
        seconds = {"training": trained - started, "round": time.perf_counter() - started}
        counted = (self._bench.wire(genes).multiply_adds for genes in controller.sample(COUNTED_DRAWS))
        return seconds | {"multiply_adds": fmean(counted)}

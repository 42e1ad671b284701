"""The figures for a GPU, in one command from a plain checkout. It prints a line of JSON for each case.

    ARCHSCOUT_DATA=FOLDER python benchmarks/gpu.py --peer baseline.py

It runs on JAX, and needs neither TensorFlow, ONNX nor NNI, nor archscout to be installed. docs/gpus.md has the method.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "NAS" / "src")]
os.environ["KERAS_BACKEND"] = "jax"

from archscout import UserError
from archscout.data.datasets import Source, load_search_data, load_test
from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import Pictures, prepare_images
from archscout.data.text.corpus import prepare_corpus
from archscout.data.text.packing import Windows
from archscout.evaluators.image_bench import ImageBench
from archscout.evaluators.shared_weights import SharedWeights
from archscout.evaluators.stand_alone import Training
from archscout.evaluators.text_bench import TextBench
from archscout.networks.backend import describe_device
from archscout.spaces.architectures import from_genes, read_architecture
from archscout.spaces.settings import NetworkSettings, TextSpaceSettings
from archscout.training.metrics import accuracy
from archscout.training.recipe import GridPoint, Recipe
from cases import Case
from general_controller.decisions import Genes
from general_controller.strategies import make_strategy

TEXT_LENGTH, TEXT_BATCH, TEXT_TARGET = 32, 128, 20
SPACE, ACCURACY_TARGET = "nasbench", 94.0
IMAGE_RECIPE = Recipe(optimizer="muon", schedule="one-cycle", max_rate=0.03, min_rate=0, l2=0, label_smoothing=0.1)
# When each stage ends, as a share of the time. What the last leaves is for its normalisation statistics.
SEARCH_ENDS, SHORTLIST_ENDS, TRAINING_ENDS = 0.2, 0.5, 0.96


class Sizes(NamedTuple):
    text_layers: int = 24
    text_steps: int = 2000
    peer_steps: int = 100
    turns: int = 3
    searched: NetworkSettings = NetworkSettings(layers=1, width=32)
    trained: NetworkSettings = NetworkSettings(layers=2, width=128)
    search_batch: int = 128
    batch: int = 256
    rounds: int = 50
    round_steps: int = 100
    round_candidates: int = 20
    shortlist: int = 2  # searched cells
    reference: str = "resnet"  # the built-in cell that joins them
    shortlist_passes: float = 8
    passes: float = 100
    precision: str = "auto"
    images: int | None = None  # to train on, if not all


TINY = NetworkSettings(layers=1, width=4)
SMALL = Sizes(
    text_layers=1,
    text_steps=8,
    peer_steps=2,
    turns=1,
    searched=TINY,
    trained=TINY,
    search_batch=16,
    batch=16,
    rounds=1,
    round_steps=1,
    round_candidates=1,
    reference="direct",
    shortlist_passes=1,
    passes=14,
    precision="bfloat16",  # as on a GPU
    images=128,
)


def run(
    peer: Path | None = None,
    only: str | None = None,
    small: bool = False,
    seconds: float = 600,
    seed: int = 0,
    texts: str = "sst",
    images: str = "cifar10",
) -> Iterator[Case]:
    sizes = SMALL if small else Sizes()
    if only != "images":
        yield from shared_text_training(texts, sizes, peer, seed)
    if only != "text":
        yield from image_search(images, sizes, seconds, seed)


def shared_text_training(data: str, sizes: Sizes, peer: Path | None, seed: int) -> Iterator[Case]:
    """Our times include packing the batches and drawing the architectures. The sides take turns."""
    corpus = prepare_corpus(load_search_data(Source(data)), vectors="none", max_length=TEXT_LENGTH)
    network, windows = TextSpaceSettings(layers=sizes.text_layers), Windows(TEXT_LENGTH, TEXT_LENGTH)
    bench = TextBench(corpus, network, Recipe(batch_size=TEXT_BATCH), windows)
    shared, controller = SharedWeights(bench, seed), make_strategy("lstm", bench.space.decisions, seed)

    def our_rate() -> float:
        started = time.perf_counter()
        seen = sum(step.examples for step in shared.train(controller.sample(sizes.text_steps)))
        return seen / (time.perf_counter() - started)

    our_rate()  # It compiles.
    if peer is None or not find_spec("torch"):
        say(f"Shared text training: {our_rate():,.0f} examples/s. A ratio needs PyTorch and --peer.")
        return
    command = [sys.executable, peer, "shared", f"--layers={sizes.text_layers}", f"--steps={sizes.peer_steps}"]
    turns = [(our_rate(), json.loads(subprocess.check_output(command))) for _ in range(sizes.turns)]
    ours, theirs = median(rate for rate, _ in turns), median(printed["examples_per_s"] for _, printed in turns)
    note = f"{describe_device()}, the peer on {turns[0][1]['device']}; the target is {TEXT_TARGET} times"
    yield Case("shared text training", ours, theirs, "examples/s", note)


def image_search(data: str, sizes: Sizes, seconds: float, seed: int) -> Iterator[Case]:
    """The clock runs from the loaded images to the trained weights, with every compilation."""
    source = Source(data)
    loaded = load_search_data(source)
    images = prepare_images(loaded, train_share=min((sizes.images or math.inf) / len(loaded.train), 1), seed=seed)
    side = min(images.preprocessing.shape[:2])
    augmentation, started = Augmentation(shift=side // 10, flip=True, cutout=side // 4), time.monotonic()

    def left_until(share: float) -> float:
        return started + share * seconds - time.monotonic()

    def bench_for(network: NetworkSettings, batch: int) -> ImageBench:
        recipe = IMAGE_RECIPE.model_copy(update={"batch_size": batch, "precision": sizes.precision})
        return ImageBench(images, SPACE, network, recipe, augmentation, on_device=True)

    def trained(genes: Genes, examples: Pictures, passes: float, allowed: float) -> tuple[Training, float]:
        """Also the seconds that compiling took, which `allowed` leaves out."""
        point, began = GridPoint(IMAGE_RECIPE.max_rate, sizes.trained.width, 1.0, 0.0), time.monotonic()
        training = Training(bench, genes, point, examples, passes, seed, max(allowed, 1))
        compiling = time.monotonic() - began
        list(training.advance())
        return training, compiling

    searching = bench_for(sizes.searched, sizes.search_batch)
    found, scored = search(searching, sizes, seed, lambda: left_until(SEARCH_ENDS) > 0)
    bench, shortlist = bench_for(sizes.trained, sizes.batch), []
    for genes in read_architecture(sizes.reference, space=SPACE).genes, *found:
        if shortlist and left_until(SHORTLIST_ENDS) < shortlist[-1][1]:
            break
        training, compiling = trained(genes, images.train, sizes.shortlist_passes, seconds / 30)
        score = accuracy(images.validation.labels, training.validation_logits().argmax(-1))
        say(f"{notation(genes)}: {score:.1%} after {training.passes:.1f} passes, and {compiling:.0f} s to compile")
        shortlist.append((score, compiling, genes))

    _, compiling, best = max(shortlist, key=lambda entry: entry[0])
    examples = images.train if sizes.images else images.refit
    training, _ = trained(best, examples, sizes.passes, left_until(TRAINING_ENDS) - compiling)
    network, taken = training.network(), time.monotonic() - started

    # Only now is the test split read. Stock Keras layers score it, in float32.
    if (test := load_test(source)) is None:
        raise UserError(f"{data} has no test split.")
    pixels = images.standardisation(np.array(test.items(), np.float32))
    score = accuracy(test.labels, network.keras_model().predict(pixels, batch_size=250, verbose=0).argmax(-1))
    note = f"{describe_device()}; {scored} cells scored, {len(shortlist)} trained alone; {notation(best)}, "
    note += f"{network.program.parameters:,} parameters, {training.passes:.1f} passes"
    yield Case("image search, test accuracy", 100 * score, ACCURACY_TARGET, "%", note)
    yield Case("image search, time", taken, seconds, "s", "against the limit", lower_is_better=True)


def search(bench: ImageBench, sizes: Sizes, seed: int, in_time: Callable[[], bool]) -> tuple[list[Genes], int]:
    """The best cells of the last whole round, and how many were scored in all. The first round is always played."""
    shared, strategy = SharedWeights(bench, seed), make_strategy("lstm", bench.space.decisions, seed)
    best: list[Genes] = []
    scored = 0
    for _ in range(sizes.rounds):
        list(shared.train(takewhile(lambda _: in_time(), strategy.sample(sizes.round_steps))))
        if best and not in_time():
            break
        strategy.renew()
        proposals = strategy.ask(sizes.round_candidates)
        scores = list(shared.score((proposal.genes for proposal in proposals), examples=512))
        for proposal, score in zip(proposals, scores, strict=True):
            strategy.tell(proposal.ticket, score)
        best = [proposals[place].genes for place in np.argsort(scores)[::-1][: sizes.shortlist]]
        scored += len(scores)
        say(f"{scored} cells scored after {shared.passes:.1f} passes, the round's best at {max(scores):.1%}")
    return best, scored


def notation(genes: Genes) -> str:
    return " ".join(from_genes(SPACE, genes, TINY).text().split())


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", type=Path, help="a PyTorch script that trains the shared text network")
    parser.add_argument("--only", choices=["text", "images"])
    parser.add_argument("--small", action="store_true", help="tiny sizes, to check the script on a CPU")
    parser.add_argument("--seconds", type=float, default=600, help="for the image search and its training")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--texts", default="sst", help="a named set or a file")
    parser.add_argument("--images", default="cifar10", help="a named set or a file")
    try:
        for case in run(**vars(parser.parse_args())):
            print(json.dumps(case.as_json()), flush=True)
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

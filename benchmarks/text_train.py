"""Training one wide architecture from scratch on SST, against a padded PyTorch network. The two sides take turns."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from statistics import fmean

from archscout import UserError
from archscout.data.datasets import Source, load_search_data
from archscout.data.text.corpus import prepare_corpus
from archscout.data.text.packing import Windows
from archscout.evaluators.stand_alone import Training
from archscout.evaluators.text_bench import TextBench
from archscout.spaces.architectures import read_architecture
from archscout.spaces.settings import TextSpaceSettings
from archscout.training.recipe import GridPoint, Recipe
from cases import Case
from reference import BASELINE, UNTIMED_STEPS, compare, peer_python, rate, save_work

LAYERS, WIDTH, LENGTH, BATCH = 24, 256, 64, 256
STEPS, REFERENCE_STEPS = 40, 3


def run(repeats: int, architecture: str | None, peer: Path | None) -> Iterator[Case]:
    if peer and not architecture:
        raise UserError("The peer is not told what to train. Give the architecture that it uses with --architecture.")
    pyramid = read_architecture(architecture or "ARC-I")
    if len(pyramid.rows) != LAYERS:
        raise UserError(f"{architecture} has {len(pyramid.rows)} layers. Give an architecture with {LAYERS}.")
    python = peer_python("torch")
    corpus = prepare_corpus(load_search_data(Source("sst")), vectors="none", max_length=LENGTH, repeats=True)
    network = TextSpaceSettings(layers=LAYERS, width=WIDTH, window=pyramid.window)
    recipe = Recipe(batch_size=BATCH, vector_rate=1.0)

    # One training, in stretches: the first ends the compiling, and each of the others is a turn.
    ends = list(accumulate([UNTIMED_STEPS, *[STEPS] * repeats]))
    passes = ends[-1] * BATCH / len(corpus.train)
    started = time.perf_counter()
    bench = TextBench(corpus, network, recipe, Windows(LENGTH, LENGTH))
    point = GridPoint(recipe.max_rate, WIDTH, dropout=1.0, l2=recipe.l2)
    training = Training(bench, pyramid.genes, point, corpus.train, passes, seed=0)
    list(training.advance(ends[0] / ends[-1]))
    setting_up = time.perf_counter() - started

    rates, options = defaultdict(list), ("fixed", "--width", WIDTH, "--batch", BATCH, "--steps", REFERENCE_STEPS)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch, "work.npz")
        save_work(work, corpus, pyramid.genes[None], BATCH * (UNTIMED_STEPS + REFERENCE_STEPS), LENGTH)
        for end in ends[1:]:
            # Our times include packing the batches. The reference is handed them.
            started = time.perf_counter()
            batches = [step.examples for step in training.advance(end / ends[-1])]
            rates["ours"].append(sum(batches) / (time.perf_counter() - started))
            rates["reference"].append(rate(python, BASELINE, *options, "--work", work))
            if peer:
                rates["peer"].append(rate(python, peer, *options, "--length", LENGTH))

    name, note = f"training at width {WIDTH}", f"mean batch {fmean(batches):.0f}, {setting_up:.0f} s to set up"
    yield compare(name, rates["ours"], rates["reference"], "examples/s", note)
    if peer:
        yield compare(f"{name} (peer)", rates["ours"], rates["peer"], "examples/s")

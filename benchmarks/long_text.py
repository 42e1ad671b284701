"""Shared-weight training on long texts, against a padded PyTorch network. The two sides take turns."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from archscout.data.datasets import Source, load_search_data
from archscout.data.text.corpus import prepare_corpus
from archscout.data.text.packing import Windows
from archscout.evaluators.shared_weights import SharedWeights
from archscout.evaluators.text_bench import TextBench
from archscout.runs.settings import CorpusSettings
from archscout.spaces.settings import TextSpaceSettings
from archscout.training.recipe import Recipe
from cases import Case
from reference import BASELINE, UNTIMED_STEPS, compare, peer_python, rate, save_work
from small_text import write_files

LENGTH, BATCH = 256, 32
STEPS, REFERENCE_STEPS = 50, 8
# Only whole texts are the reference's own work. Windows are what a search does by default.
WINDOWS = {"whole texts": Windows(LENGTH, LENGTH), "default windows": CorpusSettings().windows}


def run(repeats: int, peer: Path | None) -> Iterator[Case]:
    python, rates, rng = peer_python("torch"), defaultdict(list), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        reviews, _ = write_files("yelp", Path(scratch))
        corpus = prepare_corpus(load_search_data(Source(str(reviews))), vectors="none", max_length=LENGTH)
        benches = {
            name: TextBench(corpus, TextSpaceSettings(), Recipe(batch_size=BATCH), windows)
            for name, windows in WINDOWS.items()
        }
        evaluators = {name: SharedWeights(bench, seed=0) for name, bench in benches.items()}
        decisions = benches["whole texts"].space.decisions
        for evaluator in evaluators.values():
            list(evaluator.train(decisions.uniform(UNTIMED_STEPS, rng)))

        work, architectures = Path(scratch, "work.npz"), decisions.uniform(UNTIMED_STEPS + REFERENCE_STEPS, rng)
        save_work(work, corpus, architectures, BATCH * len(architectures), LENGTH)
        options = "shared", "--steps", REFERENCE_STEPS, "--batch", BATCH
        for _ in range(repeats):
            for name, evaluator in evaluators.items():
                started = time.perf_counter()
                seen = sum(step.examples for step in evaluator.train(decisions.uniform(STEPS, rng)))
                rates[name].append(seen / (time.perf_counter() - started))
            rates[""].append(rate(python, BASELINE, *options, "--work", work))
            if peer:
                rates[" (peer)"].append(rate(python, peer, *options, "--data", "yelp", "--length", LENGTH))

    for side in ["", " (peer)"][: 2 if peer else 1]:
        for name in WINDOWS:
            yield compare(f"shared training, {name}{side}", rates[name], rates[side], "examples/s")

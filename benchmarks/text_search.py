"""Shared-weight training and scoring on SST, against a padded PyTorch network. The two sides take turns."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from archscout.data.datasets import Source, load_search_data
from archscout.data.text.corpus import prepare_corpus
from archscout.data.text.packing import Windows
from archscout.evaluators.shared_weights import SharedWeights
from archscout.evaluators.text_bench import TextBench
from archscout.spaces.settings import TextSpaceSettings
from archscout.training.recipe import Recipe
from cases import Case
from general_controller.strategies import make_strategy
from reference import BASELINE, UNTIMED_STEPS, compare, peer_python, rate, save_work

LENGTH, BATCH = 32, 128
STEPS, ARCHITECTURES = 600, 40
REFERENCE_STEPS, REFERENCE_ARCHITECTURES = 30, 8
COMPILATION_LIMIT = 20


def run(repeats: int, peer: Path | None) -> Iterator[Case]:
    python = peer_python("torch")
    # Texts are cut, not windowed, so that both sides work on the same tokens.
    corpus = prepare_corpus(load_search_data(Source("sst")), vectors="none", max_length=LENGTH)
    bench = TextBench(corpus, TextSpaceSettings(), Recipe(batch_size=BATCH), Windows(LENGTH, LENGTH))
    evaluator = SharedWeights(bench, seed=0)
    controller = make_strategy("lstm", bench.space.decisions, seed=0)

    started = time.perf_counter()
    list(evaluator.train(controller.sample(1))), list(evaluator.score(controller.sample(1)))
    compilation = time.perf_counter() - started

    rates = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        work, architectures = Path(scratch, "work.npz"), controller.sample(UNTIMED_STEPS + REFERENCE_STEPS)
        save_work(work, corpus, architectures, BATCH * len(architectures), LENGTH)
        for _ in range(repeats):
            # Our times include packing the batches and drawing the architectures. The reference is handed both.
            started = time.perf_counter()
            batches = [step.examples for step in evaluator.train(controller.sample(STEPS))]
            rates["ours", "shared"].append(sum(batches) / (time.perf_counter() - started))
            started = time.perf_counter()
            list(evaluator.score(controller.sample(ARCHITECTURES)))
            rates["ours", "score"].append(ARCHITECTURES / (time.perf_counter() - started))
            for mode, steps in ("shared", REFERENCE_STEPS), ("score", REFERENCE_ARCHITECTURES):
                rates["reference", mode].append(rate(python, BASELINE, mode, "--steps", steps, "--work", work))
                if peer:
                    rates["peer", mode].append(rate(python, peer, mode, "--steps", steps))

    for side, suffix in [("reference", ""), ("peer", " (peer)")][: 2 if peer else 1]:
        note = f"mean batch {fmean(batches):.0f}"
        yield compare(f"shared training{suffix}", rates["ours", "shared"], rates[side, "shared"], "examples/s", note)
        yield compare(f"scoring{suffix}", rates["ours", "score"], rates[side, "score"], "architectures/s")
    yield Case("compilation", compilation, COMPILATION_LIMIT, "s", "against the limit", lower_is_better=True)

"""How well shared weights rank architectures on SST, and whether the searched ones beat random ones."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.stats import kendalltau

import archscout
from archscout.runs.candidates import Candidate, Scores, first_architectures
from archscout.runs.modalities import open_workshop, search_space
from archscout.runs.opening import load_inputs
from archscout.runs.record.folder import Run
from archscout.runs.workshop import Workshop
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import from_genes
from cases import SST_RECIPE, Case
from commands import working_folder

DRAWN, SEARCHED, SEEDS, DRAW_SEED = 30, 4, (1, 2), 2027


def run(layers: int, passes: float, rounds: int, seed: int, keep: Path | None) -> Iterator[Case]:
    with working_folder(keep) as folder:
        search = Run(folder.absolute() / f"search-{seed}")
        if not search.exists():
            limits = {"layers": layers, "rounds": rounds, "until": "search"}
            archscout.search("sst", config=SST_RECIPE, seed=seed, out=search.path, **limits)
        shop, decisions = open_workshop(search, load_inputs(search)), search_space(search).decisions
        drawn = decisions.uniform(DRAWN, np.random.default_rng(DRAW_SEED))
        weights = shop.shared_weights()
        weights.restore(search.load_checkpoint("weights")[1])
        shared = list(weights.score(drawn))
        named = {decisions.architecture_id(genes): from_genes("text", genes, shop.settings.network) for genes in drawn}
        random = accuracies(shop, named, passes, folder / "trained")
        found = dict(list(first_architectures(search).items())[:SEARCHED])
        searched = accuracies(shop, found, passes, folder / "trained")

    each = [kendalltau(shared, column).statistic for column in random.T]
    note = f"against the tau of two stand-alone seeds; {each[0]:.2f} and {each[1]:.2f} with each seed"
    yield Case("shared against stand-alone", float(np.mean(each)), kendalltau(*random.T).statistic, "tau", note)
    ours, theirs = searched.mean(1), random.mean(1)
    error = math.sqrt(ours.var(ddof=1) / len(ours) + theirs.var(ddof=1) / len(theirs))
    note = f"standard error of the difference {error:.2f}; random ones from {theirs.min():.1f} to {theirs.max():.1f}"
    yield Case("searched against random", ours.mean(), theirs.mean(), "% of validation", note)


def accuracies(shop: Workshop, architectures: dict[str, Architecture], passes: float, kept: Path) -> NDArray:
    """In percent, with a row for each architecture and a column for each seed."""
    candidates = [Candidate(name, each, shop.grid_points(each)[0]) for name, each in architectures.items()]
    return 100 * np.array([[trained(shop, each, passes, seed, kept).accuracy for seed in SEEDS] for each in candidates])


def trained(shop: Workshop, candidate: Candidate, passes: float, seed: int, kept: Path) -> Scores:
    """The logits are kept, so that the benchmark can be broken off, or run again with another search."""
    if not (path := kept / f"{candidate.name}-{passes:g}-{seed}.npy").exists():
        training = shop.start(candidate, shop.prepared.train, passes, seed, math.inf)
        shop.advance(training, candidate)
        kept.mkdir(exist_ok=True)
        np.save(path, training.validation_logits())
    return shop.scores(np.load(path))

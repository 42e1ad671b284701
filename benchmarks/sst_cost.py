"""A search on SST within a quarter of ARC-I's multiply-adds, against ARC-I whole and cut short."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import archscout
from archscout.spaces.architectures import read_architecture
from cases import SST_RECIPE, Case
from commands import working_folder

SEEDS, SHARE = 3, 0.25
TOKENS, WIDTH, VECTOR_WIDTH = 19, 32, 300  # a validation sentence's mean length, and the recipe's sizes
# A delivered model has its stem folded into a table. The budget holds even if that is counted on both sides.
STEM = TOKENS * VECTOR_WIDTH * WIDTH
SEARCH = {"layers": 8, "rounds": 8, "until": "shortlist", "settings": {"retrain.shortlist": 4, "retrain.passes": 3}}


def run(seed: int, keep: Path | None) -> Iterator[Case]:
    with working_folder(keep) as folder:
        whole = trained(folder / "ARC-I", "ARC-I")
        budget = int(SHARE * (whole["multiply_adds"] + STEM) - STEM)
        search = result_in(folder / f"search-{seed}", archscout.search, seed=seed, max_multiply_adds=budget, **SEARCH)
        found = trained(folder / f"found-{seed}", search["run"])
        cut = trained(folder / "cut-short", cut_short(budget / whole["multiply_adds"]))
    for name, result in ("found", found), ("ARC-I cut short", cut):
        layers, share = result["architecture"].count("\n"), result["multiply_adds"] / whole["multiply_adds"]
        spreads = " and ".join(f"{100 * each['test_accuracy_std']:.2f}" for each in (result, whole))
        note = f"against ARC-I; {layers} layers, {share:.1%} of its multiply-adds; standard deviations {spreads}"
        yield Case(name, 100 * result["test_accuracy"], 100 * whole["test_accuracy"], "% of test", note)


def trained(out: Path, architecture: str) -> dict[str, Any]:
    return result_in(out, archscout.train, arch=[architecture], runs=SEEDS)


def result_in(out: Path, command: Any, **options: Any) -> dict[str, Any]:
    """A run that has been kept is not made again."""
    if (stored := out / "result.json").exists():
        return json.loads(stored.read_text())
    return command("sst", config=SST_RECIPE, out=out, **options)


def cut_short(share: float) -> str:
    """As many of ARC-I's first layers as take this share of its multiply-adds."""
    budget = share * archscout.show("ARC-I")["multiply_adds"]
    rows = read_architecture("ARC-I").text().splitlines()
    prefixes = (", ".join(rows[:count]) for count in range(len(rows), 0, -1))
    return next(each for each in prefixes if archscout.show(each)["multiply_adds"] <= budget)

"""A whole search on images with default settings: its test accuracy against its own baseline, and its memory."""

from pathlib import Path

from cases import ARCHSCOUT, Case, with_cost
from commands import watched, working_folder

MEMORY_LIMIT = 6.0


def run(data: str, time: str, seed: int, keep: Path | None) -> list[Case]:
    name = Path(data).stem
    with working_folder(keep) as scratch:
        options = "--time", time, "--seed", seed, "--out", scratch / f"{name}-{seed}"
        result, memory = watched(ARCHSCOUT, "search", data, *options, "--json")
    ours, baseline = (100 * scored["test_accuracy"] for scored in (result, result["baseline"]))
    note = f"against the run's baseline; network alone {100 * result['network_test_accuracy']:.1f}"
    return [Case(name, ours, baseline, "% of test", with_cost(note, result)), memory.against(MEMORY_LIMIT)]

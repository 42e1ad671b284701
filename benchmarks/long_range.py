"""Tasks that no two convolutions can learn, so that a search has to find the layer that can.

Two convolutions see 13 tokens together. In both tasks the label hangs on two keywords that lie further apart.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import archscout
from cases import Case
from commands import working_folder

KEYWORDS, OTHER_WORDS = ["alpha", "omega"], 40
TEXTS, TEST_TEXTS, ROUNDS = 4000, 2000, 20
OUT_OF_SIGHT, SLACK = 13, 4
TWO_WIDEST_CONVOLUTIONS = "0 3, 0 3 1"

Task = Callable[[np.random.Generator], tuple[str, str]]


def filler(rng: np.random.Generator) -> str:
    return " ".join(f"word{n}" for n in rng.integers(OTHER_WORDS, size=OUT_OF_SIGHT + rng.integers(SLACK + 1)))


def match(rng: np.random.Generator) -> tuple[str, str]:
    """Is the last word the same as the first?"""
    first, last = rng.choice(KEYWORDS, 2)
    return f"{first} {filler(rng)} {last}", "same" if first == last else "different"


def order(rng: np.random.Generator) -> tuple[str, str]:
    """Which keyword comes first? Near an end of the text, a convolution could tell by the padding."""
    first, second = rng.permutation(KEYWORDS)
    return f"{filler(rng)} {first} {filler(rng)} {second} {filler(rng)}", f"{first} first"


TASKS: dict[str, Task] = {"match": match, "order": order}


def texts_and_labels(task: Task, count: int, rng: np.random.Generator) -> tuple[list[str], list[str]]:
    texts, labels = zip(*(task(rng) for _ in range(count)), strict=True)
    return list(texts), list(labels)


def run(task: str, seeds: int, keep: Path | None) -> Iterator[Case]:
    with working_folder(keep) as folder:
        convolutions = None
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            data, test = (texts_and_labels(TASKS[task], count, rng) for count in (TEXTS, TEST_TEXTS))
            common = {"test": test, "vectors": "none", "width": 32, "seed": seed}
            convolutions = convolutions or archscout.train(
                data, arch=[TWO_WIDEST_CONVOLUTIONS], out=folder / f"{task}-convolutions", **common
            )
            found = archscout.search(data, layers=2, rounds=ROUNDS, out=folder / f"{task}-{seed}", **common)
            about = (
                f"against two convolutions; delivered {', '.join(found['architecture'].splitlines())}; "
                f"the search's best had a shared-weight score of {found['shared_weight_score']:.3f}"
            )
            ours, theirs = (100 * result["test_accuracy"] for result in (found, convolutions))
            yield Case(f"{task}, seed {seed}", ours, theirs, "% of test", about)

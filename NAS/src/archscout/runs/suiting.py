"""The defaults that depend on the data and the budgets. They follow from those alone, never from a measured speed."""

import math
from typing import Any

import numpy as np

from archscout.data.corpus import Corpus
from archscout.runs.budget import SEARCH_SHARE
from archscout.runs.settings import Settings, make_settings
from archscout.runs.sizes import fitting_sizes

# Layers and width, with the training tokens from which a network of that size pays.
_SIZES = ((2, 32, 0), (4, 32, 0), (4, 64, 0), (8, 64, 5e6), (12, 128, 5e7))
_TRAININGS_IN_THE_TIME = 12
_ROUNDS_IN_THE_SEARCH = 5
_BATCH_TOKENS = 1500
_FEWEST_TRAINING_STEPS = 300
# With fewer tokens, tuning pretrained vectors overfits, and leaves those of unseen words out of step.
_TOKENS_TO_TUNE_VECTORS = 1e6
_VALIDATION_TOKENS_PER_SECOND, _FEWEST_VALIDATION_EXAMPLES = 1000, 2000
_NGRAM_BYTES = 6e6
_TIGHT_LATENCY = 0.001


def tokens_per_second(layers: int, width: int) -> float:
    """Roughly how fast two cores train."""
    return 300_000 / (layers + 2) / max(0.55, width / 64, (width / 90) ** 2)


def suit(given: Settings, corpus: Corpus, tune: bool) -> Settings:
    """Fill in what `given` leaves open. With `tune`, an open grid has several values of each hyper-parameter."""
    own = given.model_dump(exclude_unset=True)
    examples, tokens = len(corpus.train), given.corpus.windows.tokens(corpus.train.lengths)
    classes = len(corpus.label_names)
    batch = int(np.clip(_BATCH_TOKENS * examples / tokens, 12, 128))
    passes = float(np.clip(round(_FEWEST_TRAINING_STEPS * batch / examples), 4, 30))
    layers, width = _size(given, tokens, passes)
    suited: dict[str, Any] = {
        "network": {"layers": layers, "width": width},
        "training": {
            "batch_size": batch,
            "vector_rate": float(not corpus.pretrained or tokens >= _TOKENS_TO_TUNE_VECTORS),
            "balance": given.metric == "macro-f1",
        },
        "retrain": {
            "passes": passes,
            "ngrams": not given.architectures,
            "ngram_buckets": int(np.clip(_NGRAM_BYTES / (2 * (classes + 1)), 2**12, 2**18)),
        },
    }
    if given.seconds is None:
        suited["retrain"]["shortlist"] = 4
    else:
        # Every trained candidate is scored on the validation set, so a short run on much data takes a part of that.
        affordable = _VALIDATION_TOKENS_PER_SECOND * given.seconds / corpus.validation.lengths.sum()
        share = max(affordable, _FEWEST_VALIDATION_EXAMPLES / len(corpus.validation))
        suited["corpus"] = {"validation_share": round(min(1.0, float(share)), 3)}
    may_narrow = "width" not in own.get("network", {})
    for_size = fitting_sizes(make_settings(suited, own), corpus, may_narrow) if given.max_bytes else {}
    chosen = make_settings(suited, for_size, own)
    rest = {"round": _round(chosen, corpus, tokens), "grid": _grid(chosen, tune)}
    return make_settings(suited, for_size, rest, own, {"vectors": corpus.vectors_name})


def _size(settings: Settings, tokens: int, passes: float) -> tuple[int, int]:
    """The largest network that the data can use, and that there is time to train a dozen times."""
    if (settings.latency_limit or math.inf) < _TIGHT_LATENCY:
        return _SIZES[0][:2]
    one_training = (settings.seconds or math.inf) / (3 if settings.architectures else _TRAININGS_IN_THE_TIME)
    # On more than a few million tokens, a part of one pass makes a training.
    work = min(tokens * passes, max(tokens / 4, 2e6))
    fitting = [
        (layers, width)
        for layers, width, pays_from in _SIZES
        if tokens >= pays_from and work / tokens_per_second(layers, width) <= one_training
    ]
    return fitting[-1] if fitting else _SIZES[1][:2]


def _round(settings: Settings, corpus: Corpus, tokens: int) -> dict[str, int]:
    """A round is one pass, but long enough to outweigh its fixed costs and short enough to steer often."""
    length, batch = tokens / len(corpus.train), settings.training.batch_size
    steps = np.clip(len(corpus.train) / batch, 100, 1250)
    if settings.seconds:
        seconds = settings.seconds * (1 if settings.until == "search" else SEARCH_SHARE) / _ROUNDS_IN_THE_SEARCH
        speed = tokens_per_second(settings.network.layers, settings.network.width)
        steps = min(steps, max(20, seconds * speed / (batch * length)))
    # Scoring is about three times as fast as training, and should take no longer.
    reward_length = float(corpus.validation.lengths.mean())
    reward_examples = int(np.clip(12_000 / reward_length, 100, 300))
    reward_tokens = min(reward_examples, len(corpus.validation)) * reward_length
    updates = np.clip(3 * steps * batch * length / reward_tokens / settings.controller.batch, 1, 10)
    candidates = min(int(updates) * settings.controller.batch, 200)
    return {"steps": round(steps), "candidates": candidates, "reward_examples": reward_examples}


def _grid(settings: Settings, tune: bool) -> dict[str, list[float]]:
    rate, width, l2 = settings.training.max_rate, settings.network.width, settings.training.l2
    grid: dict[str, list[float]] = {"rate": [rate], "width": [width], "dropout": [1.0], "l2": [l2]}
    if tune:
        grid["rate"].append(rate / 2)
        grid["dropout"].append(0.5)
    if tune and settings.seconds:
        grid["l2"].append(1e-4)
        if not (settings.max_size or settings.max_latency):
            grid["width"].append(width // 2 if width % 8 == 0 and width > 32 else 2 * width)
    return {name: list(dict.fromkeys(values)) for name, values in grid.items()}

"""The defaults of a run on texts that depend on the data and the budgets."""

import math
from typing import Any

import numpy as np

from archscout.data.text.corpus import Corpus
from archscout.runs.budget import ROUNDS_IN_THE_SEARCH, UNTIMED_SHORTLIST, search_seconds, stand_alone_rounds
from archscout.runs.settings import PATIENCE_SECONDS, Settings, make_settings
from archscout.runs.settings.presets import PUBLISHED_POINT
from archscout.runs.text.sizes import fitting_sizes
from archscout.training.recipe import GridPoint

# Layers and width, with the training tokens from which a network of that size pays.
_SIZES = ((2, 32, 0), (4, 32, 0), (4, 64, 0), (8, 64, 5e6), (12, 128, 5e7))
_TRAININGS_IN_THE_TIME = 12
_BATCH_TOKENS = 1500
_FEWEST_TRAINING_STEPS, _STEPS_PER_CLASS, _FEWEST_STEPS_IN_A_PASS = 250, 10, 20
# With fewer tokens, tuning pretrained vectors overfits, and leaves those of unseen words out of step.
_TOKENS_TO_TUNE_VECTORS = 1e6
_VALIDATION_TOKENS_PER_SECOND, _FEWEST_VALIDATION_EXAMPLES = 1000, 500
_NGRAM_BYTES = 6e6
_MOST_NGRAM_CLASSES = 3000  # A fit needs a text of each, so its memory grows with their square.
_TIGHT_LATENCY = 0.001
# In texts longer than two convolutions can see, a GRU has to carry what they cannot.
_LONG_TEXT, _LONG_MEMORY = 13, 64


def tokens_per_second(layers: int, width: int) -> float:
    """Roughly how fast two cores train."""
    return 300_000 / (layers + 2) / max(0.55, width / 64, (width / 90) ** 2)


def typical_length(corpus: Corpus) -> int:
    """Costs are those of one text with this many tokens."""
    return max(1, round(float(corpus.validation.lengths.mean())))


def suit(given: Settings, corpus: Corpus, tune: bool, depth: int | None = None) -> Settings:
    """`depth` is that of the deepest given architecture."""
    own = given.model_dump(exclude_unset=True)
    examples, tokens = len(corpus.train), given.corpus.windows.tokens(corpus.train.lengths)
    batch = int(min(np.clip(_BATCH_TOKENS * examples / tokens, 12, 128), max(8, examples / _FEWEST_STEPS_IN_A_PASS)))
    passes = passes_for(corpus, batch)
    layers, width = _size(given, tokens, passes, depth)
    width = _within_counts(given, corpus, depth or own.get("network", {}).get("layers", layers), width)
    suited: dict[str, Any] = {
        "network": {"layers": layers, "width": width},
        "corpus": suited_corpus(given, corpus),
        "training": {"batch_size": batch, "vector_rate": vector_rate_for(corpus, tokens)},
        "retrain": {
            "passes": passes,
            "ngrams": _wants_ngrams(given, corpus),
            "ngram_buckets": int(np.clip(_NGRAM_BYTES / (2 * (len(corpus.label_names) + 1)), 2**12, 2**18)),
        },
    }
    if tokens / examples > _LONG_TEXT and not given.preset:
        suited["network"]["gru_memory"] = _LONG_MEMORY
    if given.cost.weight:  # Joined networks would spend what the search has saved.
        suited["retrain"]["joint"] = 1
    if given.seconds is None:
        suited["retrain"]["shortlist"] = UNTIMED_SHORTLIST
    open_width = not given.preset and not any("width" in own.get(section, {}) for section in ("network", "grid"))
    for_size: dict[str, Any] = {}
    other_widths = open_width
    if given.max_bytes:
        unlimited = make_settings(suited, {"grid": _grid(make_settings(suited, own))}, own)
        for_size = fitting_sizes(unlimited, corpus, open_width)
        # Where room is short, a wider network could win on validation with tokens that the limit then takes away.
        if for_size["retrain.joint"] < unlimited.retrain.joint or for_size.get("network.width", width) < width:
            other_widths = False
    chosen = make_settings(suited, for_size, own)
    rest: dict[str, Any] = {"round": _round(chosen, corpus, tokens), "grid": _grid(chosen, tune, other_widths)}
    if chosen.evaluator == "stand-alone":
        speed = tokens_per_second(chosen.network.layers, chosen.network.width)
        rest |= stand_alone_rounds(chosen, tokens / speed, passes)
    return make_settings(suited, for_size, rest, own, {"vectors": corpus.vectors_name})


def passes_for(corpus: Corpus, batch: int) -> float:
    steps = _FEWEST_TRAINING_STEPS + _STEPS_PER_CLASS * len(corpus.label_names)
    return float(np.clip(round(steps * batch / len(corpus.train)), 4, 30))


def vector_rate_for(corpus: Corpus, tokens: int) -> float:
    return float(not corpus.pretrained or tokens >= _TOKENS_TO_TUNE_VECTORS)


def suited_corpus(given: Settings, corpus: Corpus) -> dict[str, Any]:
    """Every trained candidate is scored on the validation set, so a short run on much data takes a part of that."""
    if given.seconds is None:
        return {}
    affordable = _VALIDATION_TOKENS_PER_SECOND * given.seconds / corpus.validation.lengths.sum()
    share = max(affordable, _FEWEST_VALIDATION_EXAMPLES / len(corpus.validation))
    return {"validation_share": round(min(1.0, float(share)), 3)}


def _wants_ngrams(given: Settings, corpus: Corpus) -> bool:
    """Their table would dwarf a network that is held to a count, or rewarded for being small."""
    network_alone = given.architectures or given.count_limits or given.cost.weight
    return not network_alone and len(corpus.label_names) <= _MOST_NGRAM_CLASSES


def _size(settings: Settings, tokens: int, passes: float, depth: int | None) -> tuple[int, int]:
    """The largest network that the data can use, and that there is time to train as often as the run needs."""
    sizes = [(depth or layers, width) for layers, width, pays_from in _SIZES if tokens >= pays_from]
    if (settings.latency_limit or math.inf) < _TIGHT_LATENCY:
        return sizes[0]
    trainings = (1 + settings.runs) * len(settings.architectures) if settings.architectures else _TRAININGS_IN_THE_TIME
    seconds = (settings.seconds or PATIENCE_SECONDS) / trainings
    # On more than a few million tokens, a part of one pass makes a training.
    work = min(tokens * passes, max(tokens / 4, 5e6 if depth else 2e6))
    return [sizes[1], *(size for size in sizes[2:] if work / tokens_per_second(*size) <= seconds)][-1]


def _within_counts(settings: Settings, corpus: Corpus, layers: int, widest: int) -> int:
    """The width at which an architecture of half the usual cost fits, so that the search has a choice."""
    limits = settings.count_limits
    for width in (width for width in (widest, 64, 32, 16, 8) if width <= widest):
        weights = 2 * layers * width**2
        counts = {
            "parameters": weights + width * (corpus.vectors.shape[1] + len(corpus.label_names)),
            "multiply_adds": weights * typical_length(corpus),
        }
        if all(counts[name] <= most for name, most in limits.items()):
            break
    return width


def _round(settings: Settings, corpus: Corpus, tokens: int) -> dict[str, int]:
    """A round is one pass, but long enough to outweigh its fixed costs and short enough to steer often."""
    length, batch = tokens / len(corpus.train), settings.training.batch_size
    steps = np.clip(len(corpus.train) / batch, 100, 1250)
    if settings.seconds:
        seconds = search_seconds(settings) / ROUNDS_IN_THE_SEARCH
        speed = tokens_per_second(settings.network.layers, settings.network.width)
        steps = min(steps, max(20, seconds * speed / (batch * length)))
    # Scoring is about three times as fast as training, and should take no longer.
    reward_length = float(corpus.validation.lengths.mean())
    reward_examples = int(np.clip(12_000 / reward_length, 100, 300))
    reward_tokens = min(reward_examples, len(corpus.validation)) * reward_length
    updates = np.clip(3 * steps * batch * length / reward_tokens / settings.controller.batch, 1, 10)
    candidates = min(int(updates) * settings.controller.batch, 200)
    return {"steps": round(steps), "candidates": candidates, "reward_examples": reward_examples}


def _grid(settings: Settings, tune: bool = False, other_widths: bool = False) -> dict[str, list[float]]:
    first = GridPoint(settings.training.max_rate, settings.network.width, 1.0, settings.training.l2)
    first = PUBLISHED_POINT if settings.preset else first
    grid: dict[str, list[float]] = {name: [value] for name, value in first._asdict().items()}
    if tune:
        grid["rate"].append(settings.training.max_rate if settings.preset else round(first.rate / 3, 9))
        grid["dropout"].append(1.8 if settings.network.highest_drop_rate <= 0.4 else 0.5)
    if tune and settings.seconds:
        grid["l2"].append(1e-4)
        if other_widths and not settings.max_latency:
            grid["width"].append(first.width // 2 if first.width > 32 else 2 * first.width)
    return {name: list(dict.fromkeys(values)) for name, values in grid.items()}

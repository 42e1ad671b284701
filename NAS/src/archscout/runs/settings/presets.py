"""The published settings of each space."""

from typing import Any

from archscout.spaces.settings import PUBLISHED_SIZES
from archscout.training.recipe import GridPoint

# Where the text grid starts. The originals add l2 times a weight to its gradient, so their figures are twice ours.
PUBLISHED_POINT = GridPoint(rate=0.002, width=256, dropout=1.0, l2=5e-7)

_PLAIN = {"schedule": "cosine", "label_smoothing": 0.0}
_ONE_NETWORK = {"shortlist": 1, "random": 0, "joint": 1}  # a training takes days
# Batch size and l2 in the search, then the final network's width, batch size and passes.
_ENAS = {"macro": (128, 1.25e-4, 96, 100, 310), "micro": (160, 5e-5, 36, 144, 630)}
_ENAS_CONTROLLERS = {
    "macro": {"batch": 20, "learning_rate": 0.001, "logit_limit": 1.5},
    "micro": {"batch": 10, "learning_rate": 0.0035, "logit_limit": 1.1},
}


def preset_for(space: str, data: str, window: int) -> dict[str, Any]:
    if space == "text":
        return _textnas(data, window)
    images = {"shift": 4, "padding": "zeros", "cutout": 0, "validation_share": 1.0}
    common = {"network": PUBLISHED_SIZES[space].model_dump(exclude_unset=True), "images": images}
    return common | (_enas(space) if space in _ENAS else _deep_architect(space))


def _textnas(data: str, window: int) -> dict[str, Any]:
    """With ENAS-NLP's sliding window. No source gives settings for sets other than SST and SST-B; those take SST's."""
    dropouts = {f"{name}_dropout": 0.2 for name in ("embedding", "conv", "gru", "attention")}
    return {
        "corpus": {"stride": max(1, window // 2), "vocabulary": 500_000, "repeats": True},
        "network": {"layers": 24, "width": 32, **dropouts},
        "training": {"batch_size": 128, "max_rate": 0.005, "l2": 1e-5, "vector_rate": 1.0},
        "retrain": {"passes": 10, "batch_size": 128 if data.lower() == "sst-b" else 256, "joint": 3, "ngrams": False},
    }


def _deep_architect(space: str) -> dict[str, Any]:
    """Each sample trains alone with Adam at one rate, and the best is trained again over a grid, with momentum."""
    constant = {"optimizer": "adam", "max_rate": 0.001, "min_rate": 0.001, "l2": 0.0, **_PLAIN}
    rates, l2 = [0.025, 0.1, 0.05, 0.01, 0.005, 0.001], [2.5e-4, 1.5e-4, 5e-5]
    return {
        "evaluator": "stand-alone",
        "images.standardise": "image",
        "training": {"batch_size": 256, **constant},
        "round": {"passes": 25, "stop_early": False},
        "retrain": {"optimizer": "momentum", "min_rate": 0.0, "passes": 600, **_ONE_NETWORK},
        "grid": {"rate": rates, "l2": l2, "width": PUBLISHED_SIZES[space].width},
    }


def _enas(space: str) -> dict[str, Any]:
    batch_size, l2, width, final_batch_size, passes = _ENAS[space]
    schedule = {"max_rate": 0.05, "min_rate": 0.0005, "period": 10, "period_growth": 2}
    return {
        "training": {"optimizer": "momentum", "batch_size": batch_size, "l2": l2, **_PLAIN, **schedule},
        "retrain": {"batch_size": final_batch_size, "passes": passes, **_ONE_NETWORK},
        "grid": {"width": width},
        "controller": {"bias_rate": 0.0, "baseline_decay": 0.99, "normalise": False, **_ENAS_CONTROLLERS[space]},
    }

"""The published settings: TextNAS's search and retraining, and ENAS-NLP's sliding window."""

from typing import Any

from archscout.training.recipe import GridPoint

# Where the grid starts. The originals add l2 times a weight to its gradient, so their figures are twice ours.
PUBLISHED_POINT = GridPoint(rate=0.002, width=256, dropout=1.0, l2=5e-7)


def preset_for(data: str, window: int) -> dict[str, Any]:
    """No source gives the settings for sets other than SST and SST-B, so those take SST's."""
    dropouts = {f"{name}_dropout": 0.2 for name in ("embedding", "conv", "gru", "attention")}
    return {
        "corpus": {"stride": max(1, window // 2), "vocabulary": 500_000, "repeats": True},
        "network": {"layers": 24, "width": 32, **dropouts},
        "training": {"batch_size": 128, "max_rate": 0.005, "l2": 1e-5, "vector_rate": 1.0},
        "retrain": {"passes": 10, "batch_size": 128 if data.lower() == "sst-b" else 256, "joint": 3, "ngrams": False},
    }

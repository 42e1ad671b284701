"""Comparing an export's probabilities with the trained model's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from archscout.data.text.tokeniser import Tokeniser
from archscout.models.folder import TOKENISER_FILE, Description, Weights
from archscout.models.probes import random_ids, random_pixels

Predictor = Callable[[NDArray[Any]], NDArray[np.float32]]  # from a batch to its probabilities

_PROBES = 16


class Tolerance(NamedTuple):
    """On each input's largest difference in a probability, once those are summed up over the inputs."""

    summary: Callable[..., Any]
    limit: float

    def difference(self, found: NDArray[np.float32], expected: NDArray[np.float32]) -> float:
        return float(self.summary(np.abs(found - expected).max(axis=1)))


# Rounding may tip the odd input that lies near a boundary between classes, so int8 is held to the mean.
TOLERANCES: dict[Weights, Tolerance] = {"float": Tolerance(np.max, 1e-4), "int8": Tolerance(np.mean, 0.05)}


def probe_for(description: Description, folder: Path) -> NDArray[Any]:
    """Images, or texts from one token to more than two windows."""
    if description.kind == "images":
        return random_pixels(_PROBES, description.preprocessing.shape)
    lengths = np.geomspace(1, 2 * description.window["length"] + 1, _PROBES).round().astype(int).tolist()
    return random_ids(lengths, description.max_length, Tokeniser.load(folder / TOKENISER_FILE).size)


def in_uneven_batches(predict: Predictor, probe: NDArray[Any]) -> NDArray[np.float32]:
    """Batches of 1, 7 and the rest, and for texts each of another length, which shows that those sizes are open."""
    batches = np.split(probe, [1, 8])
    if probe.ndim == 2:
        batches = [np.ascontiguousarray(ids[:, ids.any(axis=0)]) for ids in batches]
    return np.concatenate([predict(batch) for batch in batches])

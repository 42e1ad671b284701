"""Estimated latencies against those of delivered models, for random architectures."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from scipy.stats import spearmanr

from archscout.data.images.preprocessing import Preprocessing, Standardisation
from archscout.data.readers import Columns
from archscout.data.text.packing import Windows
from archscout.data.text.words import WordRules
from archscout.models.costs import Pricing
from archscout.models.costs.images import ImagePricing
from archscout.models.costs.text import TextPricing
from archscout.models.costs.timing import Probe, time_probes
from archscout.models.delivery import deliver
from archscout.models.folder import ONNX_FILE
from archscout.models.joint import Mixture
from archscout.models.parts import ImageParts, Parts, TextParts
from archscout.spaces.images import image_space
from archscout.spaces.settings import NetworkSettings
from archscout.spaces.text import text_decisions
from archscout.spaces.trained import TrainedImageNetwork, TrainedNetwork
from cases import Case
from general_controller.decisions import Genes

# Each is a space, its layers and its width.
NETWORKS = "text-4-32", "text-4-256", "text-24-32", "nasbench-1-32", "micro-1-16", "macro-6-24", "flat-1-16"
LABELS, ALONE = tuple("abcde"), Mixture((1.0,), 1.0)
TOKENS, WINDOWS, IMAGE = 20, Windows(64, 64), (32, 32, 3)
WANTED_CORRELATION, WANTED_ERROR = 0.8, 30.0
REPEATS = 20


def run(networks: Sequence[str] | None = None, count: int = 8, seed: int = 0) -> list[Case]:
    return [case for name in networks or NETWORKS for case in compare(name, count, np.random.default_rng(seed))]


def compare(name: str, count: int, rng: np.random.Generator) -> Iterator[Case]:
    space, layers, width = name.split("-")
    network = NetworkSettings(layers=int(layers), width=int(width))
    pricing: Pricing
    if space == "text":
        rows = text_decisions(network.layers, network.window).uniform(count, rng)
        pricing, inputs = (
            TextPricing(network, len(LABELS), 300, TOKENS, WINDOWS),
            {"ids": np.ones((1, TOKENS), "int32")},
        )
    else:
        rows = image_space(space, network).decisions.uniform(count, rng)
        pricing = ImagePricing(space, network, IMAGE, len(LABELS))
        inputs = {"images": rng.integers(0, 256, (1, *IMAGE), np.uint8)}
    estimated = pricing.measure("latency_ms", rows)
    probes = [Probe(delivered(untrained(space, network, genes)), inputs) for genes in rows]
    measured = np.min([time_probes(probes) for _ in range(REPEATS)], axis=0)

    errors = 100 * (estimated / measured - 1)
    by_count = spearmanr(pricing.measure("multiply_adds", rows), measured).statistic
    note = (
        f"{count} networks of {measured.min():.2f} to {measured.max():.2f} ms; multiply-adds alone give {by_count:.2f}"
    )
    yield Case(f"{name} ranks", spearmanr(estimated, measured).statistic, WANTED_CORRELATION, "Spearman", note)
    note = f"from {errors.min():+.0f}% to {errors.max():+.0f}%"
    yield Case(f"{name} error", np.abs(errors).mean(), WANTED_ERROR, "% on average", note, lower_is_better=True)


def untrained(space: str, network: NetworkSettings, genes: Genes) -> Parts:
    if space == "text":
        tokeniser = WordRules().tokeniser(["word"])
        text = TrainedNetwork.untrained(network, genes, len(LABELS), tokeniser.size)
        return TextParts((text,), None, ALONE, tokeniser, LABELS, WINDOWS, TOKENS, Columns())
    image = TrainedImageNetwork.untrained(space, network, genes, IMAGE, len(LABELS))
    return ImageParts((image,), ALONE, LABELS, Preprocessing(*IMAGE), Standardisation((120.0,) * 3, (60.0,) * 3, False))


def delivered(parts: Parts) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch:
        deliver(parts, Path(scratch, "model"))
        return onnx.load(Path(scratch, "model", ONNX_FILE))

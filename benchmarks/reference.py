"""Runs the references, each in a process of its own, and sets their rates beside ours."""

import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Literal

import numpy as np

from archscout.data.text.corpus import Corpus, EncodedTexts
from cases import Case
from commands import printed_by

HERE = Path(__file__).parent
BASELINE = HERE / "torch_baseline.py"
UNTIMED_STEPS = 2  # as in the baseline


def peer_python(name: Literal["torch", "autokeras"]) -> Path:
    """A peer gets an environment of its own, so that archscout's never holds it."""
    environment = HERE.parent / f".venv-{name}"
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    install = [python, "-m", "pip", "install", "--quiet", "-r", HERE / f"requirements-{name}.txt"]
    subprocess.run(install, check=True, stdout=sys.stderr)
    return python


def save_work(path: Path, corpus: Corpus, architectures: np.ndarray, examples: int, length: int) -> None:
    """For the baseline: `examples` training texts and all validation texts, padded to `length`."""
    phrases = np.random.default_rng(0).permutation(len(corpus.train))[:examples]
    np.savez(
        path,
        vectors=corpus.vectors,
        architectures=architectures,
        train_ids=padded(corpus.train.select(phrases), length),
        train_labels=corpus.train.labels[phrases],
        validation_ids=padded(corpus.validation, length),
        validation_labels=corpus.validation.labels,
    )


def padded(texts: EncodedTexts, length: int) -> np.ndarray:
    places = np.arange(length)
    tokens = texts.tokens.take(texts.starts[:, None] + places, mode="clip")
    return np.where(places < texts.lengths[:, None], tokens, 0).astype(np.int32)


def rate(*command: str | int | Path) -> float:
    printed = printed_by(*command)
    return printed.get("examples_per_s") or printed["architectures_per_s"]


def compare(name: str, ours: list[float], theirs: list[float], unit: str, note: str = "") -> Case:
    """The medians of the turns that the two sides took."""
    ratios = np.divide(ours, theirs)
    spread = f"{ratios.min():.1f} to {ratios.max():.1f}x over {len(ratios)} turns"
    return Case(name, median(ours), median(theirs), unit, f"{spread}, {note}" if note else spread)

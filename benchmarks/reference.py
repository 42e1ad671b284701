"""Runs the PyTorch references, each in a process of its own, and sets their rates beside ours."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np

from archscout.data.corpus import Corpus, EncodedTexts
from cases import Case

HERE = Path(__file__).parent
BASELINE = HERE / "torch_baseline.py"
TORCH_ENVIRONMENT = HERE.parent / ".venv-torch"
UNTIMED_STEPS = 2  # as in the baseline


def torch_python() -> Path:
    """PyTorch gets an environment of its own, so that archscout's never holds it."""
    python = TORCH_ENVIRONMENT / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", TORCH_ENVIRONMENT], check=True)
    install = [python, "-m", "pip", "install", "--quiet", "-r", HERE / "requirements-torch.txt"]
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
    printed = json.loads(subprocess.check_output(list(map(str, command))))
    return printed.get("examples_per_s") or printed["architectures_per_s"]


def compare(name: str, ours: list[float], theirs: list[float], unit: str, note: str = "") -> Case:
    """The medians of the turns that the two sides took."""
    ratios = np.divide(ours, theirs)
    spread = f"{ratios.min():.1f} to {ratios.max():.1f}x over {len(ratios)} turns"
    return Case(name, median(ours), median(theirs), unit, f"{spread}, {note}" if note else spread)

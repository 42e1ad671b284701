"""Scoring a delivered model on labelled data, a chunk at a time."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.console import console
from archscout.data.examples import Item
from archscout.data.readers import Columns
from archscout.errors import UserError, listed
from archscout.models.intake import Intake
from archscout.training.metrics import Tally, accuracy, macro_f1


def evaluate_model(
    classify: Callable[[Sequence[Item]], NDArray[np.integer]],
    known: Sequence[str],
    intake: Intake,
    data: object,
    columns: Columns,
) -> dict[str, Any]:
    """`classify` gives class numbers. A label that the model does not know counts as a mistake."""
    from archscout.data.datasets import store_in_memory_data  # Predicting starts faster without.

    name = os.fspath(data) if isinstance(data, str | os.PathLike) else store_in_memory_data(data)
    chunks, notes = intake.labelled(name, columns)
    numbers: dict[str, int] = defaultdict(lambda: len(numbers), {name: n for n, name in enumerate(known)})
    true_chunks, predicted_chunks = [], []
    for chunk in chunks:
        true_chunks.append(np.array([numbers[label] for label in chunk.labels], np.int32))
        predicted_chunks.append(classify(chunk.items).astype(np.int32))
    for note in notes:
        console.print(note)
    if not any(map(len, true_chunks)):
        raise UserError(f"The data holds no labelled {intake.noun} to score the model on.")

    labels, predicted = np.concatenate(true_chunks), np.concatenate(predicted_chunks)
    unknown, unknown_examples = list(numbers)[len(known) :], np.count_nonzero(labels >= len(known))
    if unknown_examples == len(labels):
        raise UserError(
            f"The model knows none of the data's labels. It has {listed(known)}, and the data has "
            f"{listed(unknown)}. Spell them as in training, or if it is a table, name the right column with --label."
        )
    if unknown:
        console.print(
            f"{unknown_examples:,} of {len(labels):,} examples count as wrong, because the model does not know "
            f"their labels: {listed(unknown)}."
        )
    return {
        "accuracy": accuracy(labels, predicted),
        "macro_f1": macro_f1(labels, predicted),
        "examples": len(labels),
        "classes": class_scores(labels, predicted, list(numbers)),
        "unknown_labels": unknown,
    }


def class_scores(
    labels: NDArray[np.integer], predicted: NDArray[np.integer], names: Sequence[str]
) -> dict[str, dict[str, float]]:
    """For each class that occurs in the labels or the predictions."""
    tally = Tally.of(labels, predicted)
    scores = {"precision": tally.precision, "recall": tally.recall, "f1": tally.f1, "examples": tally.true}
    return {
        names[number]: {name: values[number].item() for name, values in scores.items()}
        for number in np.flatnonzero(tally.occurring).tolist()
    }

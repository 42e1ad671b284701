"""`mistakes.json`: where the delivered model errs on the test split, kept so that a report needs no data."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from archscout.data.examples import Examples, Item
from archscout.models.evaluation import class_scores
from archscout.runs.record.folder import Run

_NAME = "mistakes"
_MOST_QUOTED = 12
_LONGEST_TEXT = 300
_THUMBNAIL_SIDE = 128


def save_mistakes(run: Run, test: Examples, predicted: NDArray[np.integer], confidences: NDArray[np.floating]) -> None:
    """`confidences` are the probabilities of the `predicted` classes."""
    known = run.start["labels"]
    # Labels that training lacks have the numbers after the known ones, and their names are not kept.
    names = known + [f"(unknown label {n})" for n in range(1, int(test.labels.max()) - len(known) + 2)]
    pairs, counts = np.unique(np.column_stack([test.labels, predicted]), axis=0, return_counts=True)
    wrong = np.flatnonzero(predicted != test.labels)
    worst = np.sort(wrong[np.argsort(-confidences[wrong], kind="stable")[:_MOST_QUOTED]])
    quoted = [
        {"label": names[test.labels[row]], "predicted": names[predicted[row]], "probability": float(confidences[row])}
        | _quotation(item)
        for row, item in zip(worst, test.select(worst).items(), strict=True)
    ]
    content = {
        "classes": class_scores(test.labels, predicted, names),
        # Only the cells that are not zero, as a thousand classes have a million.
        "confusion": [
            [names[label], names[guess], int(count)] for (label, guess), count in zip(pairs, counts, strict=True)
        ],
        "most_confident": sorted(quoted, key=lambda each: -each["probability"]),
    }
    run.save_json(_NAME, content)


def load_mistakes(run: Run) -> dict[str, Any] | None:
    return run.load_json(_NAME)


def _quotation(item: Item) -> dict[str, Any]:
    if isinstance(item, str):
        return {"text": item if len(item) <= _LONGEST_TEXT else item[: _LONGEST_TEXT - 1] + "\N{HORIZONTAL ELLIPSIS}"}
    image = Image.fromarray(item[..., 0] if item.shape[-1] == 1 else item)
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.save(png := io.BytesIO(), "png")
    return {"png": base64.b64encode(png.getvalue()).decode()}

"""A confusion matrix that stays readable, however many classes there are."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_MOST_CLASSES = 20
_MOST_PAIRS = 10


class Confusion(NamedTuple):
    labels: list[str]
    counts: list[list[int]]  # a row for each true label: a count for each of `labels`, then one for all other classes
    left_out: int  # classes
    pairs: list[tuple[str, str, int]]  # the commonest mistakes: true label, predicted label, count


def confusion_of(cells: Sequence[tuple[str, str, int]], labels: Sequence[str]) -> Confusion:
    """Of too many classes, those that take part in the most mistakes are kept."""
    wrong = sorted((cell for cell in cells if cell[0] != cell[1]), key=lambda cell: -cell[2])
    involved: Counter[str] = Counter()
    for label, predicted, count in wrong:
        involved.update({label: count, predicted: count})
    kept = set(sorted(labels, key=lambda label: -involved[label])[:_MOST_CLASSES])
    places = {label: place for place, label in enumerate(label for label in labels if label in kept)}
    counts = [[0] * (len(places) + 1) for _ in places]
    for label, predicted, count in cells:
        if label in places:
            counts[places[label]][places.get(predicted, -1)] += count
    return Confusion(list(places), counts, len(labels) - len(places), wrong[:_MOST_PAIRS])

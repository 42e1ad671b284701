"""Using a trained model from Python. Nothing here imports TensorFlow or NNI."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from archscout.models.classifier import Classifier, Prediction


def load(model: str | PathLike[str]) -> Classifier:
    """The classifier in a model folder or a run folder."""
    return Classifier.load(model)


def predict(model: str | PathLike[str], texts: str | Iterable[str | None]) -> list[Prediction]:
    """Each text's label and probabilities. For many calls, `load` the model once."""
    return load(model).predict(texts)


def evaluate(model: str | PathLike[str], data: object, **options: Any) -> dict[str, Any]:
    """The model's scores on labelled data. `options` are `text`, `label` and `encoding`."""
    return load(model).evaluate(data, **options)

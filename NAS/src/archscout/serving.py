"""Using a trained model from Python. Nothing here imports TensorFlow or NNI."""

from os import PathLike
from typing import Any

from archscout.models.classifier import Classifier, Prediction


def load(model: str | PathLike[str]) -> Classifier:
    """The classifier in a model folder or a run folder."""
    return Classifier.load(model)


def predict(model: str | PathLike[str], inputs: Any) -> list[Prediction]:
    """The label and the probabilities of each text or image. For many calls, `load` the model once."""
    return load(model).predict(inputs)


def evaluate(model: str | PathLike[str], data: object, **options: Any) -> dict[str, Any]:
    """The model's scores on labelled data. For text, `options` are `text`, `label` and `encoding`."""
    return load(model).evaluate(data, **options)

"""A delivered model, served by ONNX Runtime."""

import json
import os
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from archscout.cores import usable_cores
from archscout.data.examples import Item
from archscout.data.paths import expanded
from archscout.data.readers import Columns
from archscout.errors import UserError
from archscout.models.evaluation import evaluate_model
from archscout.models.folder import DESCRIPTION_FILE, LABELS_KEY, ONNX_FILE, damaged, find_model, read_description
from archscout.models.image_intake import ImageIntake
from archscout.models.intake import Intake, chunks_of
from archscout.models.runtime import InvalidArgument, open_session
from archscout.models.text_intake import TextIntake

_FEWEST_LATENCY_CALLS, _MOST_LATENCY_CALLS = 15, 50


class Prediction(TypedDict):
    label: str
    probabilities: dict[str, float]


class Classifier:
    """`labels` are in the order of the probabilities, and `description` is what `model.json` says."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.description = read_description(folder)
        self.labels = self.description.labels
        self.intake: Intake = (
            TextIntake(self.description, folder) if self.description.kind == "text" else ImageIntake(self.description)
        )
        try:
            self._session = open_session(folder / ONNX_FILE)
            (self._input_name,) = (each.name for each in self._session.get_inputs())
            labels = json.loads(self._session.get_modelmeta().custom_metadata_map[LABELS_KEY])
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise damaged(folder, f"{ONNX_FILE} is not a classifier that archscout wrote ({error!s:.200})") from error
        if labels != list(self.labels):
            raise damaged(folder, f"the labels in {DESCRIPTION_FILE} are not those of {ONNX_FILE}")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Classifier":
        """Load a model folder, or the model of a run folder."""
        return cls(find_model(expanded(path)))

    def predict(self, inputs: Any) -> list[Prediction]:
        """The label and the probabilities of each text or image, in order. Give one, or many."""
        predictions = []
        for chunk in chunks_of(self.intake.items(inputs), self.intake.chunk_items):
            probabilities = self.outputs(chunk)[0]
            for best, row in zip(probabilities.argmax(1).tolist(), probabilities.tolist(), strict=True):
                by_label = dict(zip(self.labels, row, strict=True))
                predictions.append(Prediction(label=self.labels[best], probabilities=by_label))
        return predictions

    def evaluate(
        self,
        data: object,
        *,
        text: str | Sequence[str] | None = None,
        label: str | None = None,
        encoding: str | None = None,
    ) -> dict[str, Any]:
        """Score the model on a file, a folder, a named set's test split, a DataFrame, or `(inputs, labels)`."""
        columns = replace(text_columns(text, encoding), label=label)
        return evaluate_model(lambda items: self.outputs(items)[0].argmax(1), self.labels, self.intake, data, columns)

    def latency(self, inputs: Any) -> float:
        """The median seconds of one call on one input, over an even sample. It includes tokenising, not decoding."""
        given = list(self.intake.items(inputs))
        if not given:
            raise UserError(f"Latency is measured on {self.intake.noun}s, and none was given.")
        calls = min(max(len(given), _FEWEST_LATENCY_CALLS), _MOST_LATENCY_CALLS)
        sample = [given[call * len(given) // calls] for call in range(calls)]
        self.predict([max(sample, key=len)])  # The first call allocates memory.
        seconds = []
        for item in sample:
            started = time.perf_counter()
            self.predict([item])
            seconds.append(time.perf_counter() - started)
        return statistics.median(seconds)

    def outputs(self, items: Sequence[Item]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Probabilities (items, classes), and each member's logits (items, members, classes)."""
        probabilities = np.empty((len(items), len(self.labels)), np.float32)
        member_logits = np.empty((len(items), len(self.description.members), len(self.labels)), np.float32)
        for number, chunk in enumerate(chunks_of(items, self.intake.chunk_items)):
            chosen, batches = zip(*self.intake.batches(chunk), strict=True)
            for numbers, found in zip(chosen, self._run(batches), strict=True):
                rows = number * self.intake.chunk_items + numbers
                probabilities[rows], member_logits[rows] = found
        return probabilities, member_logits

    def _run(self, batches: Sequence[NDArray[Any]]) -> list[list[NDArray[np.float32]]]:
        if len(batches) == 1:
            return [self._run_batch(batches[0])]
        with ThreadPoolExecutor(usable_cores()) as pool:
            return list(pool.map(self._run_batch, batches))

    def _run_batch(self, batch: NDArray[Any]) -> list[NDArray[np.float32]]:
        try:
            outputs = self._session.run(None, {self._input_name: batch})
        except InvalidArgument as error:  # such as images of another size, or an id beyond the table
            raise damaged(self.folder, f"{ONNX_FILE} does not take the input that the other files make") from error
        rows, members, classes = len(batch), len(self.description.members), len(self.labels)
        if [np.shape(output) for output in outputs] != [(rows, classes), (rows, members, classes)]:
            raise damaged(self.folder, f"{ONNX_FILE} does not give the output that {DESCRIPTION_FILE} describes")
        return outputs


def text_columns(text: str | Sequence[str] | None, encoding: str | None) -> Columns:
    return Columns(text=(text,) if isinstance(text, str) else tuple(text or ()) or None, encoding=encoding)

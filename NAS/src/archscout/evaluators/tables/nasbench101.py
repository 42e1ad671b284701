"""NAS-Bench-101 from its official record file, which is read once and then kept in the cache."""

import json
import re
from array import array
from binascii import a2b_base64
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from archscout.console import console, load_keras_quietly
from archscout.data.cache import MISSING_OR_DAMAGED, cache_folder, private_folder
from archscout.data.fingerprint import file_digest, fingerprint
from archscout.errors import UserError
from archscout.evaluators.tables.table import Benchmark, Table, Task, check_dataset, choose
from archscout.evaluators.tables.tfrecord import read_records
from archscout.files import replacing
from archscout.spaces.settings import ImageSpaceSettings
from general_controller.decisions import Choices, Decision

_NAME, _CELLS = "NAS-Bench-101", 423_624
_CACHE_VERSION = 1
_HASH = re.compile("[0-9a-f]{32}")
# A row for each training. `cell` counts in the list of hashes, and the accuracies are fractions.
_TRAINING = np.dtype([(name, np.float64) for name in ("cell", "epochs", "validation", "test")])


def read_nasbench101(path: Path, task: Task) -> Table:
    check_dataset(_NAME, task)
    hashes, trainings = _cached(path)
    schedules = np.unique(trainings["epochs"]).astype(int).tolist()
    epochs = choose(path.name, "--epochs", task.epochs, schedules, max(schedules))
    trainings = trainings[trainings["epochs"] == epochs]
    trainings = trainings[trainings["cell"].argsort(kind="stable")]
    cells, counts = np.unique(trainings["cell"].astype(int), return_counts=True)
    if counts.min() < counts.max():
        cell = hashes[cells[counts.argmin()]].decode()
        raise ValueError(f"it is incomplete, as cell {cell} has {counts.min()} runs where others have {counts.max()}")
    test, validation = (100 * trainings[split].reshape(len(cells), -1) for split in ("test", "validation"))
    benchmark = Benchmark(_NAME, _CELLS, _decisions, _key)
    return Table.of(benchmark, f"cifar10, {epochs} epochs", hashes[cells], test, validation)


def _cached(path: Path) -> tuple[np.ndarray, np.ndarray]:
    kept = cache_folder() / "tables" / f"{fingerprint(_CACHE_VERSION, file_digest(path))}.npz"
    with suppress(*MISSING_OR_DAMAGED), kept.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return stored["hashes"], stored["trainings"]
    console.print(f"Reading {path} into the cache.")
    hashes, trainings = _read(path)
    with suppress(UserError), private_folder(kept.parent.name), replacing(kept) as draft:  # Only time is lost.
        np.savez(draft, hashes=hashes, trainings=trainings)
    return hashes, trainings


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A record is the JSON list [hash, epochs, matrix, operations, metrics], with the last a protobuf in base64."""
    parse_metrics = _metrics_message().FromString
    cells: dict[str, int] = {}
    trainings = array("d")
    for number, record in enumerate(read_records(path), 1):
        try:
            key, epochs, _, _, metrics = json.loads(record.decode())
            # The evaluations are those before training, halfway and at the end.
            final = parse_metrics(a2b_base64(metrics)).evaluations[2]
            if not (_HASH.fullmatch(key) and final.IsInitialized()):
                raise ValueError
            trainings.extend((cells.setdefault(key, len(cells)), epochs, final.validation, final.test))
        except (ValueError, TypeError, IndexError, message.DecodeError):
            raise ValueError(f"record {number:,} is not a training of a {_NAME} cell") from None
    return np.array(list(cells), np.bytes_), np.frombuffer(trainings, _TRAINING)


def _metrics_message() -> Any:
    """The few fields of the benchmark's ModelMetrics that are needed, under the numbers that it gives them."""
    field = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="metrics.proto")
    evaluation = schema.message_type.add(name="Evaluation")
    for name, number in ("validation", 4), ("test", 5):
        evaluation.field.add(name=name, number=number, type=field.TYPE_DOUBLE, label=field.LABEL_REQUIRED)
    schema.message_type.add(name="Metrics").field.add(
        name="evaluations", number=1, type=field.TYPE_MESSAGE, type_name=".Evaluation", label=field.LABEL_REPEATED
    )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Metrics"))


@cache
def _image_spaces() -> ModuleType:
    """The space is declared once, in Keras, so only a process that searches it loads that."""
    load_keras_quietly()
    from archscout.spaces import images

    return images


def _decisions() -> Sequence[Decision]:
    return _image_spaces().image_space("nasbench", ImageSpaceSettings()).decisions.decisions


def _key(choices: Choices) -> str | None:
    nasbench = _image_spaces().nasbench
    return nasbench.canonical(choices)["hash"] if nasbench.valid(choices) else None

"""NAS-Bench-Macro and Channel-Bench-Macro: a JSON object that names each network by a digit for each layer."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from archscout.data.textfile import TextFile
from archscout.errors import UserError
from archscout.evaluators.tables.table import Benchmark, Table, Task, check_dataset
from general_controller.decisions import Choices, Decision, Kind

# The name of the field with the runs tells the two apart.
_BENCHMARKS: dict[str, tuple[str, Kind]] = {"test_acc": ("NAS-Bench-Macro", "layer"), "acc": ("Channel-Bench", "value")}


def read_macro(path: Path, task: Task) -> Table:
    networks = json.loads("".join(line for _, line in TextFile(path).numbered_lines()), object_pairs_hook=_no_repeats)
    first_key, first = next(iter(networks.items()), ("", None))
    field = next((field for field in _BENCHMARKS if isinstance(first, dict) and field in first), None)
    if field is None:
        raise ValueError('its first entry has neither "test_acc" nor "acc"')
    name, kind = _BENCHMARKS[field]
    check_dataset(name, task)
    if task.epochs is not None:
        raise UserError(f"{name} has one schedule. Leave out --epochs.")

    runs = [_runs(key, network, field) for key, network in networks.items()]
    for key, own in zip(networks, runs, strict=True):
        if not (key.isascii() and key.isdigit() and len(key) == len(first_key)):
            raise ValueError(f"{key[:40]!r} is not a digit for each of {len(first_key)} layers")
        if len(own) != len(runs[0]):
            raise ValueError(f"{key} has {len(own)} runs, but {first_key} has {len(runs[0])}")
    digits = tuple(sorted(set("".join(networks))))
    decisions = [Decision(f"layer_{layer}", kind, digits) for layer in range(len(first_key))]
    benchmark = Benchmark(name, len(digits) ** len(decisions), partial(tuple, decisions), _key)
    return Table.of(benchmark, path.name, list(networks), np.array(runs, np.float64))


def _key(choices: Choices) -> str:
    return "".join(map(str, choices.values()))


def _runs(key: str, network: Any, field: str) -> list[float]:
    runs = network.get(field) if isinstance(network, dict) else None
    if not (isinstance(runs, list) and runs and all(type(run) in (int, float) for run in runs)):
        raise ValueError(f'{key[:40]} has no list of numbers under "{field}"')
    return runs


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        raise ValueError(f"{Counter(key for key, _ in pairs).most_common(1)[0][0][:40]} is listed more than once")
    return content

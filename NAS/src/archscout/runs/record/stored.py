"""A run's files of facts and arrays, each of which carries the format's version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from archscout.errors import UserError, reading
from archscout.files import read_json, replacing, write_json

FORMAT_VERSION = 1


def save_facts(path: Path, facts: Mapping[str, Any]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, **facts})


def load_facts(path: Path) -> dict[str, Any] | None:
    """What `save_facts` stored, or None if the file is not there."""
    try:
        if (facts := read_json(path)) is not None:
            check_version(path, facts.pop("format_version"))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is damaged. Restore it, or delete it.") from error
    return facts


def save_arrays(path: Path, facts: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        np.savez(draft, facts=json.dumps({"format_version": FORMAT_VERSION, **facts}).encode(), **arrays)


def load_arrays(path: Path) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """The facts and arrays that `save_arrays` stored, or None if the file is not there."""
    try:
        with reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
            facts = json.loads(arrays.pop("facts").item())
            check_version(path, facts.pop("format_version"))
    except FileNotFoundError:
        return None
    return facts, arrays


def check_version(path: Path, version: int) -> None:
    if version != FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}, which needs a later release of archscout.")

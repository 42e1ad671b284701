"""The run folder: where each thing lies, and what the run has found so far."""

import json
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from archscout.errors import UserError, describe_failure
from archscout.files import read_json, replacing, write_json, write_text
from archscout.runs.journal import Entry, Journal
from archscout.runs.settings import Settings, Stage, make_settings
from archscout.runs.settings_file import read_settings_file
from archscout.spaces.own import space_option

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    path: Path
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the stored settings, for this command only

    @classmethod
    def create(cls, settings: Settings, out: Path | None, name: str, **about_data: Any) -> "Run":
        """Make the folder, and store the settings and what `start` is to say."""
        run = cls(_new_folder(out, name))
        write_text(run.path / "settings.yml", yaml.safe_dump(settings.in_use(), sort_keys=False, allow_unicode=True))
        run.journal().add("start", format_version=FORMAT_VERSION, **about_data)
        return run

    @classmethod
    def named(cls, path: str | PathLike[str], changes: Mapping[str, Any] | None = None) -> "Run":
        """The stored run that a user has named."""
        run = cls(Path(path).expanduser().absolute(), changes or {})
        if not run.exists():
            raise UserError(f"{path} is not a run folder: it has no journal.jsonl. Give the folder that a run printed.")
        check_version(run.journal().path, run.start["format_version"])
        return run

    def exists(self) -> bool:
        return self.journal().path.is_file()

    @cached_property
    def settings(self) -> Settings:
        return make_settings(read_settings_file(self.path / "settings.yml"), self.changes)

    @cached_property
    def start(self) -> Entry:
        """What the first line of the journal says about the data."""
        return self.journal().first()

    @property
    def result_path(self) -> Path:
        return self.path / "result.json"

    def model_path(self, repeat: int = 0) -> Path:
        """The first model is the one delivered. `--runs` trains more with other seeds, to measure the spread."""
        return self.path / "repeats" / str(repeat + 1) if repeat else self.path / "model"

    def entries(self, event: str) -> list[Entry]:
        return [entry for entry in self._all_entries() if entry["event"] == event]

    def latest_entry(self) -> Entry:
        return self._all_entries()[-1]

    def _all_entries(self) -> list[Entry]:
        reader, read = self._reading
        read.extend(reader.read_new())
        return read

    @cached_property
    def _reading(self) -> tuple[Journal, list[Entry]]:
        """Each line is parsed once, however often a long search asks."""
        return self.journal(), []

    def finish_stage(self, stage: Stage, result: Mapping[str, Any]) -> None:
        """`result` adds to what earlier stages found, or replaces it."""
        self.journal().add("stage", stage=stage, result=result)

    def stages_left(self) -> list[Stage]:
        done = {entry["stage"] for entry in self.entries("stage")}
        return [stage for stage in self.settings.stages if stage not in done]

    def note(self, text: str) -> None:
        """Something that whoever reads the result should know."""
        self.journal().add("note", text=text)

    def findings(self) -> dict[str, Any]:
        """What the finished stages have found."""
        found: dict[str, Any] = {"format_version": FORMAT_VERSION, "evaluated": 0, "metric": self.settings.metric}
        found["space"] = self.settings.space
        found |= dict.fromkeys(("validation_accuracy", "test_accuracy", "model", "model_bytes"))
        for entry in self.entries("stage"):
            found |= {**entry["result"], "stage": entry["stage"]}
        if found["model_bytes"]:
            found["model"] = str(self.model_path())  # Not stored, as the folder may have been moved since.
        found["data_notes"] = self.start["notes"]
        return found | {"notes": list(dict.fromkeys(entry["text"] for entry in self.entries("note")))}

    def conclude(self, started: float) -> dict[str, Any]:
        result = self.findings() | {"seconds": round(time.time() - started, 1), "run": str(self.path), "report": None}
        write_json(self.result_path, result)
        self.journal().add("end")
        return result

    def journal(self) -> Journal:
        return Journal(self.path / "journal.jsonl")

    def record_failure(self, error: Exception) -> None:
        """Under NNI both the tuner and the launcher meet a failure. The first to write it down knows more."""
        if self.latest_entry()["event"] != "failure":
            self.journal().add("failure", **describe_failure(error))

    def save_json(self, name: str, content: Mapping[str, Any]) -> None:
        write_json(self.path / f"{name}.json", {"format_version": FORMAT_VERSION, **content})

    def load_json(self, name: str) -> dict[str, Any] | None:
        """What `save_json` stored, or None if it has not yet."""
        path = self.path / f"{name}.json"
        try:
            if (content := read_json(path)) is not None:
                check_version(path, content.pop("format_version"))
        except (ValueError, KeyError) as error:
            raise UserError(f"{path} is damaged. Restore it, or delete it.") from error
        return content

    def save_checkpoint(self, name: str, facts: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        save_arrays(self.path / "checkpoint" / f"{name}.npz", facts, arrays)

    def discard_checkpoints(self, pattern: str) -> None:
        for path in (self.path / "checkpoint").glob(f"{pattern}.npz"):
            path.unlink()

    def load_checkpoint(self, name: str) -> tuple[dict[str, Any], dict[str, Any]] | None:
        return load_arrays(self.path / "checkpoint" / f"{name}.npz")


def resume_command(run: Path | str, space: str) -> str:
    return f"archscout resume {shlex.quote(str(run))}{space_option(space)}"


def check_unused(out: Path | None) -> None:
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} exists already, and a run is never overwritten. Choose another folder with --out.")


def save_arrays(path: Path, facts: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        np.savez(draft, facts=json.dumps({"format_version": FORMAT_VERSION, **facts}), **arrays)


def load_arrays(path: Path) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """The facts and arrays that `save_arrays` stored, or None if the file is not there."""
    try:
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
    except FileNotFoundError:
        return None
    facts = json.loads(arrays.pop("facts").item())
    check_version(path, facts.pop("format_version"))
    return facts, arrays


def check_version(path: Path, version: int) -> None:
    if version != FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}, which needs a later release of archscout.")


def _new_folder(out: Path | None, data_name: str) -> Path:
    check_unused(out)
    stem = f"runs/{data_name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in count(1):
        path = (out or Path(stem if attempt == 1 else f"{stem}-{attempt}")).absolute()
        try:
            # Making this fails for all but one of the searches that start in a folder at the same moment.
            (path / "checkpoint").mkdir(parents=True)
            break
        except OSError as error:
            if out or not isinstance(error, FileExistsError):
                raise UserError(
                    f"Cannot make the run folder {path}: {error.strerror}. Choose another with --out."
                ) from error
    return path

"""The run folder: where each thing lies, and what the run has found so far."""

import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from archscout.data.paths import expanded, is_file
from archscout.errors import DamagedError, UserError, describe_failure, reading
from archscout.files import replacing, write_json, write_text
from archscout.runs.record.claims import SETTINGS_FILE, assisting, check_unused, locked, never_began, new_folder
from archscout.runs.record.journal import Entry, Journal
from archscout.runs.record.journal_index import JournalIndex
from archscout.runs.record.stored import FORMAT_VERSION, check_version, load_arrays, load_facts, save_arrays, save_facts
from archscout.runs.settings import Settings, Stage, make_settings
from archscout.runs.settings.file import read_settings_file
from archscout.spaces.own import space_option

BUDGETS = "trials", "rounds", "time"  # the settings that an extension replaces


@dataclass(frozen=True)
class Run:
    path: Path
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the stored settings, for this command only

    @classmethod
    def create(cls, settings: Settings, out: Path | None, name: str, **about_data: Any) -> "Run":
        """Make the folder, and store the settings and what `start` is to say."""
        run = cls(new_folder(out, name))
        with run.locked():
            check_unused(run.path)  # Another command may have been quicker.
            values = settings.in_use()
            write_text(run.settings_path, yaml.safe_dump(values, sort_keys=False, allow_unicode=True))
            # The run exists from the moment that its journal does, so that comes last, and whole.
            with replacing(run.journal().path) as draft:
                Journal(draft).add("start", format_version=FORMAT_VERSION, **about_data, settings=values)
        return run

    @classmethod
    def named(cls, path: str | PathLike[str], changes: Mapping[str, Any] | None = None) -> "Run":
        """The stored run that a user has named."""
        run = cls(expanded(path).absolute(), changes or {})
        if never_began(run.path):
            raise UserError(f"{path} was stopped before it began, so nothing is lost. Give its first command again.")
        if not run.exists():
            raise UserError(f"{path} is not a run folder: it has no journal.jsonl. Give the folder that a run printed.")
        check_version(run.journal().path, run.start["format_version"])
        return run

    def exists(self) -> bool:
        return is_file(self.journal().path)

    def locked(self) -> AbstractContextManager[None]:
        """Whoever writes the run holds this. The system lets go of it when a process ends, however that comes."""
        return locked(self.path)

    def assisting(self) -> AbstractContextManager[None]:
        """For processes that write on behalf of the lock's holder. If that is killed, the next waits for them to go."""
        return assisting(self.path)

    @cached_property
    def settings(self) -> Settings:
        return make_settings(read_settings_file(self.settings_path), self.extended_budgets(), self.changes)

    def extended_budgets(self) -> dict[str, Any]:
        """Those of the latest extension, if there has been one."""
        return {name: entry[name] for entry in self.entries("extension")[-1:] for name in BUDGETS}

    @cached_property
    def start(self) -> Entry:
        """What the first line of the journal says about the data."""
        return self.journal().first()

    @property
    def settings_path(self) -> Path:
        return self.path / SETTINGS_FILE

    @property
    def result_path(self) -> Path:
        return self.path / "result.json"

    def model_path(self, repeat: int = 0) -> Path:
        """The first model is the one delivered. `--runs` trains more with other seeds, to measure the spread."""
        return self.path / "repeats" / str(repeat + 1) if repeat else self.path / "model"

    def entries(self, event: str) -> list[Entry]:
        """Those that still hold: what the later stages found before an extension is left out."""
        return list(self.each_entry(event))

    def each_entry(self, event: str) -> Iterator[Entry]:
        return self._index.each(event)

    def latest_entry(self) -> Entry:
        return self._index.latest()

    def add_once(self, event: str, **fields: Any) -> None:
        """For a line that a resumed run may come to again."""
        if {"event": event, **fields} not in self.each_entry(event):
            self.journal().add(event, **fields)

    @cached_property
    def _index(self) -> JournalIndex:
        return JournalIndex(self.journal())

    def finish_stage(self, stage: Stage, result: Mapping[str, Any]) -> None:
        """`result` adds to what earlier stages found, or replaces it."""
        self.journal().add("stage", stage=stage, result=result)
        self._discard_work_in_progress()

    def stages_left(self) -> list[Stage]:
        done = {entry["stage"] for entry in self.entries("stage")}
        return [stage for stage in self.settings.stages if stage not in done]

    def note(self, text: str) -> None:
        """Something that whoever reads the result should know."""
        self.add_once("note", text=text)

    def findings(self) -> dict[str, Any]:
        """What the finished stages have found."""
        found: dict[str, Any] = {"format_version": FORMAT_VERSION, "evaluated": 0, "metric": self.settings.metric}
        found["space"] = self.settings.space
        found |= dict.fromkeys(("validation_accuracy", "test_accuracy", "model", "model_bytes"))
        for entry in self.entries("stage"):
            found |= {**entry["result"], "stage": entry["stage"]}
        if found["model_bytes"]:
            found["model"] = str(self.model_path())  # Not stored, as the folder may have been moved since.
        if devices := [entry["device"] for entry in self.entries("device")]:
            found["device"] = ", ".join(dict.fromkeys(devices))
        found["data_notes"] = self.start["notes"]
        return found | {"notes": list(dict.fromkeys(entry["text"] for entry in self.entries("note")))}

    def conclude(self, started: float) -> dict[str, Any]:
        result = self.findings() | {"seconds": round(time.time() - started, 1), "run": str(self.path), "report": None}
        self._discard_work_in_progress()
        write_json(self.result_path, result)
        if self.latest_entry()["event"] != "end":
            self.journal().add("end")
        return result

    def journal(self) -> Journal:
        return Journal(self.path / "journal.jsonl")

    def record_failure(self, error: Exception) -> None:
        """Under NNI both the tuner and the launcher meet a failure. The first to write it down knows more."""
        with suppress(OSError, UserError):  # The failure may be that the disk is full, or the journal damaged.
            if self.latest_entry()["event"] != "failure":
                self.journal().add("failure", **describe_failure(error))

    def record_retry(self) -> None:
        """A run that failed no longer stands so, and another failure is news."""
        if self.latest_entry()["event"] == "failure":
            self.journal().add("retry")

    def save_json(self, name: str, content: Mapping[str, Any]) -> None:
        save_facts(self.path / f"{name}.json", content)

    def load_json(self, name: str) -> dict[str, Any] | None:
        """What `save_json` stored, or None if it has not yet."""
        return load_facts(self.path / f"{name}.json")

    def save_checkpoint(self, name: str, facts: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        save_arrays(self.checkpoint_path(name), facts, arrays)

    def discard_checkpoints(self, pattern: str) -> None:
        for path in (self.path / "checkpoint").glob(f"{pattern}.npz"):
            path.unlink(missing_ok=True)

    def load_checkpoint(self, name: str) -> tuple[dict[str, Any], dict[str, Any]] | None:
        return load_arrays(self.checkpoint_path(name))

    def restoring(self, name: str) -> AbstractContextManager[None]:
        """For putting a checkpoint's contents to use."""
        return reading(self.checkpoint_path(name))

    def missing_checkpoint(self, name: str) -> DamagedError:
        return DamagedError(f"{self.checkpoint_path(name)} is missing. Restore it from a copy, or start anew.")

    def checkpoint_path(self, name: str) -> Path:
        return self.path / "checkpoint" / f"{name}.npz"

    def _discard_work_in_progress(self) -> None:
        for pattern in "training-*", "refitted-*":
            self.discard_checkpoints(pattern)


def resume_command(run: Path | str, space: str) -> str:
    return f"archscout resume {shlex.quote(str(run))}{space_option(space)}"

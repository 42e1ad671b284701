"""Runs commands that print JSON. One that fails has said why, so the benchmark just ends with its code."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from archscout.experiment.launch import processes_started_by
from cases import Case

SECONDS_BETWEEN_SAMPLES = 1


@dataclass
class PeakMemory:
    """Of a process and all that it started, in bytes."""

    resident: int = 0
    proportional: int = 0

    def sample(self, pid: int) -> None:
        with suppress(psutil.Error):
            memory = [process.memory_full_info() for process in (psutil.Process(pid), *processes_started_by(pid))]
            self.resident = max(self.resident, sum(each.rss for each in memory))
            self.proportional = max(self.proportional, sum(each.pss for each in memory))

    def against(self, gigabytes: float) -> Case:
        note = f"{self.resident / 1e9:.2f} if shared libraries count once for each process"
        return Case("peak memory", self.proportional / 1e9, gigabytes, "GB", note, lower_is_better=True)


def printed_by(*command: object) -> Any:
    process = _start(command)
    return _result(process, process.communicate()[0])


def watched(*command: object, environment: dict[str, str] | None = None) -> tuple[Any, PeakMemory]:
    """`environment` adds to this process's."""
    process, memory = _start(command, environment), PeakMemory()
    while True:
        memory.sample(process.pid)
        with suppress(subprocess.TimeoutExpired):
            return _result(process, process.communicate(timeout=SECONDS_BETWEEN_SAMPLES)[0]), memory


@contextmanager
def working_folder(keep: Path | None) -> Iterator[Path]:
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory() as folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        yield Path(folder)


def _start(command: tuple[object, ...], environment: dict[str, str] | None = None) -> subprocess.Popen[bytes]:
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=os.environ | (environment or {}))


def _result(process: subprocess.Popen[bytes], printed: bytes) -> Any:
    if process.returncode:
        sys.exit(process.returncode)
    return json.loads(printed or "null")

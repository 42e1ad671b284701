"""This machine's table of measured times. Each is measured once, so that a seeded run repeats."""

import json
import math
import platform
import random
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from archscout.data.cache import cache_folder
from archscout.data.fingerprint import fingerprint
from archscout.models.costs.timing import Probe, time_probes
from archscout.models.runtime import RUNTIME_VERSION

# Raise it when the format changes, or an operation's export, or what a probe measures.
_VERSION = 1


class LatencyTable:
    """A file of JSON lines, each of milliseconds by name.

    Lines are only ever added, and a name's first time counts. So processes that measure at once agree without a lock.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[str, float] = {}

    def milliseconds(self, probes: Mapping[str, Callable[[], Probe]]) -> dict[str, float]:
        """A name must hold all that its time depends on. A probe is made only if the table lacks its name."""
        if missing := self.lacking(probes):
            # Keras seeds its layers from `random`. A seeded run must not depend on whether the table was full.
            state = random.getstate()
            made = [probes[name]() for name in missing]
            random.setstate(state)
            measured = dict(zip(missing, time_probes(made), strict=True))
            self._append(measured)
            self._read()
            self._known = measured | self._known  # in case the file cannot be written
        return {name: self._known[name] for name in probes}

    def lacking(self, names: Collection[str]) -> list[str]:
        if any(name not in self._known for name in names):
            self._read()
        return [name for name in names if name not in self._known]

    def _read(self) -> None:
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                for name, milliseconds in _sound_times(line).items():
                    self._known.setdefault(name, milliseconds)

    def _append(self, times: Mapping[str, float]) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                # The break comes first, to close a line that a crash left unfinished.
                file.write(f"\n{json.dumps(times)}".encode())


class Bill(NamedTuple):
    """A network's counts, and what its latency is the sum of."""

    parameters: int
    multiply_adds: int
    timed: dict[str, float]  # how often each entry of the table occurs

    def milliseconds(self, table: LatencyTable, probes: Mapping[str, Callable[[], Probe]]) -> float:
        each = table.milliseconds({name: probes[name] for name in self.timed})
        return sum(count * each[name] for name, count in self.timed.items())


def latency_table() -> LatencyTable:
    """The one in the user's cache. Machines that share a cache each have their own."""
    machine = fingerprint(platform.node(), platform.machine(), RUNTIME_VERSION)
    return _table_at(cache_folder() / "latency" / f"v{_VERSION}-{machine}.jsonl")


_table_at = cache(LatencyTable)


def _sound_times(line: bytes) -> dict[str, float]:
    """Whatever is damaged is left out, and so is measured again."""
    try:
        return {name: ms for name, ms in json.loads(line).items() if isinstance(ms, float) and 0 < ms < math.inf}
    except (ValueError, AttributeError):
        return {}

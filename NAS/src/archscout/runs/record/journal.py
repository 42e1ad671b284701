"""The run's record: one JSON object a line, only ever added to."""

import fcntl
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from archscout.errors import DamagedError
from archscout.runs.record.journal_shapes import check_shape

Entry = dict[str, Any]

_CHECKSUM = b', "crc": '


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._position = self._lines_read = 0

    def add(self, event: str, **fields: Any) -> Entry:
        entry = {"event": event, **fields}
        with self.path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # Under NNI, several processes of one run add lines.
            # A crash or a full disk can leave half a line, which the new one must not join.
            if (size := file.seek(0, os.SEEK_END)) and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
            file.write(_sealed(json.dumps(entry, allow_nan=False).encode().removesuffix(b"}")))
            file.flush()
            os.fsync(file.fileno())
        return entry

    def first(self) -> Entry:
        if (entry := next(Journal(self.path).follow(), None)) and entry["event"] == "start":
            return entry
        raise self._damaged(1)

    def read_new(self) -> list[Entry]:
        return list(self.follow())

    def follow(self) -> Iterator[Entry]:
        """The entries that this reader has yet to see. A last line that is still being written is left for later."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                try:
                    entry = _parsed(line)
                except (ValueError, RecursionError) as error:
                    raise self._damaged(self._lines_read + 1) from error
                self._position, self._lines_read = self._position + len(line), self._lines_read + 1
                yield entry

    def _damaged(self, line: int) -> DamagedError:
        return DamagedError(f"Line {line} of {self.path} is damaged. Restore the file from a copy, or start anew.")


def _sealed(fields: bytes) -> bytes:
    """A whole line, whose last field is a checksum of all before it. A changed digit would otherwise pass unseen."""
    return b"%s%s%d}\n" % (fields, _CHECKSUM, zlib.crc32(fields))


def _parsed(line: bytes) -> Entry:
    """Raises a ValueError. A line need not have a checksum."""
    entry: Entry = json.loads(line)
    check_shape(entry)
    if entry.pop("crc", None) is not None and line != _sealed(line.rpartition(_CHECKSUM)[0]):
        raise ValueError("The checksum differs.")
    return entry

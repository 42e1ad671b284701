"""The run's record: one JSON object a line, only ever added to."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from archscout.errors import UserError

Entry = dict[str, Any]


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._position = self._lines_read = 0

    def add(self, event: str, **fields: Any) -> Entry:
        entry = {"event": event, **fields}
        with self.path.open("a+b") as file:
            # A crash can leave half a line, which the new one must not join.
            if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
            file.write(json.dumps(entry, allow_nan=False).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        return entry

    def first(self) -> Entry:
        if entry := next(Journal(self.path)._new_entries(), None):
            return entry
        raise UserError(f"{self.path} is empty.")

    def read_new(self) -> list[Entry]:
        """The entries since the last call. A last line that is still being written is left for the next."""
        return list(self._new_entries())

    def _new_entries(self) -> Iterator[Entry]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._position, self._lines_read = self._position + len(line), self._lines_read + 1
                try:
                    yield json.loads(line)
                except ValueError as error:
                    raise UserError(f"Line {self._lines_read} of {self.path} is damaged.") from error

"""Cache keys that change when a file's content does."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from archscout.data.cache import cache_folder, private_folder
from archscout.errors import UserError
from archscout.files import read_json, write_json

# Less than this is hashed every time: that is quick, and it can be rewritten before its timestamp moves.
REMEMBERED_FROM_BYTES = 50_000_000
# Opening a file takes about as long as hashing this much.
_LEAST_BYTES_OF_A_FILE = 20_000


def fingerprint(*parts: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    return file_digests([path])[0]


def file_digests(paths: Sequence[Path]) -> list[str]:
    """Those of large or many files are remembered until one of the files is touched."""

    def digests() -> list[str]:
        return [_sha256(path) for path in paths]

    try:
        stats = [path.stat() for path in paths]
        if sum(max(stat.st_size, _LEAST_BYTES_OF_A_FILE) for stat in stats) < REMEMBERED_FROM_BYTES:
            return digests()
        stamps = [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
        return remembered("digests", fingerprint([str(path.resolve()) for path in paths[:1]], stamps), digests)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or paths[0]}: {error.strerror or error}") from error


def remembered(folder: str, key: str, work_out: Callable[[], Any]) -> Any:
    """A result that JSON can hold, kept in that folder of the cache."""
    record = cache_folder() / folder / f"{key}.v2.json"
    with suppress(OSError, ValueError, KeyError, TypeError):  # Only time is lost.
        if known := read_json(record):
            return known["result"]
    result = work_out()
    with suppress(UserError), private_folder(folder):
        write_json(record, {"result": result})
    return result


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Cache keys that change when a file's content does."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from archscout.data.downloads import cache_folder
from archscout.errors import UserError
from archscout.files import read_json, write_json

# A smaller file is hashed every time: that is quick, and it can be rewritten before its timestamp moves.
REMEMBERED_FROM_BYTES = 50_000_000


def fingerprint(*parts: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """A large file's digest is remembered until the file is touched."""
    try:
        stat = path.stat()
        if stat.st_size < REMEMBERED_FROM_BYTES:
            return _sha256(path)
        stamp = fingerprint(str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        record = cache_folder() / "digests" / f"{stamp}.v1.json"
        if known := read_json(record):
            return known["sha256"]
        digest = _sha256(path)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error}") from error
    with suppress(OSError):  # Only time is lost.
        write_json(record, {"sha256": digest})
    return digest


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

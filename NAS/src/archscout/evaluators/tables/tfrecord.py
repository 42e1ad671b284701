"""TensorFlow's record files, read without TensorFlow. A record is a length and that many bytes, with checksums."""

import struct
from collections.abc import Iterator
from pathlib import Path

import google_crc32c

from archscout.data.progress import byte_progress

_HEAD = struct.Struct("<8sI")
_CHECKSUM_BYTES = 4
_RECORDS_BETWEEN_REPORTS = 10_000


def is_record_file(path: Path) -> bool:
    with path.open("rb") as file:
        return _length(file.read(_HEAD.size)) is not None


def read_records(path: Path) -> Iterator[bytes]:
    """Raises ValueError where the file is damaged or ends within a record."""
    size, done, number = path.stat().st_size, 0, 0
    with path.open("rb") as file, byte_progress(f"Reading {path.name}", size) as report:
        while done < size:
            number += 1
            head = file.read(_HEAD.size)
            length = _length(head)
            done += _HEAD.size + (length or 0) + _CHECKSUM_BYTES
            if done > size:
                raise ValueError(f"it is cut short in record {number:,}")
            record = file.read(length or 0)
            if length is None or _checksum(record) != int.from_bytes(file.read(_CHECKSUM_BYTES), "little"):
                raise ValueError(f"record {number:,} is damaged")
            if number % _RECORDS_BETWEEN_REPORTS == 0:
                report(done)
            yield record


def _length(head: bytes) -> int | None:
    if len(head) < _HEAD.size:
        return None
    length, checksum = _HEAD.unpack(head)
    return int.from_bytes(length, "little") if _checksum(length) == checksum else None


def _checksum(content: bytes) -> int:
    """CRC-32C, rotated and offset as the format prescribes."""
    crc = google_crc32c.value(content)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF

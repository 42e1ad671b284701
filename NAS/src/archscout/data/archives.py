"""Checks on compressed files, made before their content is read.

Nothing is ever unpacked onto the disk. Members are read as streams, so no name or link in an archive decides a path.
"""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO

from archscout.data.limits import FREELY_UNPACKED_BYTES, MOST_PACKING_RATIO
from archscout.errors import UserError

DAMAGED_ARCHIVE = zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError

_BLOCK_BYTES = 1 << 20
_ENCRYPTED = 0x1


def check_unpacked_size(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > FREELY_UNPACKED_BYTES and unpacked_bytes > MOST_PACKING_RATIO * path.stat().st_size:
        raise UserError(
            f"{path} unpacks to more than {FREELY_UNPACKED_BYTES // 10**6} MB and more than {MOST_PACKING_RATIO} times "
            "its own size, which is the limit. If you trust it, save it again without compression."
        )


def check_zip(path: Path, archive: zipfile.ZipFile) -> None:
    """The stated sizes serve, as Python gives out no more of a member than that."""
    members = archive.infolist()
    check_unpacked_size(path, sum(member.file_size for member in members))
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise UserError(f"{path} is encrypted. Save it again without a password.")


def check_gzip(path: Path) -> None:
    """A gzip file states no size to be trusted, so it is unpacked once into nothing. Parsing takes far longer."""
    stat = path.stat()
    _check_gzip(path.absolute(), stat.st_size, stat.st_mtime_ns)


def tar_member(path: Path, archive: tarfile.TarFile, is_wanted: Callable[[PurePosixPath], bool]) -> IO[bytes] | None:
    """The first plain file with a wanted name. Links and devices are passed over."""
    for entry in archive:
        if entry.isfile() and is_wanted(PurePosixPath(entry.name)):
            check_unpacked_size(path, entry.size)  # A sparse file is larger than the archive that holds it.
            return archive.extractfile(entry)
    return None


@lru_cache(maxsize=32)
def _check_gzip(path: Path, *_version: int) -> None:
    with gzip.open(path) as file:
        while file.read(_BLOCK_BYTES):
            check_unpacked_size(path, file.tell())

"""The data folder and the cache. Several processes may fill the cache at once, and any of them may be killed."""

import fcntl
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from archscout.data.paths import expanded
from archscout.errors import UserError
from archscout.files import clear_drafts

MISSING_OR_DAMAGED = OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile  # as an entry is read

_WRITERS_LOCK = ".writers.lock"


def data_folder() -> Path | None:
    """The user's own copies, which are only ever read."""
    return _folder_named_by("ARCHSCOUT_DATA")


def cache_folder() -> Path:
    if folder := _folder_named_by("ARCHSCOUT_CACHE"):
        return folder
    import pooch

    return Path(pooch.os_cache("archscout"))


@contextmanager
def private_folder(name: str) -> Iterator[Path]:
    """A folder in the cache that only this user can open, to write their data in."""
    folder = cache_folder() / name
    with writing_in(folder, 0o700):
        yield folder


@contextmanager
def writing_in(folder: Path, mode: int = 0o777) -> Iterator[None]:
    """Hold this around every write in a folder of the cache. It also clears the drafts of killed processes.

    All writers share one lock, which ends with its process. So whoever gets it alone knows that no draft has an owner.
    """
    try:
        folder.mkdir(mode=mode, parents=True, exist_ok=True)
        with (folder / _WRITERS_LOCK).open("a+b") as lock:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                clear_drafts(folder)
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield
    except OSError as error:
        raise UserError(
            f"Cannot keep the data in {folder}: {error}. Make room there, or set ARCHSCOUT_CACHE to a folder that "
            "you can write to, with room for a copy of the data."
        ) from error


def sole_writer(path: Path) -> FileLock:
    """One process makes `path` while the others wait, and then find it there."""
    return FileLock(path.with_name(f".{path.name}.lock"))


def _folder_named_by(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return expanded(value).absolute() if value else None

"""Writing in the cache, which several processes may fill at once and any of them may be killed."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from archscout.errors import UserError
from archscout.files import clear_drafts

_WRITERS_LOCK = ".writers.lock"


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

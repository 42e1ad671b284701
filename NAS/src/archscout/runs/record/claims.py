"""Who may write a run's folder: a new run takes one that is unused, and one command at a time holds it."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from archscout.data.paths import exists, is_file
from archscout.errors import UserError
from archscout.files import DRAFT_PREFIX, clear_drafts

SETTINGS_FILE = "settings.yml"

_LOCK, _ASSISTANTS_LOCK = ".lock", ".assistants.lock"
_ASSISTANTS_LEAVE_SECONDS = 15


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(folder / _LOCK).acquire(blocking=False))
            if (assistants := folder / _ASSISTANTS_LOCK).exists():
                with FileLock(assistants, _ASSISTANTS_LEAVE_SECONDS):
                    pass
        except Timeout as error:
            raise UserError(f"Another process is working on {folder}. Wait for it, or stop it.") from error
        clear_drafts(folder)
        yield


@contextmanager
def assisting(folder: Path) -> Iterator[None]:
    with (folder / _ASSISTANTS_LOCK).open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def never_began(folder: Path) -> bool:
    """Whether it holds only what `Run.create` writes before the journal."""
    if not is_file(folder / _LOCK):
        return False
    return all(path.name in (_LOCK, SETTINGS_FILE) or path.name.startswith(DRAFT_PREFIX) for path in folder.iterdir())


def check_unused(out: Path | None) -> None:
    if out and exists(out) and (not out.is_dir() or any(out.iterdir())) and not never_began(out):
        raise UserError(f"{out} exists already, and a run is never overwritten. Choose another folder with --out.")


def new_folder(out: Path | None, data_name: str) -> Path:
    check_unused(out)
    stem = f"runs/{data_name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in count(1):
        path = (out or Path(stem if attempt == 1 else f"{stem}-{attempt}")).absolute()
        try:
            path.mkdir(parents=True, exist_ok=bool(out))
            break
        except OSError as error:
            if out or not isinstance(error, FileExistsError):
                raise UserError(
                    f"Cannot make the run folder {path}: {error.strerror}. Choose another with --out."
                ) from error
    return path

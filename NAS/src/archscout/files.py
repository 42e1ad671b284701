"""Writing files so that a reader, or a crash, never meets half of one."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DRAFT_PREFIX = ".draft-"
_EARLIER = "earlier"


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A temporary folder next to `path`. It is on the same disk, so what it holds can be renamed to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as scratch:
        yield Path(scratch)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then takes the place of `path` in one step."""
    with scratch_beside(path) as scratch:
        draft = scratch / path.name
        yield draft
        _sync(draft)
        draft.replace(path)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the place of `folder`. No reader meets a mixture of the two."""
    with scratch_beside(folder) as scratch:
        draft = scratch / "draft"
        draft.mkdir()
        yield draft
        for path in draft.iterdir():
            _sync(path)
        move_folder(draft, folder)


def move_folder(draft: Path, folder: Path) -> None:
    """In place of any `folder` there is. After a kill between the two renames, `clear_drafts` puts that one back."""
    with scratch_beside(folder) as scratch:
        (scratch / _EARLIER).mkdir()
        try:
            if folder.exists():
                folder.rename(scratch / _EARLIER / folder.name)
            draft.rename(folder)
        finally:
            _put_back(scratch)


def clear_drafts(folder: Path) -> None:
    """Remove what killed writers left anywhere in `folder`. Nothing else may be writing there."""
    for scratch in sorted(folder.rglob(f"{DRAFT_PREFIX}*")):
        if scratch.is_dir() and not scratch.is_symlink():
            _put_back(scratch)
            shutil.rmtree(scratch)


@contextmanager
def filling_folder(folder: Path) -> Iterator[Path]:
    """Yield a folder to fill, whose files then become those of the new or empty `folder`.

    One that exists stays in its place, as it may be the working folder or a mount point.
    """
    if not folder.exists():
        with replacing_folder(folder) as draft:
            yield draft
        return
    with scratch_beside(folder / "draft") as draft:
        yield draft
        for path in list(draft.iterdir()):
            _sync(path)
            path.rename(folder / path.name)


def check_writable(path: Path) -> None:
    """Raise an `OSError` if the file could not be made, with any folders that it needs."""
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise PermissionError(errno.EACCES, f"{nearest} is not a folder that you can write in")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    """None if the file is not there."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None


def _put_back(scratch: Path) -> None:
    for earlier in scratch.glob(f"{_EARLIER}/*"):
        if not (place := scratch.parent / earlier.name).exists():
            earlier.rename(place)


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())

"""The errors that end a command with a message instead of a traceback."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class UserError(Exception):
    """Something the user can put right. The message names the cause and the cure."""


class DamagedError(UserError):
    """A stored file is not as it was written."""


class SearchError(Exception):
    """A search that started and could not go on. The message names the cause."""


def listed(labels: Sequence[str], most: int = 10) -> str:
    """Some of a user's labels, for a message."""
    shown = ", ".join(repr(label if len(label) <= 60 else f"{label[:57]}...") for label in labels[:most])
    return shown + (f" and {len(labels) - most:,} more" if len(labels) > most else "")


def cause_of(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Memory ran out. Lower network.width or training.batch_size."
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"There is no room left to write in: {error.strerror}. Free some space on the disk."
    return str(error) if isinstance(error, UserError | SearchError | OSError) else repr(error)


def fails_alone(error: Exception) -> bool:
    """Whether a training that met this error is to blame. A full disk or a damaged file would fail any other too."""
    return not isinstance(error, OSError | UserError)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """For taking a stored file apart, which a damaged one makes fail in any number of ways."""
    try:
        yield
    except (UserError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise DamagedError(f"{path} is damaged. Restore it from a copy, or start anew.") from error


def describe_failure(error: Exception) -> dict[str, Any]:
    """An error as plain data, to pass to another process."""
    return {"message": cause_of(error), "user_error": isinstance(error, UserError)}


def rebuild_failure(failure: dict[str, Any]) -> Exception:
    return (UserError if failure["user_error"] else SearchError)(failure["message"])

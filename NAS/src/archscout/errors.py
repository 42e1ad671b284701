"""The errors that end a command with a message instead of a traceback."""

from collections.abc import Sequence
from typing import Any


class UserError(Exception):
    """Something the user can put right. The message names the cause and the cure."""


class SearchError(Exception):
    """A search that started and could not go on. The message names the cause."""


def listed(labels: Sequence[str], most: int = 10) -> str:
    """Some of a user's labels, for a message."""
    shown = ", ".join(repr(label if len(label) <= 60 else f"{label[:57]}...") for label in labels[:most])
    return shown + (f" and {len(labels) - most:,} more" if len(labels) > most else "")


def describe_failure(error: Exception) -> dict[str, Any]:
    """An error as plain data, to pass to another process."""
    expected = isinstance(error, UserError | SearchError)
    return {"message": str(error) if expected else repr(error), "user_error": isinstance(error, UserError)}


def rebuild_failure(failure: dict[str, Any]) -> Exception:
    return (UserError if failure["user_error"] else SearchError)(failure["message"])

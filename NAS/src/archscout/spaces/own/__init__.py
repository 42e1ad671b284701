"""The space of a user's own Keras function. This module, `function.py` and `architecture.py` import no Keras."""

import shlex
from typing import TYPE_CHECKING

from archscout.errors import UserError

if TYPE_CHECKING:
    from archscout.spaces.own.space import OwnSpace

_open_space: "OwnSpace | None" = None


def is_own(space: str) -> bool:
    """Whether a space's name is of the form FILE.py:FUNCTION."""
    return ":" in space


def space_option(space: str) -> str:
    """What a command on a run of this space must end in."""
    return f" --space {shlex.quote(space)}" if is_own(space) else ""


def function_needed(origin: object, space: str) -> UserError:
    return UserError(
        f"{origin} belongs to a function of your own, and a run's files never run code by themselves. "
        f"If you trust that function, add{space_option(space)}"
    )


def open_space(name: str, shape: tuple[int, ...], classes: int) -> "OwnSpace":
    """The function's space for examples of this shape. It stays open until another is opened.

    Only this runs a user's code. Stored architectures and weights are read against the open space, so a file that
    names a function never starts it.
    """
    from archscout.spaces.own.function import function_named
    from archscout.spaces.own.space import OwnSpace

    global _open_space
    wanted = function_named(name), shape, classes
    if _open_space is None or (_open_space.function, _open_space.shape, _open_space.classes) != wanted:
        _open_space = OwnSpace(*wanted)
    return _open_space


def the_open_space() -> "OwnSpace":
    if _open_space is None:
        raise RuntimeError("No space of a user's function has been opened.")
    return _open_space

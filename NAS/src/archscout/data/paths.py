"""Paths as users type them.

Path's own methods raise an error for an unknown ~user, a closed folder, or a name that is too long for a file, as a
typed notation may be. These take such a path for one that is not there.
"""

# ruff: noqa: PTH110, PTH111, PTH112, PTH113

import os
from pathlib import Path

Typed = str | os.PathLike[str]


def expanded(typed: Typed) -> Path:
    return Path(os.path.expanduser(typed))


def exists(typed: Typed) -> bool:
    return os.path.exists(os.path.expanduser(typed))


def is_file(typed: Typed) -> bool:
    return os.path.isfile(os.path.expanduser(typed))


def is_folder(typed: Typed) -> bool:
    return os.path.isdir(os.path.expanduser(typed))

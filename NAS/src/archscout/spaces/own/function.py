"""A user's function: finding it, and saying where it went wrong."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from archscout.console import load_keras_quietly
from archscout.errors import UserError, listed

SpaceOrFunction = str | Callable[..., Any]

_MODULE = "archscout_own_function"
_PACKAGE = Path(__file__).parents[2]
_LONGEST_CAUSE = 400

_passed: dict[str, Callable[..., Any]] = {}  # as Python objects, until their run loads them
_loaded: dict[str, "Function"] = {}
_loading: set[Path] = set()


@dataclass(frozen=True, eq=False)
class Function:
    path: Path
    name: str
    build: Callable[..., Any]

    @property
    def space(self) -> str:
        return f"{self.path}:{self.name}"

    def __str__(self) -> str:
        return f"{self.path.name}:{self.name}"


def space_name(space: SpaceOrFunction, for_other_processes: bool = False) -> str:
    """For a function, the name under which `load_function` will give this very object."""
    if not callable(space):
        return str(space)
    if not inspect.isfunction(space):
        raise UserError(f"The space must be a name or a plain function, but is a {type(space).__name__}.")
    path = Path(inspect.unwrap(space).__code__.co_filename).absolute()
    if for_other_processes and not (path.is_file() and space.__qualname__.isidentifier()):
        raise UserError(f"NNI's processes load {space.__name__} from its file. Define it at the top level of one.")
    _passed[name := f"{path}:{space.__name__}"] = space
    return name


def load_function(space: str) -> Function:
    """Read FILE.py:FUNCTION anew, as the file may have been edited since this process last did."""
    file, _, name = space.rpartition(":")
    path = Path(file)
    function = Function(path, name, _passed.pop(space) if space in _passed else _from_file(path, name))
    try:
        inspect.signature(function.build).bind("x", "classes")
    except TypeError as error:
        raise UserError(
            f"{function} takes {inspect.signature(function.build)}, but is called with a batch of examples and the "
            f"number of classes. Write `def {name}(x, classes)`."
        ) from error
    _loaded[space] = function
    return function


def function_named(space: str) -> Function:
    return _loaded.get(space) or load_function(space)


def explain(error: BaseException, path: Path) -> str:
    """In one line, with the innermost place in the user's code, which is `path` or a file beside or below it."""
    frames = [(Path(frame.filename).absolute(), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    theirs = [
        f"{file.name}, line {line}: "
        for file, line in frames
        if file.is_relative_to(path.parent) and not file.is_relative_to(_PACKAGE) and "site-packages" not in file.parts
    ]
    # Keras wraps a cause in terminal codes, between the name of the call and a list of its arguments.
    cause = re.sub(
        r"\x1b\[\d+m|Exception encountered when calling \S+|Arguments received.*", "", str(error), flags=re.S
    )
    return f"{''.join(theirs[-1:])}{type(error).__name__}: {' '.join(cause.split())[:_LONGEST_CAUSE]}"


def _from_file(path: Path, name: str) -> Callable[..., Any]:
    if path.suffix != ".py" or not path.is_file():
        raise UserError(f"There is no Python file {path}. Give --space as FILE.py:FUNCTION.")
    names = vars(_run_file(path))
    if not callable(names.get(name)):
        own = [key for key, value in names.items() if inspect.isfunction(value) and value.__module__ == _MODULE]
        raise UserError(f"{path.name} has no function {name!r}. It defines {listed(own) or 'none'}.")
    return names[name]


def _run_file(path: Path) -> ModuleType:
    if path in _loading:
        raise UserError(f'{path.name} starts a search as it is loaded. Put that under `if __name__ == "__main__":`.')
    load_keras_quietly()
    if str(path.parent) not in sys.path:  # Last, so that its neighbours hide no installed package.
        sys.path.append(str(path.parent))
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(path)
    _loading.add(path)
    try:
        with redirect_stdout(sys.stderr):  # Stdout is for results.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise UserError(f"Loading {path.name} failed. {explain(error, path)}") from error
    finally:
        _loading.discard(path)
    return module

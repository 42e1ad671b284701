"""The accuracy-cost front: the architectures that nothing as cheap scores as well as."""

import math
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from archscout.data.paths import expanded
from archscout.runs.record.folder import Run
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import write_architecture
from archscout.spaces.own import is_own
from general_controller.decisions import DecisionSpace

Point = TypeVar("Point", bound=Mapping[str, Any])

_FOLDER = "front"


def front_of(points: Iterable[Point], cost: str, score: str = "score") -> list[Point]:
    """The cheapest first. `cost` and `score` are keys of each point."""
    front, best = [], -math.inf
    for point in sorted(points, key=lambda each: (each[cost], -each[score])):
        if point[score] > best:
            front.append(point)
            best = point[score]
    return front


def keep_point(run: Run, architecture: Architecture, decisions: DecisionSpace, width: int) -> dict[str, Any]:
    """Write a folder that `train --arch` takes, and give what the result says of the point beside its figures."""
    name = decisions.architecture_id(architecture.genes)
    folder = Path(_FOLDER, name + width_suffix(run, width))
    write_architecture(run.path / folder, architecture, decisions)
    return run.settings.without_unused({"id": name, "width": width, "folder": folder.as_posix()})


def drop_points_left_behind(run: Run, search_front: Iterable[Mapping[str, Any]]) -> None:
    """When a search ends, the points of an earlier ending are void."""
    kept = {run.path / point["folder"] for point in search_front}
    for folder in set(run.path.glob(f"{_FOLDER}/*/")) - kept:
        shutil.rmtree(folder)


def width_suffix(run: Run, width: int) -> str:
    """Of a point's folder. A user's function sets its own widths, so its points have none."""
    return "" if is_own(run.settings.space) else f"-{width}"


def origin_of(folder: Path) -> tuple[Run, int | None]:
    """The run that a folder with an architecture belongs to and, if it is a point of a front, its width."""
    folder = expanded(folder).absolute()
    if folder.parent.name == _FOLDER and not Run(folder).exists():
        width = folder.name.partition("-")[2]
        return Run(folder.parent.parent), int(width) if width.isdecimal() else None
    return Run(folder), None

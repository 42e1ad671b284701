"""What each kind of line in a journal must hold for its readers to rely on. It may hold more."""

from functools import cache
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict  # Before Python 3.12, pydantic cannot use typing's.

from archscout.runs.settings import Stage


@with_config(ConfigDict(strict=True, allow_inf_nan=False))
class _Shape(TypedDict):
    pass


class _Line(_Shape):
    event: str


class _Given(_Shape):
    name: str
    notation: str


class _Start(_Shape):
    format_version: int
    labels: list[str]
    architectures: list[_Given]
    notes: list[str]
    settings: NotRequired[dict[str, Any]]
    digests: NotRequired[dict[str, str]]


class _StartOfALaterFormat(_Shape):
    format_version: Annotated[int, Field(gt=1)]


class _Scored(_Shape):
    id: str
    genes: list[Annotated[int, Field(ge=0, lt=2**31)]]
    score: float
    reward: float
    parameters: float
    multiply_adds: float
    latency_ms: float


_Nothing = Annotated[dict[str, Any], Field(max_length=0)]


class _Round(_Shape):
    round: int
    evaluated: int
    seconds: float
    loss: float | None
    examples_per_second: float | None
    candidates: list[_Scored]
    best: _Scored | _Nothing
    favourite: _Scored | _Nothing


class _Trained(_Shape):
    stage: Stage
    name: str
    origin: str
    architecture: str
    rate: float
    width: int
    dropout: float
    l2: float
    loss: float
    accuracy: float
    macro_f1: float
    early_merit: float | None
    dropped: bool


class _Failed(_Shape):
    name: str
    cause: str
    after: int


class _Stage(_Shape):
    stage: Stage
    result: dict[str, Any]


class _Extension(_Shape):
    trials: int | None
    rounds: int | None
    time: str | None


class _Note(_Shape):
    text: str


class _Device(_Shape):
    device: str


class _Failure(_Shape):
    message: str
    user_error: bool


_SHAPES: dict[str, Any] = {
    "start": _Start | _StartOfALaterFormat,
    "round": _Round,
    "trained": _Trained,
    "failed": _Failed,
    "stage": _Stage,
    "extension": _Extension,
    "note": _Note,
    "device": _Device,
    "failure": _Failure,
}
_adapter = cache(TypeAdapter)


def check_shape(entry: Any) -> None:
    """Raises a ValueError. An event that is not known here needs only its name."""
    _adapter(_Line).validate_python(entry)
    _adapter(_SHAPES.get(entry["event"], _Line)).validate_python(entry)
    if entry["event"] == "round" and entry["candidates"]:
        leaders = entry["best"], entry["favourite"]
        if not all(leaders) or len({len(each["genes"]) for each in (*leaders, *entry["candidates"])}) > 1:
            raise ValueError("A round with scores has a best and a favourite, of the same space as its candidates.")

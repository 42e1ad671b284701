"""The sections of the settings that have no other home, such as `corpus` and `retrain`."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from archscout.data.images.augmentation import Augmentation
from archscout.data.limits import LARGEST_SIDE
from archscout.data.text.packing import Windows
from archscout.data.text.tokeniser import FEWEST_WORDS
from archscout.spaces.settings import Width
from archscout.training.recipe import Optimizer

Keyword = BeforeValidator(lambda value: value.lower().replace("_", "-") if isinstance(value, str) else value)
Several = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CorpusSettings(Section):
    max_length: int = Field(10_000, ge=1, le=100_000)
    window: int = Field(64, ge=1, le=2048)
    stride: int | None = Field(None, ge=1)  # None leaves no overlap
    vocabulary: int = Field(50_000, ge=FEWEST_WORDS, le=3_000_000)
    min_count: int = Field(1, ge=1)
    repeats: bool = True
    train_share: float = Field(1.0, gt=0, le=1)
    validation_share: float = Field(1.0, gt=0, le=1)

    @model_validator(mode="after")
    def _skips_nothing(self) -> Self:
        if self.windows.stride > self.window:
            raise ValueError(f"a stride of {self.stride} would skip tokens, as the window is {self.window}")
        return self

    @property
    def windows(self) -> Windows:
        return Windows(self.window, self.stride or self.window)


def _as_sides(size: Any) -> Any:
    if isinstance(size, str):
        size = size.lower().split("x")
    sides = list(size) if isinstance(size, list | tuple) else [size]
    return sides * 2 if len(sides) == 1 else sides


_Side = Annotated[int, Field(ge=1, le=LARGEST_SIDE)]


class ImageSettings(Section):
    size: Annotated[tuple[_Side, _Side], BeforeValidator(_as_sides)] | None = None  # height and width
    channels: Literal[1, 3] | None = None
    standardise: Annotated[Literal["channels", "image"], Keyword] = "channels"
    shift: int = Field(0, ge=0, le=512)
    padding: Annotated[Literal["reflect", "zeros"], Keyword] = "reflect"
    flip: bool = False
    cutout: int = Field(0, ge=0, le=512)
    train_share: float = Field(1.0, gt=0, le=1)
    validation_share: float = Field(1.0, gt=0, le=1)

    @property
    def augmentation(self) -> Augmentation:
        return Augmentation(self.shift, self.flip, self.cutout, self.padding)


class ShareSettings(Section):
    search: float = Field(0.25, gt=0, lt=1)  # of the time that is left after start-up and the first scores
    refit: float = Field(0.6, gt=0, lt=1)  # at most, of the time for training after the search


class CostSettings(Section):
    weight: float = Field(0.0, ge=0, le=100)  # the points of score that half the cost is worth
    measure: Annotated[Literal["multiply-adds", "parameters", "latency"], Keyword] = "multiply-adds"

    @property
    def key(self) -> str:
        """The measure's name in results."""
        return "latency_ms" if self.measure == "latency" else self.measure.replace("-", "_")


class RoundSettings(Section):
    steps: int = Field(1250, ge=1, le=100_000)
    warm_up: int = Field(1, ge=0)
    passes: float = Field(1, gt=0, le=10_000)  # of a stand-alone candidate
    stop_early: bool = True
    candidates: int = Field(200, ge=1, le=10_000)
    reward_examples: int = Field(300, ge=1)


class RetrainSettings(Section):
    shortlist: int = Field(64, ge=1, le=1000)
    random: int = Field(3, ge=0, le=100)  # architectures drawn at random, to compare the search's with
    passes: float = Field(4, gt=0, le=10_000)
    batch_size: int | None = Field(None, ge=1, le=16_384)  # None is the search's, as in the next two
    optimizer: Optimizer | None = None
    min_rate: float | None = Field(None, ge=0)
    equal_cost: bool = False
    joint: int = Field(4, ge=1, le=16)
    ngrams: bool = True
    ngram_buckets: int = Field(2**18, ge=16, le=2**24)
    refit: bool = True

    @property
    def controls(self) -> int:
        """More random architectures than searched ones would add little."""
        return min(self.random, self.shortlist)


class GridSettings(Section):
    """The shortlist trains with the first value of each."""

    rate: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Several] = Field((0.015,), min_length=1, max_length=16)
    width: Annotated[tuple[Width, ...], Several] = Field((32,), min_length=1, max_length=16)
    dropout: Annotated[tuple[Annotated[float, Field(ge=0)], ...], Several] = Field((1,), min_length=1, max_length=16)
    l2: Annotated[tuple[Annotated[float, Field(ge=0)], ...], Several] = Field((2e-6,), min_length=1, max_length=16)

    @property
    def points(self) -> int:
        return math.prod(len(set(values)) for _, values in self)

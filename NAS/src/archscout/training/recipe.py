"""How weights are trained."""

import math
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Optimizer = Literal["adam", "momentum", "muon"]


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    batch_size: int = Field(128, ge=1, le=16_384)  # for texts a mean, as a batch is a fixed number of packed rows
    optimizer: Optimizer = "adam"
    max_rate: float = Field(0.015, gt=0)
    min_rate: float = Field(0.0001, ge=0)
    schedule: Literal["cosine", "one-cycle"] = "cosine"  # of an architecture that trains alone
    period: float = Field(10, ge=0.01)  # passes over the data until the first restart
    period_growth: float = Field(2, ge=1)
    vector_rate: float = Field(1.0, ge=0)  # a factor on the word vectors' rate
    l2: float = Field(2e-6, ge=0)
    balance: bool | None = None  # weigh each class by the inverse of its frequency; None leaves it to the metric
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    gradient_bound: float = Field(5.0, gt=0)
    lanes: int = Field(2, ge=1, le=64)  # jobs that run side by side

    @model_validator(mode="after")
    def _rates_in_order(self) -> Self:
        if self.min_rate > self.max_rate:
            raise ValueError(f"min_rate ({self.min_rate}) is above max_rate ({self.max_rate})")
        return self

    def precision_on(self, gains_from_bfloat16: bool) -> str:
        """That of the products, on a device of this kind."""
        if self.precision == "auto":
            return "bfloat16" if gains_from_bfloat16 else "float32"
        return self.precision

    def rate(self, passes: float) -> float:
        """A cosine from `max_rate` down to `min_rate`, which restarts with a longer period each time."""
        period = self.period
        while passes >= period:
            passes, period = passes - period, period * self.period_growth
        return cosine(self.max_rate, self.min_rate, passes / period)

    def falling_rate(self, first: float, progress: float) -> float:
        """From `first` down to `min_rate`, once. One cycle falls in a straight line."""
        last = min(first, self.min_rate)
        return cosine(first, last, progress) if self.schedule == "cosine" else first + (last - first) * progress


class GridPoint(NamedTuple):
    """The hyper-parameters that the grid search varies."""

    rate: float
    width: int
    dropout: float  # a factor on every drop rate
    l2: float


def cosine(first: float, last: float, progress: float) -> float:
    return last + (first - last) * (1 + math.cos(math.pi * progress)) / 2

"""The strategies' settings, and how they follow from the number of results that a search will get."""

import math
from dataclasses import dataclass

_LARGEST_LOGIT_LIMIT = 20  # Keeps the exponential of a logit far from overflow.
_UPDATES_AT_THE_USUAL_RATE = 100
_MOST_HASTE = 4
_ASSUMED_BUDGET = 200


@dataclass(frozen=True)
class LstmOptions:
    """How the controller learns. ENAS published `learning_rate=0.001, bias_rate=0, baseline_decay=0.99` and
    `normalise=False`.
    """

    batch: int = 20  # Results for each update.
    learning_rate: float = 0.002
    bias_rate: float = 0.05  # Higher, since a bias moves a score alone, where 64 weights move it together.
    baseline_decay: float = 0.0  # At 0 the baseline is the batch's own mean, which follows drifting rewards at once.
    normalise: bool = True  # Divide advantages by the batch's standard deviation.
    entropy_weight: float = 1e-4
    skip_target: float = 0.4  # Of the logit's sigmoid. Draws use the softmax, so 0.4 means 4 skips in 13.
    skip_weight: float = 0.8
    logit_limit: float = 1.5

    def __post_init__(self) -> None:
        rules = [
            ("batch", self.batch >= 1, "1 or more"),
            ("learning_rate", 0 < self.learning_rate < math.inf, "finite and above 0"),
            ("bias_rate", 0 <= self.bias_rate < math.inf, "finite and 0 or more"),
            ("baseline_decay", 0 <= self.baseline_decay < 1, "at least 0 and below 1"),
            ("entropy_weight", 0 <= self.entropy_weight < math.inf, "finite and 0 or more"),
            ("skip_target", 0 < self.skip_target < 1, "above 0 and below 1"),
            ("skip_weight", 0 <= self.skip_weight < math.inf, "finite and 0 or more"),
            ("logit_limit", 0 < self.logit_limit <= _LARGEST_LOGIT_LIMIT, f"above 0, up to {_LARGEST_LOGIT_LIMIT}"),
        ]
        for name, holds, allowed in rules:
            if not holds:
                raise ValueError(f"{name} must be {allowed}, but is {getattr(self, name)!r}.")
        if self.batch == 1 and (self.normalise or self.baseline_decay == 0):
            raise ValueError("A batch of 1 has nothing to compare with: set baseline_decay above 0 and normalise off.")


def lstm_options(budget: int | None) -> LstmOptions:
    """With few results the controller takes smaller batches and longer steps, or it would barely move."""
    usual = LstmOptions()
    if budget is None:
        return usual
    batch = min(max(budget // 25, 4), usual.batch)
    haste = min(max(math.sqrt(_UPDATES_AT_THE_USUAL_RATE * batch / budget), 1), _MOST_HASTE)
    return LstmOptions(batch=batch, bias_rate=round(usual.bias_rate * haste, 3))


@dataclass(frozen=True)
class Options:
    """Each strategy reads those that concern it."""

    starts: int  # Uniform draws to hear from before steering.
    population: int
    tournament: int
    lstm: LstmOptions

    @classmethod
    def for_budget(cls, budget: int | None, lstm: LstmOptions | None = None) -> "Options":
        if budget is not None and budget < 1:
            raise ValueError(f"budget must be 1 or more, but is {budget}.")
        results = budget or _ASSUMED_BUDGET
        population = min(max(results // 10, 10), 100)
        return cls(min(max(results // 4, 3), 8), population, max(population // 4, 3), lstm or lstm_options(budget))

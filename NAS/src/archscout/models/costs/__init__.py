"""What a network costs, found without training it. This module imports no Keras."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from general_controller.decisions import Genes

_LATENCY_DECIMALS = 4


class Cost(NamedTuple):
    """The last two are for one example in the delivered network."""

    parameters: int
    multiply_adds: int
    latency_ms: float


class Pricing(ABC):
    """The costs of one space's architectures at one size."""

    def measure(self, name: str, rows: Genes) -> NDArray[np.float64]:
        """One of `Cost`'s fields for each row. Asking for a count times nothing."""
        if name not in Cost._fields:
            raise ValueError(f"No cost is named {name!r}. There are {', '.join(Cost._fields)}.")
        return self._measure(name, rows).round(_LATENCY_DECIMALS)

    def cost(self, genes: Genes) -> Cost:
        parameters, multiply_adds, latency_ms = (self.measure(name, genes[None])[0] for name in Cost._fields)
        return Cost(int(parameters), int(multiply_adds), float(latency_ms))

    @abstractmethod
    def _measure(self, name: str, rows: Genes) -> NDArray[np.float64]: ...

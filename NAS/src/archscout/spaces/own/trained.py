"""A trained network of a user's function. Its weights are plain data, and mean something with that function."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from archscout.errors import UserError
from archscout.spaces.own.architecture import OwnArchitecture
from general_controller.decisions import Genes

if TYPE_CHECKING:
    from archscout.networks.annotations import Tensor
    from archscout.spaces.own.space import OwnSpace

STORED_AS = "own"  # in place of a space's name, which would change when the function's file moves


@dataclass(frozen=True)
class TrainedOwnNetwork:
    """`weights` are numbered in the order of their use. For texts, `table` has the vector of each token."""

    space: "OwnSpace"
    genes: Genes
    weights: dict[str, NDArray[Any]]
    table: NDArray[np.float16]

    @classmethod
    def of(
        cls, space: "OwnSpace", genes: Genes, weights: Sequence[Any], table: NDArray[np.floating] | None
    ) -> "TrainedOwnNetwork":
        numbered = {f"weight_{index}": np.array(weight) for index, weight in enumerate(weights)}
        return cls(space, genes, numbered, np.zeros(0, np.float16) if table is None else table.astype(np.float16))

    @property
    def architecture(self) -> OwnArchitecture:
        return OwnArchitecture.from_choices(self.space.function.space, self.space.decisions.choices(self.genes))

    def first(self, count: int) -> "TrainedOwnNetwork":
        return replace(self, table=self.table[:count])

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        facts = {"space": STORED_AS, "genes": self.genes.tolist(), "classes": self.space.classes}
        return facts, {"table": self.table, **self.weights}

    def logits(self, x: "Tensor") -> "Tensor":
        """Of standardised images, or of the vectors of padded texts."""
        network, values = self.space.network(self.genes), list(self.weights.values())
        if [tuple(weight.shape) for weight in network.weights] != [value.shape for value in values]:
            raise UserError(f"{self.space.function} has changed since the run trained it. Restore it, or start anew.")
        return network.run(x, zip(network.weights, values, strict=True)).logits

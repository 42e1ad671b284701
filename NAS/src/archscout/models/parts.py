"""All that a trained model is made of, before it is delivered."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from archscout.data.packing import Windows
from archscout.data.readers import Columns
from archscout.data.tokeniser import Tokeniser
from archscout.models.joint import Mixture
from archscout.models.ngrams import NgramModel
from archscout.spaces.trained import TrainedNetwork


@dataclass(frozen=True)
class Parts:
    networks: tuple[TrainedNetwork, ...]
    ngrams: NgramModel | None
    mixture: Mixture  # of the networks, then the n-grams
    tokeniser: Tokeniser
    label_names: tuple[str, ...]
    windows: Windows
    max_length: int
    columns: Columns

    @property
    def tables(self) -> dict[str, NDArray[np.float16]]:
        """Each member's array with a row for each token id, by its name in the ONNX file."""
        tables = [network.table for network in self.networks] + ([self.ngrams.tokens] if self.ngrams else [])
        return {f"table_{member}": table for member, table in enumerate(tables)}

    def first(self, count: int) -> "Parts":
        """The same model with only the first `count` ids of its vocabulary."""
        if count >= self.tokeniser.size:
            return self
        return replace(
            self,
            networks=tuple(network.first(count) for network in self.networks),
            ngrams=self.ngrams.first(count) if self.ngrams else None,
            tokeniser=self.tokeniser.first(count),
        )

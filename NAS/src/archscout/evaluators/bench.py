"""What shared and stand-alone training have in common: a space of one size, its trainer, and their batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.data.images.image_set import ImageSet
from archscout.data.text.corpus import Corpus
from archscout.spaces.space import Space
from archscout.spaces.trained import AnyTrainedNetwork
from archscout.training.recipe import Recipe
from archscout.training.steps import Trainer
from general_controller.decisions import Genes

ORDER_STREAM, DROPOUT_STREAM, SCORING_STREAM, AUGMENTATION_STREAM = range(4)

Prepared = Corpus | ImageSet
Split = Any  # the `train`, `validation` or `refit` of the prepared data: it has a length and `labels`
Network = AnyTrainedNetwork
Logits = NDArray[np.float32]


class Bench(ABC):
    """It trains one set of weights at a time."""

    prepared: Prepared
    recipe: Recipe
    space: Space
    trainer: Trainer

    @abstractmethod
    def wire(self, genes: Genes) -> Any:
        """The architecture in the form that the trainer takes."""

    @abstractmethod
    def hold_shared(self, seed: int) -> None:
        """Start on new weights for every architecture."""

    @abstractmethod
    def hold_alone(self, wiring: Any, seed: int, steps: float) -> None:
        """Start on new weights for one architecture, which is to take about this many steps."""

    @abstractmethod
    def compile(self) -> None:
        """Compile now what would otherwise eat into a timed stretch."""

    @abstractmethod
    def one_pass(self, examples: Split, seed: int, number: int) -> Iterator[Any]:
        """The training batches of that pass."""

    @abstractmethod
    def work(self, examples: Split) -> float:
        """In one pass, as the batches count it."""

    @abstractmethod
    def scored_rows(self, seed: int) -> NDArray[np.int64]:
        """Shuffled rows of the validation set: as many as can be scored every round."""

    @abstractmethod
    def shared_logits(self, wirings: Iterable[Any], rows: NDArray[np.int64], seed: int) -> Iterator[Logits]:
        """For these validation rows. Each architecture is normalised with its own statistics on training data."""

    @abstractmethod
    def validation_logits(self, wiring: Any, examples: Split, seed: int) -> Logits:
        """Of the architecture that is held alone, normalised with statistics on `examples`."""

    @abstractmethod
    def trained(self, wiring: Any, genes: Genes, examples: Split, seed: int) -> Network:
        """The same architecture as plain data."""


def order_of_pass(examples: Split, seed: int, number: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, ORDER_STREAM, number]).permutation(len(examples))

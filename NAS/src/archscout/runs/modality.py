"""All that differs between a run on texts and a run on images. `modalities.py` picks one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from archscout.data.datasets import SearchData
from archscout.runs.record.folder import Run
from archscout.runs.settings import Settings
from archscout.spaces.architecture import Architecture
from archscout.spaces.settings import NetworkSettings

if TYPE_CHECKING:
    from archscout.evaluators.bench import Prepared
    from archscout.models.costs import Pricing
    from archscout.runs.workshop import Workshop
    from archscout.spaces.space import Space


@dataclass(frozen=True)
class Inputs:
    data: SearchData
    prepared: "Prepared"
    key: str  # changes with anything that the networks would see


class Modality(ABC):
    """Making one imports no Keras, so that mistakes in the settings are reported at once."""

    noun: str  # for one example
    spaces: tuple[str, ...]  # the default first

    def fetch(self, data: SearchData, settings: Settings) -> None:
        """Do any downloads that `prepare` would."""
        return

    @abstractmethod
    def prepare(self, data: SearchData, settings: Settings) -> Inputs:
        """The data as networks take it."""

    @abstractmethod
    def suit(self, given: Settings, inputs: Inputs, tune: bool, architectures: Sequence[Architecture]) -> Settings:
        """Fill in what `given` leaves open, from the data and the budgets alone, never from a measured speed.

        With `tune`, an open grid may have several values of each hyper-parameter.
        """

    @abstractmethod
    def describe(self, inputs: Inputs) -> dict[str, Any]:
        """What `space` and `pricing` need to know of the data, for the first line of the journal."""

    def notes(self) -> list[str]:
        """What `suit` found out about the space that the user should know."""
        return []

    @abstractmethod
    def space(self, run: Run) -> "Space":
        """The one that the run searches."""

    @abstractmethod
    def pricing(self, run: Run, network: NetworkSettings) -> "Pricing":
        """Of the run's space at this size."""

    @abstractmethod
    def workshop(self, run: Run, inputs: Inputs) -> "Workshop": ...

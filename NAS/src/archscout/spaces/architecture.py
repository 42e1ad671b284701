"""What an architecture of any space offers, apart from the network that it describes."""

from collections.abc import Hashable
from typing import Protocol

from archscout.spaces.settings import NetworkSettings
from general_controller.decisions import Genes


class Architecture(Hashable, Protocol):
    """Plain data. `architectures.py` makes one from genes, from its notation, or from a name or a file."""

    @property
    def space(self) -> str: ...

    @property
    def genes(self) -> Genes: ...

    def within(self, settings: NetworkSettings) -> NetworkSettings:
        """The settings of the space that holds this architecture, which may have a depth of its own."""

    def text(self) -> str:
        """In its space's usual notation, ending in a line break."""

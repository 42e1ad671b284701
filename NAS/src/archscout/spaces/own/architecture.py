"""An architecture of a user's function, as its choices by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import yaml

from archscout.data.documents import parse_yaml
from archscout.data.limits import LimitError
from archscout.errors import UserError
from archscout.spaces.own import the_open_space
from archscout.spaces.settings import NetworkSettings
from general_controller.decisions import ArchitectureError, Genes


class _LabelDumper(yaml.SafeDumper):
    """Every label is read back as text, so those that look like numbers need no quotes."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, True)


@dataclass(frozen=True)
class OwnArchitecture:
    """`notation` has a YAML line `name: label` for each choice, with a list for skips."""

    space: str
    notation: str

    @classmethod
    def from_choices(cls, space: str, choices: Mapping[str, Any]) -> "OwnArchitecture":
        return cls(space, yaml.dump(dict(choices), Dumper=_LabelDumper, allow_unicode=True, sort_keys=False))

    @classmethod
    def from_genes(cls, space: str, genes: Genes) -> "OwnArchitecture":
        return cls.from_choices(space, the_open_space().decisions.choices(genes))

    @classmethod
    def read(cls, space: str, text: str) -> "OwnArchitecture":
        return cls.from_choices(space, _choices(text))

    @cached_property
    def genes(self) -> Genes:
        space = the_open_space()
        try:
            return space.decisions.genes(_choices(self.notation))
        except ArchitectureError as error:
            raise UserError(f"The architecture is not one of {space.function} on this data. {error}") from error

    def within(self, settings: NetworkSettings) -> NetworkSettings:
        return settings

    def text(self) -> str:
        return self.notation


def _choices(text: str) -> dict[str, Any]:
    try:
        if isinstance(choices := parse_yaml(text, only_text=True), dict) and choices:
            return choices
    except LimitError as error:
        raise ArchitectureError(str(error)) from error
    except ValueError:
        pass
    raise ArchitectureError("It must hold a line `name: option` for each choice, with a list for skips.")

"""NNI's search space of `choice` entries as decisions, and its parameters as genes."""

import copy
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from general_controller.decisions import Decision, DecisionSpace, Genes

_FORM = '{"_type": "choice", "_value": [...]}'


@dataclass(frozen=True)
class _Choice:
    place: int  # among the genes
    options: list[Any]


class _Group(dict[str, Any]):
    """The whole space, or an option with a `_name`. Unlike any other value, it may hold choices."""


class ChoiceSpace:
    def __init__(self, search_space: Any) -> None:
        if not isinstance(search_space, dict):
            raise ValueError(f"The search space must give each name a {_FORM}, but is {search_space!r}.")
        self._decisions: list[Decision] = []
        self._root = _Group({name: self._choice(entry, name, ()) for name, entry in search_space.items()})
        self.decisions = DecisionSpace(self._decisions)

    def parameters(self, genes: Genes) -> dict[str, Any]:
        """In the form that NNI's own tuners give."""
        return dict(_filled(self._root, genes))

    def genes(self, parameters: Any) -> Genes | None:
        """None if the parameters are not of this space."""
        genes = np.zeros(self.decisions.size, np.int32)
        return genes if _matches(self._root, parameters, genes) else None

    def _choice(self, entry: Any, path: str, when: tuple[tuple[str, int], ...]) -> _Choice:
        options = _options(entry, path)
        choice = _Choice(len(self._decisions), [])
        name = f"{path} (choice {choice.place + 1})"  # Names may hold any character, so two paths can be alike.
        self._decisions.append(Decision(name, "value", tuple(options), when=when))
        for index, option in enumerate(options.values()):
            if isinstance(option, dict) and "_name" in option:
                option = _Group(option)
                for key, inner in option.items():
                    if isinstance(inner, dict) and inner.keys() & {"_type", "_value"}:
                        option[key] = self._choice(inner, f"{path}.{option['_name']}.{key}", ((name, index),))
            choice.options.append(option)
        return choice


def as_text(value: Any) -> str:
    """The same for equal values only. Python itself holds 1 and true to be equal."""
    return json.dumps(value, sort_keys=True)


def _options(entry: Any, path: str) -> dict[str, Any]:
    """The distinct ones, by their text."""
    if not isinstance(entry, dict) or not {"_type", "_value"} <= entry.keys():
        raise ValueError(f"The search space's {path!r} must have the form {_FORM}, but is {entry!r}.")
    if entry["_type"] != "choice":
        raise ValueError(
            f"The search space's {path!r} has the _type {entry['_type']!r}, but this tuner takes only 'choice'. "
            "List some values for it, or use one of NNI's own tuners."
        )
    if not isinstance(options := entry["_value"], list) or not options:
        raise ValueError(f"The _value of the search space's {path!r} must be a list of options, but is {options!r}.")
    return {as_text(option): option for option in options}


def _filled(node: Any, genes: Genes) -> Any:
    if isinstance(node, _Choice):
        return _filled(node.options[genes[node.place]], genes)
    if isinstance(node, _Group):
        return {name: _filled(inner, genes) for name, inner in node.items()}
    return copy.deepcopy(node)


def _matches(node: Any, value: Any, genes: Genes) -> bool:
    """Whether the node can give the value. If so, `genes` now say how."""
    if isinstance(node, _Choice):
        for index, option in enumerate(node.options):
            if _matches(option, value, genes):
                genes[node.place] = index
                return True
        return False
    if isinstance(node, _Group):
        alike = isinstance(value, dict) and value.keys() == node.keys()
        return alike and all(_matches(inner, value[name], genes) for name, inner in node.items())
    return as_text(node) == as_text(value)

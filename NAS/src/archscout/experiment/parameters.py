"""An architecture as flat, readable parameters, for NNI's web UI to plot and for its own tuners to choose."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from archscout.errors import UserError, listed
from general_controller.decisions import DecisionSpace, Genes


class Axes:
    """Every parameter becomes an axis of the plot. Unless the `whole` architecture is wanted, as it is where a trial
    stands for one, inputs and single skips are left to the journal.
    """

    def __init__(self, decisions: DecisionSpace, whole: bool) -> None:
        self._decisions, self._whole = decisions, whole
        self._shown = [decision for decision in decisions.decisions if whole or decision.kind in ("layer", "value")]

    def parameters(self, genes: Genes) -> dict[str, Any]:
        choices = self._decisions.choices(genes)
        shown = {_axis(each.name): _label(choices[each.name]) for each in self._shown if each.name in choices}
        if self._whole:
            return {"id": self._decisions.architecture_id(genes), **shown}
        skips = [len(answer) for answer in choices.values() if isinstance(answer, list)]
        return {"skips": sum(skips), **shown} if skips else shown

    def search_space(self) -> dict[str, Any]:
        """Gives the axes all their options, in order."""
        single = (decision for decision in self._shown if decision.kind != "skip")
        return {_axis(decision.name): _choice(decision.options) for decision in single}


class FlatChoices:
    """A `choice` for each gene that has more than one option, so each possible skip is a choice of its own."""

    def __init__(self, decisions: DecisionSpace) -> None:
        self._size = decisions.size
        self._choices: dict[str, tuple[int, tuple[str, ...]]] = {}
        for place, (name, options) in enumerate(_genes_of(decisions)):
            while name in self._choices or name == "_name":  # NNI keeps that name for itself.
                name += "_"
            if len(options) > 1:
                self._choices[name] = place, options

    def search_space(self) -> dict[str, Any]:
        return {name: _choice(options) for name, (_, options) in self._choices.items()}

    def genes(self, parameters: Mapping[str, Any]) -> Genes:
        """They may break the space's rule or a budget, of which NNI's tuners know nothing."""
        cure = "Give the experiment the search_space.json of the run that its trials use."
        if odd := sorted(parameters.keys() ^ self._choices.keys()):
            raise UserError(f"NNI's parameters and the run's space differ in {listed(odd)}. {cure}")
        genes = np.zeros(self._size, np.int32)
        for name, (place, options) in self._choices.items():
            if parameters[name] not in options:
                raise UserError(f"{name!r} has no option {parameters[name]!r}, only {listed(options)}. {cure}")
            genes[place] = options.index(parameters[name])
        return genes


def _genes_of(decisions: DecisionSpace) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The name and the options of each."""
    for decision in decisions.decisions:
        if decision.kind == "skip":
            yield from ((_axis(f"{decision.name}/{source}"), ("no", "yes")) for source in decision.options)
        else:
            yield _axis(decision.name), decision.options


def _choice(options: tuple[str, ...]) -> dict[str, Any]:
    return {"_type": "choice", "_value": list(options)}


def _label(answer: str | list[str]) -> str:
    return answer if isinstance(answer, str) else " + ".join(answer) or "none"


def _axis(name: str) -> str:
    """The UI reads a slash as nesting."""
    return name.removesuffix("/op").replace("/", "_")

"""An architecture as the flat, readable parameters that NNI's web UI can list and plot."""

from typing import Any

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
        return {_axis(decision.name): {"_type": "choice", "_value": decision.options} for decision in single}


def _label(answer: str | list[str]) -> str:
    return answer if isinstance(answer, str) else " + ".join(answer) or "none"


def _axis(name: str) -> str:
    """The UI reads a slash as nesting."""
    return name.removesuffix("/op").replace("/", "_")

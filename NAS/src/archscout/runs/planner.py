"""What a kind of round has to do on the strategy's side of a search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from archscout.runs.costs import Costs
from archscout.runs.folder import Run
from archscout.runs.rounds import Outcome, Round
from general_controller.decisions import Genes
from general_controller.strategies import Strategy


@dataclass
class Standing:
    """How far the search has come. An architecture in it is its id, genes, score, costs and reward."""

    rounds: int = 0
    evaluated: int = 0
    seconds: float = 0.0
    first_scores: float | None = None  # seconds until the first candidates were scored
    best: dict[str, Any] = field(default_factory=dict)
    favourite: dict[str, Any] = field(default_factory=dict)
    front: list[dict[str, Any]] = field(default_factory=list)
    trainings: list[dict[str, Any]] = field(default_factory=list)  # of stand-alone candidates


class Planner(ABC):
    """All that it must remember over a resume is in the strategy and the standing, which the search saves."""

    score_name: ClassVar[str]  # in the result

    def __init__(self, run: Run, strategy: Strategy, standing: Standing, costs: Costs) -> None:
        self._run, self._settings, self._strategy, self._standing = run, run.settings, strategy, standing
        self._costs = costs

    @property
    def seconds_needed(self) -> float:
        """With less time left, a round is not started: it would be all overhead."""
        return 3.0

    def dead_end(self) -> str | None:
        """Why no further round can be planned, whatever the budget."""
        return None

    @abstractmethod
    def plan(self, number: int, deadline: float | None) -> Round: ...

    @abstractmethod
    def learn(self, plan: Round, outcome: Outcome) -> dict[str, Any]:
        """Tell the strategy, and name the best, the favourite and the front. Gives this kind's part of the journal."""

    @abstractmethod
    def result(self) -> dict[str, Any]:
        """This kind's part of the search's result, once there is a best architecture."""

    def _scored(self, genes: Genes, score: float | None) -> dict[str, Any]:
        cost = self._costs.of(genes)
        reward = None if score is None else score - self._costs.penalty(cost)
        name = self._strategy.space.architecture_id(genes)
        return {"id": name, "score": score, "reward": reward, **cost._asdict(), "genes": genes.tolist()}

"""What a kind of round has to do on the strategy's side of a search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from archscout.runs.costs import Costs
from archscout.runs.record.folder import Run
from archscout.runs.searching.rounds import Outcome, Round
from general_controller.decisions import Genes
from general_controller.strategies import Strategy

MOST_FAILURES_IN_A_ROW = 3


@dataclass
class Standing:
    """How far the search has come. An architecture in it is its id, genes, score, costs and reward."""

    rounds: int = 0  # that have been recorded
    evaluated: int = 0
    seconds: float = 0.0
    first_scores: float | None = None  # seconds until the first candidates were scored
    best: dict[str, Any] = field(default_factory=dict)
    favourite: dict[str, Any] = field(default_factory=dict)
    front: list[dict[str, Any]] = field(default_factory=list)
    trainings: list[dict[str, Any]] = field(default_factory=list)  # of the latest stand-alone candidates
    out: list[dict[str, Any]] = field(default_factory=list)  # stand-alone candidates that have yet to be recorded
    failures: list[str] = field(default_factory=list)  # the causes, since the last round that did not fail
    extensions: int = 0  # that the search knows of


class Planner(ABC):
    """All that it must remember over a resume is in the strategy and the standing, which the search saves."""

    score_name: ClassVar[str]  # in the result
    # Whether the search can be saved with plans out. If not, a resumed one makes the same plan again.
    keeps_plans: ClassVar[bool]

    def __init__(self, run: Run, strategy: Strategy, standing: Standing, costs: Costs) -> None:
        self._run, self._settings, self._strategy, self._standing = run, run.settings, strategy, standing
        self._costs = costs

    @property
    def seconds_needed(self) -> float:
        """With less time left, a round is not started: it would be all overhead."""
        return 3.0

    def has_run_out(self) -> bool:
        """Whether every architecture has been tried."""
        return False

    @abstractmethod
    def in_flight(self, deadline: float | None) -> list[Round]:
        """Those that have been planned, and not yet learnt from."""

    @abstractmethod
    def plan(self, number: int, deadline: float | None) -> Round | None:
        """None if no round can start now."""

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

"""The strategy's side of a search: plans rounds within the budget, learns from them, and keeps the record.

The same class runs in-process and inside NNI's tuner.
"""

import time
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from archscout.errors import UserError
from archscout.runs.budget import search_deadline
from archscout.runs.folder import Run
from archscout.runs.rounds import Outcome, Round
from archscout.runs.settings import Settings
from archscout.spaces.architectures import write_architecture
from archscout.spaces.pyramid import Pyramid
from archscout.spaces.space import Space
from general_controller.decisions import Genes
from general_controller.strategies import Proposal, make_strategy

# With less time than this left, a round would be all overhead.
_SHORTEST_ROUND_SECONDS = 3.0


@dataclass
class _Standing:
    """How far the search has come. `best` and `favourite` hold an architecture's genes and shared-weight score."""

    rounds: int = 0
    evaluated: int = 0
    seconds: float = 0.0
    first_scores: float | None = None  # seconds until the first candidates were scored
    best: dict[str, Any] = field(default_factory=dict)
    favourite: dict[str, Any] = field(default_factory=dict)


class Search:
    """Goes on from the run's checkpoint, if it has one.

    The time limit counts from `started`, and `reserve` seconds of it are left for what follows the last round.
    """

    def __init__(self, run: Run, space: Space, started: float, reserve: float) -> None:
        self._run, self._settings, self._space = run, run.settings, space
        self._strategy = make_strategy(
            run.settings.strategy, space.decisions, run.settings.seed, run.settings.controller
        )
        self._standing = _Standing()
        if checkpoint := run.load_checkpoint("strategy"):
            self._standing = _Standing(**checkpoint[0])
            self._strategy.restore(checkpoint[1])
        # A new limit counts from now. Under the old one, the time that the search has used stays used.
        self.started = started - (0.0 if "time" in run.changes else self._standing.seconds)
        self._reserve = reserve
        self._proposals: list[Proposal] = []

    @property
    def _deadline(self) -> float | None:
        return search_deadline(self._settings, self.started, self._reserve, self._standing.first_scores)

    def spent_budget(self) -> str | None:
        """The setting that has ended the search, if one has."""
        if self._settings.trials and self._standing.evaluated >= self._settings.trials:
            return "trials"
        if self._settings.rounds and self._standing.rounds >= self._settings.rounds:
            return "rounds"
        if self._deadline and time.time() + _SHORTEST_ROUND_SECONDS > self._deadline:
            return "time"
        return None

    def plan_round(self) -> Round:
        settings, standing, strategy = self._settings, self._standing, self._strategy
        number, steps = standing.rounds + 1, settings.round.steps
        if number <= settings.round.warm_up:
            training = self._space.decisions.uniform(steps, np.random.default_rng([settings.seed, number]))
        else:
            training = strategy.sample(steps)
        # Scores mean little before the warm-up is over.
        count = settings.round.candidates if number >= settings.round.warm_up else 0
        self._proposals = strategy.ask(min(count, settings.trials - standing.evaluated) if settings.trials else count)
        candidates = np.array([proposal.genes for proposal in self._proposals], np.int32)
        contenders = np.array([strategy.favourite(), *([standing.best["genes"]] if standing.best else [])], np.int32)
        return Round(number, self._deadline, training, candidates, contenders)

    def record(self, plan: Round, outcome: Outcome) -> None:
        """Learn from the outcome of the latest plan."""
        standing, rewards = self._standing, iter(outcome.rewards)
        for proposal in self._proposals:
            self._strategy.tell(proposal.ticket, next(rewards, None))
        # The best so far is scored again each round, so that it holds its place only against equally trained weights.
        scored = [self._scored(*pair) for pair in zip(plan.contenders, outcome.contender_scores, strict=False)]
        if scored:
            standing.favourite = scored[0]
        if outcome.top_candidate_score is not None:
            scored.append(self._scored(plan.candidates[np.argmax(outcome.rewards)], outcome.top_candidate_score))
        standing.rounds, standing.evaluated = plan.number, standing.evaluated + len(outcome.rewards)
        standing.seconds = time.time() - self.started
        if scored and standing.evaluated:
            standing.first_scores = standing.first_scores or standing.seconds
            standing.best = max(scored, key=lambda contender: contender["score"])
            write_architecture(self._run.path, self._best_pyramid, self._space.decisions)
        self._run.journal().add(
            "round",
            round=plan.number,
            warm_up=plan.number <= self._settings.round.warm_up,
            **{name: getattr(outcome, name) for name in ("steps", "passes", "loss", "examples_per_second")},
            **{name: value for name, value in asdict(standing).items() if name not in ("rounds", "first_scores")},
            candidates=[self._scored(*pair) for pair in zip(plan.candidates, outcome.rewards, strict=False)],
        )
        self._run.save_checkpoint("strategy", asdict(standing), self._strategy.state())

    def finish(self, limit: str) -> None:
        standing = self._standing
        if not standing.evaluated:
            option = f"--{limit}" if limit in Settings.model_fields else limit
            raise UserError(f"The search ended before any architectures were compared. Raise {option}.")
        result = {
            "architecture_id": standing.best["id"],
            "architecture": self._best_pyramid.text(),
            "parameters": self._space.parameters(self.best),
            "shared_weight_id": standing.best["id"],
            "shared_weight_score": standing.best["score"],
            "favourite_id": standing.favourite["id"],
            "favourite_shared_weight_score": standing.favourite["score"],
            "evaluated": standing.evaluated,
            "rounds": standing.rounds,
            "ended_by": limit,
        }
        self._run.finish_stage("search", result)

    @property
    def rounds(self) -> int:
        return self._standing.rounds

    @property
    def best(self) -> Genes:
        return np.array(self._standing.best["genes"], np.int32)

    @property
    def _best_pyramid(self) -> Pyramid:
        return Pyramid.from_genes(self.best, self._settings.network.window)

    def _scored(self, genes: Genes, score: float) -> dict[str, Any]:
        return {"id": self._space.decisions.architecture_id(genes), "score": score, "genes": genes.tolist()}

"""Rounds that train one set of shared weights, and then score many architectures with them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np

from archscout.errors import cause_of, fails_alone
from archscout.runs.front import front_of
from archscout.runs.searching.planner import Planner
from archscout.runs.searching.rounds import Outcome, Progress, Round
from archscout.runs.workshop import Workshop
from archscout.training.steps import StepResult
from general_controller.decisions import Genes
from general_controller.strategies import Proposal

_REPORTS_PER_ROUND = 10
# In a round that the deadline cuts short, training leaves the rest of the time for scoring.
_TRAINING_SHARE = 0.7


class SharedPlanner(Planner):
    score_name, keeps_plans = "shared_weight_score", False
    _proposals: Sequence[Proposal] = ()
    _out: Round | None = None

    def in_flight(self, deadline: float | None) -> list[Round]:
        return [self._out] if self._out else []

    def plan(self, number: int, deadline: float | None) -> Round | None:
        if self._out:
            return None
        settings, standing, strategy = self._settings, self._standing, self._strategy
        if number <= settings.round.warm_up:
            training = strategy.space.uniform(settings.round.steps, np.random.default_rng([settings.seed, number]))
        else:
            training = strategy.sample(settings.round.steps)
        # Scores mean little before the warm-up is over.
        count = settings.round.candidates if number >= settings.round.warm_up else 0
        strategy.renew()  # The weights are about to change.
        self._proposals = strategy.ask(min(count, settings.trials - standing.evaluated) if settings.trials else count)
        candidates = np.array([proposal.genes for proposal in self._proposals], np.int32)
        contenders = np.array([strategy.favourite(), *([standing.best["genes"]] if standing.best else [])], np.int32)
        front = np.array([each["genes"] for each in standing.front], np.int32)
        penalties = [self._costs.penalty(self._costs.of(genes)) for genes in candidates]
        self._out = Round(number, deadline, candidates, training, contenders, front, penalties)
        return self._out

    def learn(self, plan: Round, outcome: Outcome) -> dict[str, Any]:
        self._out = None
        standing, candidates = self._standing, self._all_scored(plan.candidates, outcome.scores)
        rewards = iter([each["reward"] for each in candidates])
        for proposal in self._proposals:
            self._strategy.tell(proposal.ticket, next(rewards, None))
        if candidates:
            earlier = self._all_scored(plan.front, outcome.front_scores)
            standing.front = front_of([*earlier, *candidates], self._settings.cost.key)
        # The best so far is scored again each round, so that it holds its place only against equally trained weights.
        scored = self._all_scored(plan.contenders, outcome.contender_scores)
        if scored:
            standing.favourite = scored[0]
        if outcome.top_candidate_score is not None:
            scored.append(self._scored(_top_candidate(plan, outcome.scores), outcome.top_candidate_score))
        if scored and standing.evaluated:
            standing.best = max(scored, key=lambda each: each["reward"])
        warm_up = plan.number <= self._settings.round.warm_up
        return {"warm_up": warm_up, "steps": outcome.steps, "failure": outcome.failure, "candidates": candidates}

    def result(self) -> dict[str, Any]:
        best, favourite = self._standing.best, self._standing.favourite
        return {
            "shared_weight_id": best["id"],
            "shared_weight_score": best["score"],
            "favourite_id": favourite["id"],
            "favourite_shared_weight_score": favourite["score"],
        }

    def _all_scored(self, architectures: Genes, scores: Sequence[float | None]) -> list[dict[str, Any]]:
        pairs = zip(architectures, scores, strict=False)
        return [self._scored(genes, score) for genes, score in pairs if score is not None]


class SharedPlayer:
    """Goes on from the run's checkpoint, if it has one."""

    def __init__(self, shop: Workshop) -> None:
        self._shop, self._run = shop, shop.run
        self._latest: Outcome | None = None
        self._load()

    def play(self, plan: Round, report: Callable[[Progress], None]) -> Outcome:
        """A round that has been played already gives the same outcome, without training again.

        One that fails leaves the weights as they were before it.
        """
        if self._latest and self._latest.round == plan.number:
            return self._latest
        try:
            outcome = self._train_and_score(plan, report)
        except Exception as error:
            if not fails_alone(error):
                raise
            outcome = Outcome(plan.number, failure=cause_of(error))
        if outcome.failure:  # Only now that the error is gone is the memory free which its frames held.
            self._load()
        if self._latest or not outcome.failure:  # Untrained weights come from the seed.
            self._run.save_checkpoint("weights", asdict(outcome), self._weights.state())
            self._latest = outcome
        return outcome

    def _load(self) -> None:
        run, self._weights = self._run, self._shop.shared_weights()
        if checkpoint := run.load_checkpoint("weights"):
            with run.restoring("weights"):
                self._latest = Outcome(**checkpoint[0])
                self._weights.restore(checkpoint[1])
        elif any(entry["loss"] is not None for entry in run.each_entry("round")):
            raise run.missing_checkpoint("weights")

    def _train_and_score(self, plan: Round, report: Callable[[Progress], None]) -> Outcome:
        deadline = plan.deadline or math.inf
        if time.time() < deadline:
            self._weights.compile()
        started = time.time()
        training = self._train(plan, started + _TRAINING_SHARE * (deadline - started), report)
        contender_scores, front_scores, scores, top_score = [], [], [], None
        if training:
            contender_scores = list(self._weights.score(plan.contenders))
            examples, on_the_front = self._run.settings.round.reward_examples, len(plan.front)
            in_time = chain(plan.front, _until(deadline, plan.candidates))
            scores = list(self._weights.score(in_time, examples, turn=plan.number))
            front_scores, scores = scores[:on_the_front], scores[on_the_front:]
        if scores:
            (top_score,) = self._weights.score([_top_candidate(plan, scores)])
        return Outcome(
            round=plan.number,
            steps=round(training.done * len(plan.training)) if training else 0,
            passes=self._weights.passes,
            loss=training.loss if training else None,
            examples_per_second=training.examples_per_second if training else None,
            scores=scores,
            front_scores=front_scores,
            contender_scores=contender_scores,
            top_candidate_score=top_score,
        )

    def _train(self, plan: Round, deadline: float, report: Callable[[Progress], None]) -> Progress | None:
        stretch = math.ceil(len(plan.training) / _REPORTS_PER_ROUND)
        results: list[StepResult] = []
        started = reported = time.perf_counter()
        for result in self._weights.train(_until(deadline, plan.training)):
            results.append(result)
            if len(results) % stretch == 0:
                report(_summary(plan, len(results), results[-stretch:], reported))
                reported = time.perf_counter()
        return _summary(plan, len(results), results, started) if results else None


def _top_candidate(plan: Round, scores: Sequence[float | None]) -> Genes:
    rewards = [(score or 0.0) - penalty for score, penalty in zip(scores, plan.penalties, strict=False)]
    return plan.candidates[np.argmax(rewards)]


def _summary(plan: Round, steps: int, results: list[StepResult], since: float) -> Progress:
    loss, correct, examples = np.mean(results, axis=0).tolist()
    speed = examples * len(results) / (time.perf_counter() - since)
    return Progress(plan.number, steps / len(plan.training), loss, correct / examples, speed)


def _until(deadline: float, architectures: Iterable[Genes]) -> Iterator[Genes]:
    for genes in architectures:
        if time.time() >= deadline:
            return
        yield genes

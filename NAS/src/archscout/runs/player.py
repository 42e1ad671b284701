"""The evaluator's side of a search: trains the shared weights for a round, then scores architectures with them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict

import numpy as np

from archscout.evaluators.shared_weights import SharedWeights
from archscout.runs.rounds import Outcome, Progress, Round
from archscout.runs.workshop import Workshop
from archscout.training.trainer import StepResult
from general_controller.decisions import Genes

_REPORTS_PER_ROUND = 10
# In a round that the deadline cuts short, training leaves the rest of the time for scoring.
_TRAINING_SHARE = 0.7


class RoundPlayer:
    """Goes on from the run's checkpoint, if it has one."""

    def __init__(self, workshop: Workshop) -> None:
        self._run = run = workshop.run
        self.bench = workshop.bench(run.settings.network, run.settings.training)
        self.evaluator = SharedWeights(self.bench, run.settings.seed, run.settings.metric)
        self._latest: Outcome | None = None
        if checkpoint := run.load_checkpoint("weights"):
            self._latest = Outcome(**checkpoint[0])
            self.evaluator.restore(checkpoint[1])

    def play(self, plan: Round, report: Callable[[Progress], None]) -> Outcome:
        """A round that has been played already gives the same outcome, without training again."""
        if self._latest and self._latest.round == plan.number:
            return self._latest
        deadline = plan.deadline or math.inf
        if time.time() < deadline:
            self.bench.compile()
        started = time.time()
        training = self._train(plan, started + _TRAINING_SHARE * (deadline - started), report)
        contender_scores, rewards, top_score = [], [], None
        if training:
            contender_scores = list(self.evaluator.score(plan.contenders))
            examples = self._run.settings.round.reward_examples
            rewards = list(self.evaluator.score(_until(deadline, plan.candidates), examples, turn=plan.number))
        if rewards:
            (top_score,) = self.evaluator.score([plan.candidates[np.argmax(rewards)]])
        self._latest = Outcome(
            round=plan.number,
            steps=training.steps if training else 0,
            passes=self.evaluator.passes,
            loss=training.loss if training else None,
            examples_per_second=training.examples_per_second if training else None,
            rewards=rewards,
            contender_scores=contender_scores,
            top_candidate_score=top_score,
        )
        self._run.save_checkpoint("weights", asdict(self._latest), self.evaluator.state())
        return self._latest

    def _train(self, plan: Round, deadline: float, report: Callable[[Progress], None]) -> Progress | None:
        stretch = math.ceil(len(plan.training) / _REPORTS_PER_ROUND)
        results: list[StepResult] = []
        started = reported = time.perf_counter()
        for result in self.evaluator.train(_until(deadline, plan.training)):
            results.append(result)
            if len(results) % stretch == 0:
                report(_summary(plan.number, len(results), results[-stretch:], reported))
                reported = time.perf_counter()
        return _summary(plan.number, len(results), results, started) if results else None


def _summary(number: int, steps: int, results: list[StepResult], since: float) -> Progress:
    loss, correct, examples = np.mean(results, axis=0).tolist()
    return Progress(number, steps, loss, correct / examples, examples * len(results) / (time.perf_counter() - since))


def _until(deadline: float, architectures: Iterable[Genes]) -> Iterator[Genes]:
    for genes in architectures:
        if time.time() >= deadline:
            return
        yield genes

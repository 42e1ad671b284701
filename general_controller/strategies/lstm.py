"""The LSTM controller, trained by REINFORCE with Adam."""

import math
from dataclasses import dataclass

import numpy as np

from general_controller.decisions import DecisionSpace, Genes
from general_controller.strategies.base import Proposal, State, Strategy
from general_controller.strategies.policy import Policy, Weights

# ENAS runs Adam without momentum, so only the second moment is kept.
_ADAM_DECAY = 0.999
_ADAM_EPSILON = 1e-3

_FAVOURITE_DRAWS = 1024  # valid or not, as a valid one can take hundreds
_SMALLEST_SPREAD = 1e-9  # Rewards closer than this differ only by rounding.
_LARGEST_LOGIT_LIMIT = 20  # Keeps the exponential of a logit far from overflow.


@dataclass(frozen=True)
class LstmOptions:
    """How the controller learns. ENAS published `learning_rate=0.001, bias_rate=0, baseline_decay=0.99` and
    `normalise=False`.
    """

    batch: int = 20  # Results for each update.
    learning_rate: float = 0.002
    bias_rate: float = 0.05  # Higher, since a bias moves a score alone, where 64 weights move it together.
    baseline_decay: float = 0.0  # At 0 the baseline is the batch's own mean, which follows drifting rewards at once.
    normalise: bool = True  # Divide advantages by the batch's standard deviation.
    entropy_weight: float = 1e-4
    skip_target: float = 0.4  # Of the logit's sigmoid. Draws use the softmax, so 0.4 means 4 skips in 13.
    skip_weight: float = 0.8
    logit_limit: float = 1.5

    def __post_init__(self) -> None:
        rules = [
            ("batch", self.batch >= 1, "1 or more"),
            ("learning_rate", 0 < self.learning_rate < math.inf, "finite and above 0"),
            ("bias_rate", 0 <= self.bias_rate < math.inf, "finite and 0 or more"),
            ("baseline_decay", 0 <= self.baseline_decay < 1, "at least 0 and below 1"),
            ("entropy_weight", 0 <= self.entropy_weight < math.inf, "finite and 0 or more"),
            ("skip_target", 0 < self.skip_target < 1, "above 0 and below 1"),
            ("skip_weight", 0 <= self.skip_weight < math.inf, "finite and 0 or more"),
            ("logit_limit", 0 < self.logit_limit <= _LARGEST_LOGIT_LIMIT, f"above 0, up to {_LARGEST_LOGIT_LIMIT}"),
        ]
        for name, holds, allowed in rules:
            if not holds:
                raise ValueError(f"{name} must be {allowed}, but is {getattr(self, name)!r}.")
        if self.batch == 1 and (self.normalise or self.baseline_decay == 0):
            raise ValueError("A batch of 1 has nothing to compare with: set baseline_decay above 0 and normalise off.")


class LstmStrategy(Strategy):
    """Updates its policy whenever a batch of results has come in, whichever asks they came from."""

    def __init__(self, space: DecisionSpace, seed: int, options: LstmOptions | None = None) -> None:
        super().__init__(space, seed)
        self.options = options or LstmOptions()
        self.policy = Policy(space, self._rng, self.options.logit_limit)
        self._second_moments = {name: np.zeros_like(weight) for name, weight in self.policy.weights.items()}
        self._updates = 0
        self._baseline = 0.0
        self._told_genes: list[Genes] = []
        self._told_rewards: list[float] = []

    def sample(self, count: int) -> Genes:
        return self._draw_valid(count, self._rng)

    def favourite(self) -> Genes:
        greedy = self.policy.greedy()
        if self.space.is_valid(greedy):
            return greedy
        rng = self._side_rng()
        draws = self._as_rows(
            [*self._draw_valid(1, rng), *filter(self.space.is_valid, self.policy.draw(_FAVOURITE_DRAWS, rng))]
        )
        return draws[self.policy.follow(draws).log_probability().argmax()]

    def _draw_valid(self, count: int, rng: np.random.Generator) -> Genes:
        return self.space.draw_valid(count, lambda n: self.policy.draw(n, rng), rng)

    def _learn(self, proposal: Proposal, reward: float) -> None:
        self._told_genes.append(proposal.genes)
        self._told_rewards.append(reward)
        if len(self._told_rewards) >= self.options.batch:
            self._update(self._as_rows(self._told_genes), np.array(self._told_rewards))
            self._told_genes, self._told_rewards = [], []

    def _update(self, genes: Genes, rewards: np.ndarray) -> None:
        options = self.options
        trace = self.policy.follow(genes)
        rewards = rewards + options.entropy_weight * trace.entropy()
        self._baseline = options.baseline_decay * self._baseline + (1 - options.baseline_decay) * float(rewards.mean())
        advantages = rewards - self._baseline
        if options.normalise and (spread := rewards.std()) > _SMALLEST_SPREAD:
            advantages /= spread
        self._adam_step(self.policy.gradients(trace, advantages, options.skip_target, options.skip_weight))

    def _adam_step(self, gradients: Weights) -> None:
        self._updates += 1
        correction = math.sqrt(1 - _ADAM_DECAY**self._updates)
        for name, gradient in gradients.items():
            rate = correction * (self.options.bias_rate if name == "biases" else self.options.learning_rate)
            moment = self._second_moments[name]
            moment += (1 - _ADAM_DECAY) * (gradient * gradient - moment)
            self.policy.weights[name] -= rate * gradient / (np.sqrt(moment) + _ADAM_EPSILON)

    def _learned_state(self) -> State:
        return {
            **{f"weight_{name}": weight for name, weight in self.policy.weights.items()},
            **{f"moment_{name}": moment for name, moment in self._second_moments.items()},
            "updates": np.array(self._updates),
            "baseline": np.array(self._baseline),
            "told_genes": self._as_rows(self._told_genes),
            "told_rewards": np.array(self._told_rewards),
        }

    def _restore_learned(self, state: State) -> None:
        self.policy.weights = {name: state[f"weight_{name}"] for name in self.policy.weights}
        self._second_moments = {name: state[f"moment_{name}"] for name in self._second_moments}
        self._updates, self._baseline = int(state["updates"]), float(state["baseline"])
        self._told_genes, self._told_rewards = list(state["told_genes"]), state["told_rewards"].tolist()

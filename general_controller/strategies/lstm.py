"""The LSTM controller, trained by REINFORCE with Adam."""

import math

import numpy as np

from general_controller.decisions import DecisionSpace, Genes
from general_controller.strategies.base import State, Strategy
from general_controller.strategies.options import Options
from general_controller.strategies.policy import Policy, Weights

# ENAS runs Adam without momentum, so only the second moment is kept.
_ADAM_DECAY = 0.999
_ADAM_EPSILON = 1e-3

_FAVOURITE_DRAWS = 1024  # valid or not, as a valid one can take hundreds
_SMALLEST_SPREAD = 1e-9  # Rewards closer than this differ only by rounding.
_REPAIRS_OF_THE_FAVOURITE = 4
_PULL_OF_A_BUDGET = 0.5  # In standard deviations of the advantages.


class LstmStrategy(Strategy):
    """Updates its policy whenever a batch of results has come in, whichever asks they came from."""

    def __init__(self, space: DecisionSpace, seed: int, options: Options) -> None:
        super().__init__(space, seed, options)
        self.options = options.lstm
        self.policy = Policy(space, self._rng, self.options.logit_limit)
        self._second_moments = {name: np.zeros_like(weight) for name, weight in self.policy.weights.items()}
        self._updates = 0
        self._baseline = 0.0
        self._told_round = 0
        self._told_genes: list[Genes] = []
        self._told_rewards: list[float] = []

    def sample(self, count: int) -> Genes:
        return self._draw_valid(count, self._rng)

    def favourite(self) -> Genes:
        """The best result while all results compare. Once the evaluator has changed, the policy is the better guide."""
        if self._history and not self._round:
            return super().favourite()
        greedy = self.policy.greedy()
        if self.space.is_valid(greedy):
            return greedy
        rng = self._side_rng()
        draws = np.concatenate([self._draw_valid(1, rng), self.policy.draw(_FAVOURITE_DRAWS, rng)])
        if self.space.excess and self.space.keeps_the_rule(greedy):
            repaired, _ = self.space.repaired(np.tile(greedy, (_REPAIRS_OF_THE_FAVOURITE, 1)), rng)
            draws = np.concatenate([draws, repaired])
        likeliest = draws[np.argsort(-self.policy.follow(draws).log_probability(), kind="stable")]
        return next(filter(self.space.is_valid, likeliest))

    def _draw_valid(self, count: int, rng: np.random.Generator) -> Genes:
        return self.space.draw_valid(count, lambda n: self.policy.draw(n, rng), rng)

    def _learn(self, genes: Genes, reward: float, round_number: int) -> None:
        if round_number != self._told_round:  # Rewards of two rounds are on different levels.
            self._end_batch()
        self._told_round = round_number
        self._told_genes.append(genes)
        self._told_rewards.append(reward)
        if len(self._told_rewards) >= self.options.batch:
            self._end_batch()

    def _end_batch(self) -> None:
        if len(self._told_rewards) >= min(self.options.batch, 2):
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
        if self.space.excess:
            # A constant advantage averages out over the policy's own draws, and pulls it towards the repaired ones.
            advantages += _PULL_OF_A_BUDGET * advantages.std()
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
            "told_round": np.array(self._told_round),
            "told_genes": self._as_rows(self._told_genes),
            "told_rewards": np.array(self._told_rewards),
        }

    def _restore_learned(self, state: State) -> None:
        self.policy.weights = {name: state[f"weight_{name}"] for name in self.policy.weights}
        self._second_moments = {name: state[f"moment_{name}"] for name in self._second_moments}
        self._updates, self._baseline = int(state["updates"]), float(state["baseline"])
        self._told_round = int(state["told_round"])
        self._told_genes, self._told_rewards = list(state["told_genes"]), state["told_rewards"].tolist()

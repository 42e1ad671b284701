"""Search strategies. Each sees only a space's decisions and the rewards it is told, never a network."""

from general_controller.decisions import DecisionSpace
from general_controller.strategies.base import Proposal, Strategy
from general_controller.strategies.bayes import BayesStrategy
from general_controller.strategies.evolution import EvolutionStrategy
from general_controller.strategies.features import TooManyOptionsError
from general_controller.strategies.local import LocalStrategy
from general_controller.strategies.lstm import LstmStrategy
from general_controller.strategies.mcts import MctsStrategy
from general_controller.strategies.options import LstmOptions, Options, lstm_options
from general_controller.strategies.random import RandomStrategy
from general_controller.strategies.smbo import SmboStrategy

__all__ = ["STRATEGIES", "LstmOptions", "Proposal", "Strategy", "TooManyOptionsError", "lstm_options", "make_strategy"]

STRATEGIES: dict[str, type[Strategy]] = {
    "lstm": LstmStrategy,
    "random": RandomStrategy,
    "evolution": EvolutionStrategy,
    "local": LocalStrategy,
    "mcts": MctsStrategy,
    "smbo": SmboStrategy,
    "bayes": BayesStrategy,
}


def make_strategy(
    name: str, space: DecisionSpace, seed: int, lstm: LstmOptions | None = None, budget: int | None = None
) -> Strategy:
    """The strategy of that name, with settings that suit a `budget` of about that many results, if it is known.

    `lstm` replaces the LSTM controller's settings, and other strategies ignore it.
    """
    if name not in STRATEGIES:
        raise ValueError(f"There is no strategy named {name!r}. Choose from {', '.join(STRATEGIES)}.")
    return STRATEGIES[name](space, seed, Options.for_budget(budget, lstm))

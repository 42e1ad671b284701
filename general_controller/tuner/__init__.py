"""Strategies as NNI tuners. `StrategyTuner` is the one for anyone's experiment."""

from general_controller.tuner.base import ControllerTuner
from general_controller.tuner.strategy_tuner import StrategyTuner

__all__ = ["ControllerTuner", "StrategyTuner"]

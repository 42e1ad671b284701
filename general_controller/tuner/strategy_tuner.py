"""Any strategy as the tuner of anyone's NNI experiment."""

import json
import math
from typing import Any

import nni

from general_controller.nni_manager import ManagerClient
from general_controller.strategies import STRATEGIES, Strategy, make_strategy
from general_controller.tuner.base import ControllerTuner, Parameters, logger
from general_controller.tuner.choice_space import ChoiceSpace, as_text

_SIGNS = {"maximize": 1, "minimize": -1}
# Where half of all configurations fail, this many do in a row once in a million experiments.
_MOST_FAILURES_BEFORE_A_RESULT = 20


class StrategyTuner(ControllerTuner):
    """Searches a space of `choice` entries, and tries no configuration twice.

    It keeps the result of every configuration. From those it makes the strategy anew when the space changes, after a
    resume, and when a trial that seemed to have failed reports after all.
    """

    def __init__(self, strategy: str = "bayes", optimize_mode: str = "maximize", seed: int = 0, **unknown: Any) -> None:
        super().__init__()
        self._name, self._mode, self._seed = strategy, optimize_mode, seed
        self._manager = ManagerClient.of_this_tuner() if self._under_manager else None
        self._space: ChoiceSpace | None = None
        self._strategy: Strategy | None = None
        self._rewards: dict[str, float | None] = {}  # by the parameters' text, and None where there is no result
        self._earlier_jobs: set[str] = set()
        self._failures = 0  # since this process began, as a trial's code may have been mended before a resume
        self._guarded(self._check_arguments, unknown)

    def use_space(self, search_space: Any) -> None:
        first, self._space, self._strategy = self._space is None, ChoiceSpace(search_space), None
        if first and self._manager:
            self._recall_earlier_trials(self._manager)

    def propose(self) -> Parameters | None:
        hopeless = self._failures >= _MOST_FAILURES_BEFORE_A_RESULT and not self._results()
        if not hopeless and (parameters := self._untried()) is not None:
            return parameters
        if not self._in_flight:
            self._conclude()
        return None

    def accept(self, parameters: Any, metric: Any) -> None:
        # Before any result, such a metric is more likely the form of all than the mishap of one.
        if _number(metric) is None and not self._results():
            raise ValueError(f"A trial must report a number, or a dict with one as 'default', but one gave {metric!r}.")
        reward = self._reward(metric)
        self._failures += reward is None
        self._record(parameters, reward)

    def ended_without_result(self, parameters: Parameters) -> None:
        self.accept(parameters, None)

    def import_data(self, data: list[dict[str, Any]]) -> None:
        """A resume imports the experiment's own trials too. They are known already, and with the right parameters."""
        super().import_data([entry for entry in data if entry.get("trialJobId") not in self._earlier_jobs])

    def _check_arguments(self, unknown: dict[str, Any]) -> None:
        if unknown:
            raise ValueError(f"The tuner takes strategy, optimize_mode and seed, but not {', '.join(unknown)}.")
        for name, value, allowed in ("strategy", self._name, STRATEGIES), ("optimize_mode", self._mode, _SIGNS):
            if value not in list(allowed):
                raise ValueError(f"The tuner's {name} must be one of {', '.join(allowed)}, but is {value!r}.")
        if not isinstance(self._seed, int) or self._seed < 0:
            raise ValueError(f"The tuner's seed must be a whole number from 0, but is {self._seed!r}.")

    def _recall_earlier_trials(self, manager: ManagerClient) -> None:
        """Those that a stop interrupted count as tried, because NNI runs them again by itself."""
        trials = manager.trials()
        self._earlier_jobs = {trial.job for trial in trials}
        for trial in trials:
            if trial.metric is not None:
                self._record(trial.parameters, self._reward(nni.load(trial.metric)))
        if not self._results():  # The fault was in the trial's code, then, not in its parameters.
            self._rewards.clear()
            trials = [trial for trial in trials if trial.status in ("WAITING", "RUNNING", "ADD_RESUMED")]
        for trial in trials:
            self._record(trial.parameters, None)

    def _untried(self) -> Parameters | None:
        assert self._space, "update_search_space comes first"
        strategy = self._strategy or self._start_strategy(self._space)
        in_flight = set(map(as_text, self._in_flight.values()))  # A new strategy does not know of them.
        while proposals := strategy.ask(1):
            parameters = self._space.parameters(proposals[0].genes)
            if (text := as_text(parameters)) not in in_flight and text not in self._rewards:
                return parameters
        return None

    def _start_strategy(self, space: ChoiceSpace) -> Strategy:
        budget = self._manager.get("experiment")["params"].get("maxTrialNumber") if self._manager else None
        # With the same seed again, its first draws would all have been tried.
        self._strategy = make_strategy(self._name, space.decisions, self._seed + len(self._rewards), budget=budget)
        for text in self._rewards:
            self._tell_strategy(text)
        return self._strategy

    def _record(self, parameters: Any, reward: float | None) -> None:
        """Only the first result of a configuration counts."""
        if (text := as_text(parameters)) not in self._rewards:
            self._rewards[text] = reward
            self._tell_strategy(text)
        elif self._rewards[text] is None and reward is not None:
            self._rewards[text], self._strategy = reward, None

    def _tell_strategy(self, text: str) -> None:
        if self._space and self._strategy and (genes := self._space.genes(json.loads(text))) is not None:
            self._strategy.adopt(genes, self._rewards[text])

    def _reward(self, metric: Any) -> float | None:
        """None for NaN and infinity, and for anything that is no number."""
        number = _number(metric)
        return _SIGNS[self._mode] * number if number is not None and math.isfinite(number) else None

    def _results(self) -> dict[str, float]:
        return {text: reward for text, reward in self._rewards.items() if reward is not None}

    def _conclude(self) -> None:
        results = self._results()
        if self._failures and not results:
            raise ValueError(f"None of {self._failures} trials gave a result. The trials' stderr should say why.")
        logger.info("Every configuration of the search space has been tried, so the experiment ends.")
        if results:
            best = max(results, key=results.__getitem__)
            logger.info("The best metric is %s, with %s", _SIGNS[self._mode] * results[best], best)
        if self._manager:
            self._manager.start_no_more_trials()


def _number(metric: Any) -> float | None:
    """None if the metric has a form that NNI does not allow. A missing number is NaN."""
    try:
        number = metric["default"] if isinstance(metric, dict) else metric
        return math.nan if number is None else float(number)
    except (KeyError, TypeError, ValueError):
        return None

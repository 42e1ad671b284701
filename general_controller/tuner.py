"""A strategy's search as an NNI tuner, with the care that NNI's callbacks need."""

import logging
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from nni import NoMoreTrialError
from nni.tuner import Tuner

Parameters = dict[str, Any]

_MOST_FAILURES_IN_A_ROW = 3
_GRACE_SECONDS = 2

_logger = logging.getLogger("nni.controller")


class ControllerTuner(Tuner, ABC):
    """A subclass proposes trials and accepts their metrics. This class sees to the rest.

    NNI calls a tuner from two threads, and leaves the experiment running for ever if a call raises. Here calls take
    turns, and an error or a run of failed trials ends the experiment with its cause. NNI's parameter ids start again
    after a resume, so they are never passed on: a metric must itself say what it belongs to.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._dispatcher: Any = None
        self._unanswered: list[int] = []  # NNI does not repeat a request that has had to wait
        self._without_result: dict[int, Parameters] = {}
        self._failures_in_a_row = 0
        self._given_up = False

    @abstractmethod
    def propose(self) -> Parameters | None:
        """The next trial's parameters, or None if there is none now. It is asked again whenever a trial reports."""

    @abstractmethod
    def accept(self, metric: Any) -> None:
        """Take a trial's final metric. It may come late, twice, or from a trial that was never proposed."""

    @abstractmethod
    def account_for(self, parameters: Parameters) -> bool:
        """A trial ended with no metric. Return whether the search can go on past it, as after an assessor's stop."""

    @abstractmethod
    def trial_failed(self, in_a_row: int, last_chance: bool) -> None:
        """A trial could not be accounted for. Raise the cause if the search cannot go on, as after a `last_chance`."""

    @abstractmethod
    def give_up(self, error: Exception) -> str:
        """Clean up after an error, and return the message that NNI should show."""

    def update_search_space(self, search_space: Any) -> None:
        """The space comes from its declaration, not from NNI."""

    def generate_parameters(self, parameter_id: int, **kwargs: Any) -> Parameters:
        if self._dispatcher is None:
            # This callback's owner is the only way that a tuner has to report an error, or to answer later.
            self._dispatcher = kwargs["st_callback"].__self__
            threading.Thread(target=self._exit_when_stopped, daemon=True).start()
        with self._lock:
            if (parameters := self._guarded(self.propose)) is None:
                self._unanswered.append(parameter_id)
                raise NoMoreTrialError
            self._without_result[parameter_id] = parameters
            return dict(parameters)

    def receive_trial_result(self, parameter_id: int, parameters: Any, value: Any, **kwargs: Any) -> None:
        with self._lock:
            self._without_result.pop(parameter_id, None)
            self._failures_in_a_row = 0
        self.import_data([{"value": value}])

    def import_data(self, data: list[dict[str, Any]]) -> None:
        with self._lock:
            for entry in data:
                self._guarded(self.accept, entry["value"])
            self._answer_waiting_requests()

    def trial_end(self, parameter_id: int, success: bool, **kwargs: Any) -> None:
        with self._lock:
            if (parameters := self._without_result.pop(parameter_id, None)) is None:
                return
            if self._guarded(self.account_for, parameters):
                self._failures_in_a_row = 0
            else:
                count = self._failures_in_a_row = self._failures_in_a_row + 1
                self._guarded(self.trial_failed, count, count >= _MOST_FAILURES_IN_A_ROW)
            self._answer_waiting_requests()

    def load_checkpoint(self) -> None:
        """A subclass saves its state after every result, because NNI never calls `save_checkpoint`."""

    def _answer_waiting_requests(self) -> None:
        while self._unanswered and (parameters := self._guarded(self.propose)) is not None:
            parameter_id = self._unanswered.pop(0)
            self._without_result[parameter_id] = parameters
            self._dispatcher.send_trial_callback(parameter_id, parameters)

    def _guarded(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """The method's result, or None once the search has failed."""
        if self._given_up:
            return None
        try:
            return method(*arguments)
        except Exception as error:
            _logger.exception("The search cannot go on.")
            self._given_up, message = True, repr(error)
            try:
                message = self.give_up(error)
            finally:
                self._dispatcher.report_error(message)
            return None

    def _exit_when_stopped(self) -> None:
        """NNI waits for a busy tuner, such as one that is downloading, and then leaves it running."""
        while not self._dispatcher.stopping:
            time.sleep(0.2)
        self._lock.acquire(timeout=_GRACE_SECONDS)
        os._exit(0)

"""The care that NNI's callbacks need, for any tuner."""

import logging
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from nni import NoMoreTrialError
from nni.tuner import Tuner

from general_controller.nni_manager import TUNER_CHANNEL

Parameters = dict[str, Any]

_GRACE_SECONDS = 2

logger = logging.getLogger("nni.controller")


class ControllerTuner(Tuner, ABC):
    """A subclass proposes trials and accepts their metrics. This class sees to the rest.

    NNI calls a tuner from two threads, and leaves the experiment running for ever if a call raises. Here calls take
    turns, and an error ends the experiment with its cause; a program that calls the tuner itself gets the exception.
    NNI's parameter ids start again after a resume, so they are never passed on.
    """

    def __init__(self) -> None:
        super().__init__()
        self._under_manager = TUNER_CHANNEL in os.environ
        self._lock = threading.Lock()
        self._send_trial: Any = None  # It comes with the first request. Its owner alone can report an error.
        self._unanswered: list[int] = []  # NNI does not repeat a request that has had to wait
        self._proposed: dict[int, Parameters] = {}
        self._in_flight: dict[int, Parameters] = {}
        self._failure: str | None = None

    @abstractmethod
    def propose(self) -> Parameters | None:
        """The next trial's parameters, or None if there is none now. It is asked again after any news."""

    @abstractmethod
    def accept(self, parameters: Any, metric: Any) -> None:
        """Take a trial's final metric. It may come late, twice, or from a trial that was never proposed."""

    @abstractmethod
    def ended_without_result(self, parameters: Parameters) -> None:
        """The trial failed or was cancelled. Raise the cause if the search cannot go on."""

    def use_space(self, search_space: Any) -> None:
        """Take NNI's search space, at the start and whenever it changes."""

    def give_up(self, error: Exception) -> str:
        """Clean up after an error, and return the message that NNI should show."""
        return str(error) if isinstance(error, ValueError) else repr(error)

    def attend(self, task: Callable[[], None]) -> None:
        """For a thread of the subclass's own. The task takes its turn among NNI's calls, and counts as news."""
        with self._lock:
            self._guarded(task)
            self._answer_waiting_requests()

    def update_search_space(self, search_space: Any) -> None:
        with self._lock:
            self._guarded(self.use_space, search_space)
            self._answer_waiting_requests()

    def generate_parameters(self, parameter_id: int, **kwargs: Any) -> Parameters:
        for parameters in self.generate_multiple_parameters([parameter_id], **kwargs):
            return parameters
        raise NoMoreTrialError

    def generate_multiple_parameters(self, parameter_id_list: list[int], **kwargs: Any) -> list[Parameters]:
        with self._lock:
            if self._send_trial is None:
                self._meet_dispatcher(kwargs.get("st_callback"))
            answers = list(self._answers(parameter_id_list))
            if self._send_trial:
                self._unanswered += parameter_id_list[len(answers) :]
            return answers

    def receive_trial_result(self, parameter_id: int, parameters: Any, value: Any, **kwargs: Any) -> None:
        with self._lock:
            self._in_flight.pop(parameter_id, None)
            # When only some of a request is answered, NNI blanks its own copy of the first answer.
            self._guarded(self.accept, self._proposed.get(parameter_id, parameters), value)
            self._answer_waiting_requests()

    def import_data(self, data: list[dict[str, Any]]) -> None:
        with self._lock:
            for entry in data:
                self._guarded(self.accept, entry.get("parameter"), entry["value"])
            self._answer_waiting_requests()

    def trial_end(self, parameter_id: int, success: bool, **kwargs: Any) -> None:
        with self._lock:
            if (parameters := self._in_flight.pop(parameter_id, None)) is not None:
                self._guarded(self.ended_without_result, parameters)
                self._answer_waiting_requests()

    def load_checkpoint(self) -> None:
        """A subclass finds its own way back after a resume, because NNI never calls `save_checkpoint`."""

    def _meet_dispatcher(self, send_trial: Any) -> None:
        self._send_trial = send_trial
        if self._under_manager:
            threading.Thread(target=self._exit_when_stopped, daemon=True).start()
            self._report_failure()

    def _answers(self, parameter_ids: list[int]) -> Iterator[Parameters]:
        for parameter_id in parameter_ids:
            if (parameters := self._guarded(self.propose)) is None:
                return
            self._proposed[parameter_id] = self._in_flight[parameter_id] = parameters
            yield dict(parameters)

    def _answer_waiting_requests(self) -> None:
        for parameters in self._answers(list(self._unanswered)):
            self._send_trial(self._unanswered.pop(0), parameters)

    def _guarded(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """The method's result, or None once the search has failed."""
        if self._failure is not None:
            return None
        try:
            return method(*arguments)
        except Exception as error:
            if not self._under_manager:
                raise
            logger.exception("The search cannot go on.")
            self._failure = repr(error)
            try:
                self._failure = self.give_up(error)
            finally:
                self._report_failure()
            return None

    def _report_failure(self) -> None:
        if self._failure is not None and self._send_trial:
            self._send_trial.__self__.report_error(self._failure)

    def _exit_when_stopped(self) -> None:
        """NNI waits for a busy tuner, such as one that is downloading, and then leaves it running."""
        while not self._send_trial.__self__.stopping:
            time.sleep(0.2)
        self._lock.acquire(timeout=_GRACE_SECONDS)
        os._exit(0)

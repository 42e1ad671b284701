"""The tuner that config.yml names: the strategy's side of a search, with a trial for each round, then the model."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from archscout.console import load_keras_quietly
from archscout.errors import SearchError, UserError, describe_failure, rebuild_failure
from archscout.experiment.loopback import PUBLIC
from archscout.experiment.mailbox import FINISHING_SECONDS, Mailbox
from archscout.experiment.manager import Manager, manager_process, open_addresses
from archscout.experiment.parameters import Axes
from archscout.reports.report import leave_report, with_report
from archscout.runs.folder import Run, resume_command, save_arrays
from archscout.runs.opening import open_run
from archscout.runs.rounds import Outcome, Progress, Round
from archscout.runs.settings import make_settings
from general_controller.decisions import Genes
from general_controller.tuner import ControllerTuner

if TYPE_CHECKING:
    from archscout.runs.search import Search

_MOST_FAILURES_IN_A_ROW = 3


class SearchTuner(ControllerTuner):
    """`classArgs` are the search's settings and, if wanted, `out`: the run folder.

    The launcher instead gives `prepared`, a run that it has made already, and the time when its clock `started`.
    """

    def __init__(
        self, out: str | None = None, prepared: str | None = None, started: float | None = None, **settings: Any
    ) -> None:
        # NNI waits only so long for a tuner to start, and cannot be told of errors yet. All work waits for `propose`.
        super().__init__()
        self._out, self._prepared, self._started, self._given = out, prepared, started, settings
        self._mailbox, self._manager = Mailbox.of_this_tuner(), Manager.of_this_tuner()
        self._run: Run | None = None
        self._search: Search | None = None
        self._plan: Round | None = None
        self._due: dict[str, Any] | None = None  # the parameters of the trial that is wanted
        self._offered: int | None = None  # the round that has a trial
        self._failures_in_a_row = 0

    def propose(self) -> dict[str, Any] | None:
        if self._search is None:
            self._open()
            self._advance()
        # After a resume NNI asks for one trial too many. That request waits for the next round.
        if self._due is None or self._due["round"] == self._offered:
            return None
        self._offered = self._due["round"]
        return self._due

    def accept(self, parameters: Any, metric: Any) -> None:
        self._failures_in_a_row = 0
        if isinstance(metric, dict):
            self._take_outcome(metric.get("round"))

    def ended_without_result(self, parameters: dict[str, Any]) -> None:
        if self._account_for(parameters):
            self._failures_in_a_row = 0
            return
        # An error that the worker itself met would only come again. A process that died may do better next time.
        if failure := self._mailbox.read("failure"):
            raise rebuild_failure(failure)
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise SearchError(f"{self._failures_in_a_row} trials in a row failed. {self._last_words()}")
        self._offered = None

    def give_up(self, error: Exception) -> str:
        self._mailbox.withdraw("due")
        if self._run:
            self._run.record_failure(error)
            leave_report(self._run)
        return str(describe_failure(error)["message"])

    def _account_for(self, parameters: dict[str, Any]) -> bool:
        """Whether the search can go on past a trial that gave no metric, as after an assessor's stop."""
        if not self._is_due(number := parameters["round"]) or self._take_outcome(number):
            return True
        assert self._run and self._search
        if self._plan is None or self._run.settings.evaluator == "shared" or not self._manager.cancelled(parameters):
            return False
        from archscout.runs.stand_alone_rounds import outcome_after

        # There is no need to wait for the worker, which abandons a training as soon as a later round is due.
        checkpoints = [Progress(**report) for report in self._mailbox.reports(number)]
        self._search.record(self._plan, outcome_after(number, checkpoints, self._run.settings.round.passes, "nni"))
        self._advance()
        return True

    def _is_due(self, number: Any) -> bool:
        return self._due is not None and self._due["round"] == number

    def _take_outcome(self, number: Any) -> bool:
        """Go on to the next round, if this one is due and the worker has finished it."""
        outcome = self._mailbox.read("outcome")
        if not self._is_due(number) or outcome.get("round") != number:
            return False
        if self._search and self._plan:
            self._search.record(self._plan, Outcome(**outcome))
        self._advance()
        return True

    def _open(self) -> None:
        experiment = self._manager.get("experiment")["params"]
        if os.environ.get(PUBLIC) != "1" and (addresses := open_addresses(manager_process())):
            raise UserError(
                f"NNI's manager is open to other machines at {addresses[0]}. Stop it, and start it with the nnictl of "
                f"the environment that archscout is installed in. If you want it open, set {PUBLIC}=1."
            )
        if experiment["trialConcurrency"] != 1:
            raise UserError("One process trains on all the cores, a round at a time. Set trialConcurrency to 1.")
        os.chdir(experiment["trialCodeDirectory"])  # Paths in classArgs are meant from the config's folder.
        assessed = bool(experiment.get("assessor"))
        self._run, started = self._open_run({"round.stop_early": False} if assessed else {})
        if assessed and self._run.settings.evaluator == "shared":
            raise UserError(
                "An assessor stops architectures that train on their own, but these share their weights. "
                "Add `evaluator: stand-alone` to the tuner's classArgs, or remove the assessor."
            )
        self._mailbox.post("run", path=str(self._run.path))
        self._mailbox.withdraw("failure")

        load_keras_quietly()
        from archscout.runs.modalities import search_space
        from archscout.runs.search import Search

        space = search_space(self._run)
        self._axes = Axes(space.decisions, whole=self._run.settings.evaluator == "stand-alone")
        self._search = Search(self._run, space, started, FINISHING_SECONDS)
        self._manager.change("SEARCH_SPACE", searchSpace=self._axes.search_space())

    def _open_run(self, defaults: dict[str, Any]) -> tuple[Run, float]:
        """The run, and when its clock starts."""
        if resumed := self._mailbox.read("run"):
            return Run(Path(resumed["path"])), time.time()
        if self._prepared:
            return Run(Path(self._prepared)), self._started or time.time()
        if (settings := make_settings(defaults, self._given)).architectures:
            raise UserError("An experiment runs a search. To train given architectures, use `archscout train`.")
        run, _, started = open_run(settings, Path(self._out).expanduser() if self._out else None)
        return run, started

    def _advance(self) -> None:
        """Post the next round at once, so that the worker is busy while NNI starts that round's trial."""
        run, search, nni_limit = self._run, self._search, self._manager.limit_reached()
        assert run and search
        self._plan = self._due = None
        if "search" in run.stages_left():
            if not (limit := search.spent_budget() or nni_limit):
                plan = self._plan = search.plan_round()
                arrays = {name: part for name, part in vars(plan).items() if isinstance(part, np.ndarray)}
                facts = {name: part for name, part in vars(plan).items() if name not in arrays}
                save_arrays(self._mailbox.plan_path, facts, arrays)
                self._post(plan.number, plan.shown)
                return
            search.finish(limit)
        if run.stages_left() and not nni_limit:
            self._post(search.rounds + 1, search.best, seconds=time.time() - search.started)
            return
        if run.stages_left():
            resume = resume_command(run.path, run.settings.space)
            run.note(f"NNI's {nni_limit} left no trial to train a model. Go on with: {resume}")
        self._mailbox.withdraw("due")
        with_report(run, run.conclude(search.started))
        self._manager.start_no_more_trials()

    def _post(self, number: int, shown: Genes, **more: float) -> None:
        self._due = {"round": number, **self._axes.parameters(shown)}
        self._mailbox.post("due", round=number, **more)

    def _last_words(self) -> str:
        logs = self._mailbox.experiment_folder.glob("environments/*/trials/*/trial.stderr")
        written = [log for log in logs if log.stat().st_size]
        if not written:
            return "They wrote nothing to stderr."
        latest = max(written, key=lambda log: log.stat().st_mtime)
        return f"The last said: {latest.read_text('utf-8', 'replace').strip().rpartition(chr(10))[2]} (see {latest})"

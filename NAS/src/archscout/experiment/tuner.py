"""The tuner that config.yml names: the strategy's side of a search, with a trial for each round, then the model."""

import math
import os
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archscout.console import choose_backend, load_keras_quietly
from archscout.data.paths import expanded
from archscout.errors import UserError, describe_failure
from archscout.experiment.checks import check_experiment
from archscout.experiment.crew import Crew
from archscout.experiment.dispatch import Dispatch, Errand
from archscout.experiment.mailbox import FINISHING_SECONDS, POLL_SECONDS, Mailbox, Role
from archscout.experiment.manager import Manager
from archscout.experiment.orders import round_as_json
from archscout.experiment.parameters import Axes
from archscout.experiment.parcel import pack
from archscout.experiment.processes import LAUNCHER, keeper_process, leave_if_gone, leave_with
from archscout.experiment.relay import Relay
from archscout.reports.report import leave_report, with_report
from archscout.runs.opening import load_inputs, open_run
from archscout.runs.record.changes import check_unchanged
from archscout.runs.record.folder import Run, resume_command
from archscout.runs.searching.rounds import Outcome, Progress, Round
from archscout.runs.settings import make_settings
from general_controller.tuner import ControllerTuner

if TYPE_CHECKING:
    from archscout.runs.searching.search import Search


class SearchTuner(ControllerTuner):
    """`classArgs` are the search's settings and, if wanted, `out`: the run folder.

    The launcher instead gives `prepared`, a run that it has made already, this command's `changes` to its settings,
    and the time when its clock `started`.
    """

    _run: Run
    _crew: Crew
    _dispatch: Dispatch
    _relay: Relay

    def __init__(
        self,
        out: str | None = None,
        prepared: str | None = None,
        changes: dict[str, Any] | None = None,
        started: float | None = None,
        **settings: Any,
    ) -> None:
        # NNI waits only so long for a tuner to start, and cannot be told of errors yet. All work waits for `propose`.
        super().__init__()
        self._out, self._prepared, self._changes, self._given = out, prepared, changes or {}, settings
        self._started = started or time.time()
        self._mailbox, self._manager = Mailbox.of_this_tuner(), Manager.of_this_tuner()
        self._mailbox.clear()
        self._owners = [keeper_process().pid, *([int(os.environ[LAUNCHER])] if LAUNCHER in os.environ else [])]
        leave_with(*self._owners)
        self._held = ExitStack()  # what has to be given up at the end, while the web UI stays
        self._opened = self._ended = self._has_run = False
        self._search: Search | None = None

    def propose(self) -> dict[str, Any] | None:
        if not self._opened:
            self._opened = True
            self._open()
            self._advance()
            threading.Thread(target=self._keep_watch, daemon=True).start()
        return self._dispatch.next_trial()

    def accept(self, parameters: Any, metric: Any) -> None:
        if self._opened and isinstance(metric, dict):
            self._dispatch.trial_ended(metric.get("job"))
            self._advance()

    def ended_without_result(self, parameters: dict[str, Any]) -> None:
        self._dispatch.trial_ended(parameters["job"])
        self._advance()

    def give_up(self, error: Exception) -> str:
        self._ended = True
        with self._held:
            if self._has_run:
                self._crew.dismiss()
                self._run.record_failure(error)
                leave_report(self._run)
        return str(describe_failure(error)["message"])

    def _open(self) -> None:
        experiment, manager = self._manager.get("experiment")["params"], keeper_process()
        check_experiment(experiment, manager)
        os.chdir(experiment["trialCodeDirectory"])  # Paths in classArgs are meant from the config's folder.
        resumed = self._mailbox.read("run")
        run = self._run = self._open_run(experiment, resumed)
        if LAUNCHER not in os.environ:
            self._held.enter_context(run.locked())
        self._held.enter_context(run.assisting())
        leave_if_gone(*self._owners)  # Another command may have the run by now.
        choose_backend(run.settings.backend)
        if resumed:
            check_unchanged(run)
            run.record_retry()
        self._mailbox.post("run", path=str(run.path), changes=run.changes)

        machines = len(experiment["trainingService"].get("machineList", ()))
        self._workers = experiment["trialConcurrency"] if resumed else run.settings.workers
        self._remote, self._has_hands = bool(machines), bool(machines) or self._workers > 1
        # NNI hides the GPUs from a tuner, but not from its manager.
        self._crew = Crew(self._mailbox, self._workers if self._has_hands and not machines else 0, manager.environ())
        self._has_run = True
        if experiment.get("assessor") and run.settings.evaluator == "shared":
            raise UserError(
                "An assessor stops architectures that train on their own, but these share their weights. "
                "Add `evaluator: stand-alone` to the tuner's classArgs, or remove the assessor."
            )
        if stages := run.stages_left():  # The workers load while this process does.
            self._crew.muster(self._role_in_rounds if stages[0] == "search" else "lead")
            if stages[-1] != "search":
                self._crew.muster("lead")
        if self._workers != experiment["trialConcurrency"]:
            self._manager.change("TRIAL_CONCURRENCY", trialConcurrency=self._workers)
        self._dispatch = Dispatch(run, self._mailbox, self._manager, self._remote)
        self._relay = Relay(run.settings, self._mailbox, self._dispatch)
        if machines:
            terms = {"hands": math.ceil(self._workers / machines), "first_job": self._dispatch.next_number}
            pack(run, load_inputs(run), self._mailbox.parcel, **terms)
        if "search" in stages or (resumed and "search" in run.settings.stages):
            self._open_search()

    def _open_run(self, experiment: dict[str, Any], resumed: dict[str, Any]) -> Run:
        if resumed:
            self._started = time.time()
            return Run(Path(resumed["path"]), resumed.get("changes", {}))
        if self._prepared:
            return Run(Path(self._prepared), self._changes)
        defaults = {"workers": experiment["trialConcurrency"]}
        defaults |= {"round.stop_early": False} if experiment.get("assessor") else {}
        if (settings := make_settings(defaults, self._given)).architectures:
            raise UserError("An experiment runs a search. To train given architectures, use `archscout train`.")
        run, _, self._started = open_run(settings, expanded(self._out) if self._out else None)
        return run

    def _open_search(self) -> None:
        load_keras_quietly(self._run.settings.backend)
        from archscout.runs.modalities import search_space
        from archscout.runs.searching.search import Search

        space = search_space(self._run)
        self._axes = Axes(space.decisions, whole=self._run.settings.evaluator == "stand-alone")
        self._search = Search(self._run, space, self._started, FINISHING_SECONDS)
        self._started = self._search.started
        self._manager.change("SEARCH_SPACE", searchSpace=self._axes.search_space())

    @property
    def _role_in_rounds(self) -> Role:
        return "hand" if self._has_hands and self._run.settings.evaluator == "stand-alone" else "lead"

    def _advance(self) -> None:
        """Give out jobs as soon as there is room, so that the workers are busy while NNI starts their trials."""
        run, dispatch = self._run, self._dispatch
        if self._ended:
            return
        if self._search and "search" in run.stages_left():
            limit = self._give_rounds(self._search)
            if dispatch.out:
                return
            self._search.finish(self._search.spent_budget() or limit or "time")
        if dispatch.out:
            return
        if run.stages_left() and not (limit := dispatch.limit_reached()):
            self._give_stages()
        else:
            self._conclude(limit if run.stages_left() else None)

    def _give_rounds(self, search: "Search") -> str | None:
        """Gives NNI's own limit, if that stands in the way."""
        role, dispatch = self._role_in_rounds, self._dispatch
        alone = self._run.settings.evaluator == "stand-alone"
        while len(dispatch.out) < (self._workers if role == "hand" else 1):
            if limit := dispatch.limit_reached():
                return limit
            given = {errand.content["number"] for errand in dispatch.out}
            plan = next((each for each in search.in_flight if each.number not in given), None) or search.plan_round()
            if plan is None:
                break
            errand = Errand(
                role,
                "round",
                round_as_json(plan),
                {"round": plan.number, **self._axes.parameters(plan.shown)},
                done=partial(_record, search, plan),
                failed=partial(_record_failure, search, plan) if alone else None,
                stopped=partial(_record_stop, search, plan, self._run.settings.round.passes) if alone else None,
                listed=role == "hand" or not self._remote,
            )
            dispatch.add(errand)
        return None

    def _give_stages(self) -> None:
        """With hands, its trial waits until the shortlist and the grid no longer need all the places."""
        search, crew = self._search, self._crew
        shown = {"round": search.rounds + 1, **self._axes.parameters(search.best)} if search else {"stage": "model"}
        hands = {"count": self._workers, "share_cores": not self._remote and not crew.gpus} if self._has_hands else None
        content = {"started": self._started, "hands": hands}
        self._dispatch.add(Errand("lead", "stages", content, shown, lambda *_: None, listed=not hands))
        if self._selecting:
            crew.muster("hand")

    @property
    def _selecting(self) -> bool:
        return bool({"shortlist", "grid"} & set(self._run.stages_left()))

    def _keep_watch(self) -> None:
        while not self._ended:
            self.attend(self._look_around)
            time.sleep(2 * POLL_SECONDS)

    def _look_around(self) -> None:
        if self._ended:
            return
        dispatch = self._dispatch
        self._crew.tend()
        if stages := next((errand for errand in dispatch.out if errand.kind == "stages" and self._has_hands), None):
            if limit := self._relay.pass_on_requests():
                self._conclude(limit)
                return
            if not (stages.listed or self._remote or self._selecting):
                stages.listed = not dispatch.limit_reached()
        before = list(dispatch.out)
        dispatch.look_out()
        if dispatch.out != before:
            self._advance()

    def _conclude(self, limit: str | None) -> None:
        run, self._ended = self._run, True
        with self._held:
            self._crew.dismiss()
            for errand in list(self._dispatch.out):
                self._dispatch.drop(errand)
            if limit:
                resume = resume_command(run.path, run.settings.space)
                run.note(f"NNI's {limit} left no trial to train a model. Go on with: {resume}")
            with_report(run, run.conclude(self._started))
        self._manager.start_no_more_trials()


def _record(search: "Search", plan: Round, facts: dict[str, Any], _: dict[str, Any]) -> None:
    search.record(plan, Outcome(**facts))


def _record_failure(search: "Search", plan: Round, cause: str) -> None:
    search.record(plan, Outcome(plan.number, scores=[None], failure=cause))


def _record_stop(search: "Search", plan: Round, passes: float, results: list[dict[str, float]]) -> None:
    from archscout.runs.searching.stand_alone_rounds import outcome_after

    checkpoints = [Progress(plan.number, each["done"], each["loss"], each["default"], 0.0) for each in results]
    search.record(plan, outcome_after(plan.number, checkpoints, passes, "nni"))

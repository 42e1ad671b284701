"""The process of one trial under any of NNI's own tuners."""

import signal
from pathlib import Path

import nni

from archscout.console import choose_backend, load_keras_quietly
from archscout.errors import UserError
from archscout.experiment.other_tuners import SEARCH_SPACE, Trial
from archscout.runs.opening import with_its_function
from archscout.runs.record.folder import Run


def run_trial(folder: Path, space: str | None) -> None:
    if not (folder / SEARCH_SPACE).is_file():
        raise UserError(f"{folder} is not a run that `archscout prepare` made: it has no {SEARCH_SPACE}.")
    run = Run.named(folder)
    choose_backend(run.settings.backend)
    run = with_its_function(run, space)
    if nni.get_experiment_id() == "STANDALONE":
        raise UserError("NNI gives a trial its architecture. Make this command the trialCommand of an experiment.")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # NNI lists a trial as stopped only if its signal ends it.
    parameters = nni.get_next_parameter()
    load_keras_quietly(run.settings.backend)
    metric = Trial(run).score(parameters, nni.report_intermediate_result)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # NNI's Evolution crashes if a trial with a result ends as stopped.
    nni.report_final_result(metric)

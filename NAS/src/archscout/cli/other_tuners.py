"""The `prepare` and `trial` commands, with which NNI's own tuners drive stand-alone trials."""

import importlib.util
import json
import shlex
from pathlib import Path

import yaml

from archscout.cli.options import AsJson, RunOptions, as_keywords
from archscout.data.paths import expanded
from archscout.errors import UserError
from archscout.spaces.own import space_option


def prepare(
    data: str | None = None, /, *, trials: int | None = None, options: RunOptions | None = None, as_json: AsJson = False
) -> None:
    """Prepare a run for one of NNI's own tuners, such as TPE, and write its search space.

    Parameters
    ----------
    data
        A file, a folder with a folder for each class, or a named set such as demo, sst, demo-images or cifar10.
    trials
        How many trainings should fit in --time, one after another (16). NNI's own limits end the experiment.
    """
    # Imported late, as every command loads this module.
    from archscout.experiment.other_tuners import SEARCH_SPACE, prepare_run
    from archscout.runs.options import settings_from

    keywords = as_keywords(options)
    config, assigned = keywords.pop("config"), keywords.pop("settings")
    run = prepare_run(*settings_from(config, assigned, {"data": data, "trials": trials, **keywords}))
    own_space = space_option(run.settings.space)
    lines = {
        "searchSpaceFile": str(run.path / SEARCH_SPACE),
        "trialCommand": shlex.join(["archscout", "trial", str(run.path)]) + own_space,
    }
    if as_json:
        print(json.dumps({"run": str(run.path), **lines}))
        return
    print(f"Put these in the experiment's config:\n\n{yaml.safe_dump(lines, width=10_000, allow_unicode=True)}")
    train = shlex.join(["archscout", "train", data or "DATA", "--arch", str(run.path)]) + own_space
    print(f"Train the best trial's architecture with: {train}")


def trial(run: Path, /, *, space: str | None = None) -> None:
    """Be one trial of an NNI experiment: train the architecture that its tuner chose, and report the scores.

    Parameters
    ----------
    run
        The folder that `archscout prepare` made.
    space
        For a run over a function of your own, its FILE.py:FUNCTION again. A run folder alone never runs code.
    """
    if importlib.util.find_spec("nni") is None:
        raise UserError("NNI is not installed, and exists for x86-64 only. Use `archscout search` instead.")
    from archscout.experiment.other_trial import run_trial

    run_trial(expanded(run), space)

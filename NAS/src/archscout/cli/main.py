"""The `archscout` command."""

import signal
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Parameter

import archscout
from archscout.cli.comparing import compare
from archscout.cli.exporting import export
from archscout.cli.options import AsJson, RunOptions, as_keywords
from archscout.cli.other_tuners import prepare, trial
from archscout.cli.prediction import evaluate, predict
from archscout.cli.reporting import report
from archscout.cli.showing import show
from archscout.console import console
from archscout.errors import SearchError, UserError, cause_of
from archscout.runs.interrupts import INTERRUPTED, stop_promptly

app = App(
    name="archscout",
    help="Neural architecture search for text and image classifiers.",
    version=lambda: version("archscout"),
    default_parameter=Parameter(negative=(), show_default=False),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)


@app.command
def search(
    data: str | None = None,
    /,
    *,
    strategy: str | None = None,
    evaluator: str | None = None,
    trials: int | None = None,
    rounds: int | None = None,
    nni: bool = False,
    port: int | None = None,
    options: RunOptions | None = None,
    as_json: AsJson = False,
) -> None:
    """Search for an architecture that suits the data, then train and deliver a model.

    Parameters
    ----------
    data
        A file, a folder with a folder for each class, or a named set such as demo, sst, demo-images or cifar10.
    strategy
        lstm, bayes, evolution, local, mcts, smbo or random. The default is lstm with shared weights, and else bayes.
    evaluator
        shared (the default) scores architectures on shared weights. stand-alone trains each from scratch.
    trials
        End the search after scoring this many architectures.
    rounds
        End the search after this many rounds of training and scoring.
    nni
        Run as an NNI experiment, with its web UI.
    port
        Port of the web UI. The default is the first free one from 8080.
    """
    own: dict[str, Any] = {"strategy": strategy, "evaluator": evaluator, "trials": trials, "rounds": rounds}
    _print_result(archscout.search(data, nni=nni, port=port, **own, **as_keywords(options)), as_json)


@app.command
def train(
    data: str | None = None,
    /,
    *,
    arch: str | None = None,
    grid: bool = False,
    options: RunOptions | None = None,
    as_json: AsJson = False,
) -> None:
    """Train given architectures from scratch, and deliver a model.

    Parameters
    ----------
    data
        A file, a folder with a folder for each class, or a named set such as demo, sst, demo-images or cifar10.
    arch
        A built-in name such as ARC-I or NASNet-A, a run folder or a file. Several, with commas between,
        are joined into one model.
    grid
        Tune the hyper-parameters on validation first.
    """
    _print_result(archscout.train(data, arch=arch, grid=grid, **as_keywords(options)), as_json)


@app.command
def resume(
    run: Path,
    /,
    *,
    trials: int | None = None,
    rounds: int | None = None,
    time: str | None = None,
    until: str | None = None,
    space: str | None = None,
    workers: int | None = None,
    nni: bool = False,
    port: int | None = None,
    as_json: AsJson = False,
) -> None:
    """Go on with a run from where it stopped, or extend its search.

    Parameters
    ----------
    run
        The run folder.
    trials
        Extend the search to this many architectures in all. The later stages then run again.
    rounds
        Extend the search to this many rounds in all.
    time
        Time limit, in place of the run's own. A finished run searches further in that time.
    until
        The last stage to run: search, shortlist, grid, refit or test (the default).
    space
        For a run over a function of your own, its FILE.py:FUNCTION again. A run folder alone never runs code.
    workers
        Train this many architectures at once, in place of the run's own number.
    nni
        Go on as an NNI experiment, with its web UI.
    port
        Port of the web UI. The default is the first free one from 8080.
    """
    budgets: dict[str, Any] = {"trials": trials, "rounds": rounds, "time": time}
    result = archscout.resume(run, **budgets, until=until, space=space, workers=workers, nni=nni, port=port)
    _print_result(result, as_json)


app.command(predict)
app.command(evaluate)
app.command(export)
app.command(report)
app.command(show)
app.command(compare)
app.command(prepare)
app.command(trial)


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(lambda: app(arguments, exit_on_error=False, print_error=False))


def run_command(command: Callable[[], object]) -> None:
    """Exit with 2 for a user's mistake, 1 for a search that failed, and 130 when interrupted."""
    # Being told to stop must clean up just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stop_promptly()
    try:
        command()
    except (UserError, CycloptsError) as error:
        _exit(2, f"Error: {error}")
    except (SearchError, OSError, MemoryError) as error:
        _exit(1, f"Failed: {cause_of(error)}", *getattr(error, "__notes__", ()))
    except KeyboardInterrupt as stop:
        _exit(INTERRUPTED, "Stopped.", *getattr(stop, "__notes__", ()))


def _print_result(result: dict[str, Any], as_json: bool) -> None:
    from archscout.cli.printing import print_result  # It loads the code of runs, which `predict` should not wait for.

    print_result(result, as_json)


def _exit(status: int, *sentences: str) -> None:
    console.print(*sentences)
    sys.exit(status)

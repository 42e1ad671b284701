"""`archscout.compare`: strategies against random search on a benchmark table, as figures and a plot."""

from collections.abc import Sequence
from numbers import Integral
from os import PathLike
from typing import Any

from archscout.console import console
from archscout.errors import UserError
from archscout.evaluators.tables import SIGHTS, load_table
from archscout.reports.regret_plot import plot_place, regret_figure, save_plot
from archscout.runs.comparing import Curve, checkpoints, strategy_curve
from general_controller.strategies import STRATEGIES

_MOST_TRIALS, _MOST_SEEDS, _LAST_SEED = 10**9, 100_000, 2**32 - 1


def compare(
    table: str | PathLike[str],
    strategies: str | Sequence[str] | None = None,
    *,
    trials: int = 50,
    seeds: int = 100,
    seed: int = 0,
    sees: str | None = None,
    dataset: str | None = None,
    epochs: int | None = None,
    plot: str | PathLike[str] | None = None,
) -> dict[str, dict[str, Any]]:
    """For each strategy, its mean `regret` in points after `trials` queries, and `regret_se`.

    The options are those of the command, but there is a plot only if `plot` names a file or a folder.
    docs/compare.md lists the other keys.
    """
    names = _strategy_names(strategies)
    _check_range("--trials", trials, 1, _MOST_TRIALS)
    _check_range("--seeds", seeds, 2, _MOST_SEEDS, " A standard error needs at least two.")
    _check_range("--seed", seed, 0, _LAST_SEED)
    place = None if plot is None else plot_place(plot)
    loaded = load_table(table, dataset, epochs)
    sees = loaded.sight(sees and sees.lower())
    if len(loaded) < loaded.benchmark.architectures:
        console.print(
            f"Note: the table holds {len(loaded):,} of {loaded.benchmark.architectures:,} architectures. "
            "Only those are searched, and regret is against the best of them."
        )
    if trials > len(loaded):
        console.print(
            f"Note: the table has {len(loaded):,} architectures, so each search ends after that many queries."
        )
    queries = checkpoints(min(int(trials), len(loaded)))

    curves = {}
    for name in dict.fromkeys(["random", *names]):
        console.print(f"Running {name}: {seeds:,} seeds of {queries[-1]:,} queries")
        curves[name] = strategy_curve(loaded, name, sees, queries, range(seed, seed + seeds))
    if place:
        figure = regret_figure(curves, loaded.title, f"{seeds:,} seeds. A strategy sees {SIGHTS[sees]}.")
        try:
            console.print(f"Plot: {save_plot(figure, place)}")
        except OSError as error:  # The figures took long, and are still worth having.
            console.print(f"Note: the plot could not be written to {place.absolute()}: {error.strerror}.")

    setting = {"table": loaded.title, "best_accuracy": float(loaded.accuracies.max()) / 100, "sees": sees}
    setting |= {"trials": queries[-1], "seeds": int(seeds)}
    return {name: _figures(curves[name], curves["random"]) | setting for name in names}


def _figures(curve: Curve, random: Curve) -> dict[str, Any]:
    lead, error = curve.lead_over(random)
    return {
        "regret": curve.regret[-1],
        "regret_se": curve.regret_se[-1],
        "random_regret": random.regret[-1],
        "random_regret_se": random.regret_se[-1],
        "lead": lead,
        "lead_se": error,
        "beats_random": curve.beats(random),
        "curve": curve._asdict(),
    }


def _strategy_names(strategies: str | Sequence[str] | None) -> list[str]:
    if strategies is None:
        return list(STRATEGIES)
    given = strategies.split(",") if isinstance(strategies, str) else strategies
    names = list(dict.fromkeys(name.strip().lower() for name in given if name.strip()))
    unknown = [name for name in names if name not in STRATEGIES]
    if unknown or not names:
        problem = f"There is no strategy named {unknown[0]!r}" if unknown else "--strategies names none"
        raise UserError(f"{problem}. Choose from {', '.join(STRATEGIES)}.")
    return names


def _check_range(option: str, value: object, least: int, most: int, reason: str = "") -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise UserError(f"{option} takes a whole number from {least} to {most:,}, but got {value!r}.{reason}")

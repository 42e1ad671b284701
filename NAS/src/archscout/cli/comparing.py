"""The `compare` command."""

import json
from typing import Any

from rich.console import Console
from rich.table import Table

import archscout
from archscout.cli.options import AsJson

_ENOUGH_SEEDS = 20


def compare(
    table: str,
    /,
    *,
    strategies: str | None = None,
    trials: int = 50,
    seeds: int = 100,
    seed: int = 0,
    sees: str | None = None,
    dataset: str | None = None,
    epochs: int | None = None,
    plot: str = ".",
    as_json: AsJson = False,
) -> None:
    """Check search strategies against random search, on a table of trained architectures.

    Parameters
    ----------
    table
        A table's file, its folder, or a name: nas-bench-101, nas-bench-201, nas-bench-macro, channel-bench-resnet
        or channel-bench-mobilenet.
    strategies
        Some of lstm, bayes, evolution, local, mcts, smbo and random, with commas between. The default is all.
    trials
        Queries of the table in each search (50).
    seeds
        Searches for each strategy (100).
    seed
        The first seed (0).
    sees
        What a query gives: validation (the default where the table has it), test (the mean of the runs), or
        run (the test accuracy of one run).
    dataset
        For NAS-Bench-201: cifar10 (the default), cifar100 or imagenet16-120.
    epochs
        The schedule, where the table has several. The default is the longest.
    plot
        A .png or .svg file, a folder, or none. The default is a new regret.png in the working folder.
    """
    options: dict[str, Any] = {"trials": trials, "seeds": seeds, "seed": seed, "dataset": dataset, "epochs": epochs}
    options |= {"sees": sees, "plot": None if plot.lower() == "none" else plot}
    results = archscout.compare(table, strategies, **options)
    if as_json:
        print(json.dumps(results))
    else:
        _print_comparison(results)


def _print_comparison(results: dict[str, dict[str, Any]]) -> None:
    # Imported late, as every command loads this module.
    from archscout.evaluators.tables import SIGHTS
    from archscout.runs.comparing import CLEAR_LEAD

    first = next(iter(results.values()))
    print(f"{first['table']}: {first['trials']:,} queries, {first['seeds']:,} seeds.")
    print(f"A strategy sees {SIGHTS[first['sees']]}.\n")
    table = Table("strategy", "regret", "lead over random", "beats random", box=None, pad_edge=False)
    for name, figures in sorted(results.items(), key=lambda item: item[1]["regret"]):
        if name != "random":
            verdict = "yes" if figures["beats_random"] else "no"
            table.add_row(name, _with_error(figures, "regret"), _with_error(figures, "lead"), verdict)
    table.add_row("random", _with_error(first, "random_regret"))
    Console(markup=False, highlight=False).print(table)
    print(f"\nRegret is the points of test accuracy below the table's best, {100 * first['best_accuracy']:.2f}%.")
    print(f"± is one standard error. To beat random, a lead must be more than {CLEAR_LEAD} of them.")
    if first["seeds"] < _ENOUGH_SEEDS:
        print(f"With fewer than {_ENOUGH_SEEDS} seeds the errors are too uncertain to rely on. Raise --seeds.")


def _with_error(figures: dict[str, Any], key: str) -> str:
    return f"{figures[key]:.3f} ± {figures[f'{key}_se']:.3f}"

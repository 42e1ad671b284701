"""Runs a benchmark, and prints a line for each case. docs/benchmarks.md has the method and the current figures.

python benchmarks/run.py text-search [--json]
python benchmarks/run.py sst-search [--json]
python benchmarks/run.py small-text [--json]
"""

import argparse
import json
import sys
from pathlib import Path

import archscout
from cases import Case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=["text-search", "sst-search", "small-text"])
    parser.add_argument("--json", action="store_true", help="print JSON lines")
    parser.add_argument("--repeats", type=int, default=3, help="text-search: turns that each side takes")
    parser.add_argument(
        "--peer",
        type=Path,
        help="text-search: another PyTorch script to time, which takes `shared` or `score` and prints its rate as JSON",
    )
    parser.add_argument("--seed", type=int, default=0, help="sst-search, small-text: the search's seed")
    parser.add_argument(
        "--sets", default="ag,dbpedia,yelp,amazon,sst", help="small-text: which sets, with commas between"
    )
    parser.add_argument("--time", default="10m", help="small-text: the time for each set")
    parser.add_argument("--keep", type=Path, help="small-text: a folder to keep the files and the runs in")
    arguments = parser.parse_args()

    # Imported late, so that the process that only watches a search does not load TensorFlow.
    if arguments.name == "text-search":
        import text_search

        cases = text_search.run(arguments.repeats, arguments.peer)
    elif arguments.name == "small-text":
        import small_text

        cases = small_text.run(arguments.sets.split(","), arguments.time, arguments.seed, arguments.keep)
    else:
        import sst_search

        cases = sst_search.run(arguments.seed)
    for case in cases:
        print(json.dumps(case.as_json()) if arguments.json else describe(case), flush=True)


def describe(case: Case) -> str:
    ours, reference = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in (case.ours, case.reference))
    return f"{case.name:32} {ours:>8} against {reference:>8} {case.unit:16} {case.ratio:5.2f}x  {case.note}"


if __name__ == "__main__":
    try:
        main()
    except archscout.UserError as error:
        sys.exit(str(error))

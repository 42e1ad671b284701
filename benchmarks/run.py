"""Runs a benchmark, and prints a line for each case. docs/benchmarks.md has the method and the current figures."""

import argparse
import importlib
import json
import sys
from pathlib import Path

import archscout
from cases import Case


def main() -> None:
    options = vars(make_parser().parse_args())
    name, as_json = options.pop("name"), options.pop("json")
    # Imported late, so that a process that only watches a search does not load TensorFlow.
    for case in importlib.import_module(name.replace("-", "_")).run(**options):
        print(json.dumps(case.as_json()) if as_json else describe(case), flush=True)


def make_parser() -> argparse.ArgumentParser:
    """Each benchmark is the module of its name, and its options are the arguments of that module's `run`."""
    parser = argparse.ArgumentParser(description=__doc__)
    benchmarks = parser.add_subparsers(dest="name", required=True)

    def benchmark(name: str, about: str) -> argparse.ArgumentParser:
        own = benchmarks.add_parser(name, help=about, description=about)
        own.add_argument("--json", action="store_true", help="print JSON lines")
        return own

    search = benchmark("text-search", "shared-weight training and scoring, against PyTorch")
    long = benchmark("long-text", "shared-weight training on Yelp's reviews, against PyTorch")
    train = benchmark("text-train", "training one architecture at width 256, against PyTorch")
    cells = benchmark("image-train", "training a Nasbench and a NASNet network, against NNI's PyTorch hub")
    for own in search, long, train, cells:
        own.add_argument("--repeats", type=int, default=3, help="turns that each side takes")
    for own, modes in (search, "`shared` or `score`"), (long, "`shared`"), (train, "`fixed`"):
        about = f"another PyTorch script to time, which takes {modes} and prints its rate as JSON"
        own.add_argument("--peer", type=Path, help=about)
    train.add_argument("--architecture", help="in place of ARC-I; with --peer, the one that the peer trains")
    cells.add_argument("--space", choices=["nasbench", "nasnet"], help="only this one")
    cells.add_argument("--published", action="store_true", help="start from the published depth and width")
    cells.add_argument("--layers", type=int, help="cells in each stack")
    cells.add_argument("--width", type=int)
    cells.add_argument("--steps", type=int, default=8, help="in each turn")
    shared = benchmark("image-shared", "shared-weight search of image cells, against NNI's ENAS strategy")
    shared.add_argument("--repeats", type=int, default=3, help="rounds that each side plays")
    shared.add_argument("--layers", type=int, default=2, help="cells in each stack")
    shared.add_argument("--width", type=int, default=20, help="ours is also timed a fifth wider, for equal work")
    shared.add_argument("--steps", type=int, default=8, help="of training in each round")
    shared.add_argument("--rewards", type=int, default=4, help="candidates scored in each round")

    sst = benchmark("sst-search", "the search of NAS/config.yml under NNI")
    small = benchmark("small-text", "whole searches on five small sets, against a TF-IDF SVM")
    images = benchmark("image-search", "a whole search on images, against its own baseline, and its memory")
    photos = benchmark("small-images", "3,000 CIFAR-10 images, against AutoKeras and a pretrained backbone")
    for own in sst, small, images, photos:
        own.add_argument("--seed", type=int, default=0, help="the search's seed")
    for own, time in (small, "10m"), (images, "60m"), (photos, "10m"):
        own.add_argument("--time", default=time, help="for each search")
        own.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the files and the run folders")
    small.add_argument("--sets", type=comma_separated, help="some of ag,dbpedia,yelp,amazon,sst")
    images.add_argument("--data", default="cifar10", help="as for archscout search")
    photos.add_argument("--sides", type=comma_separated, help="some of archscout,autokeras,backbone")

    ranking = benchmark("sst-ranking", "shared-weight against stand-alone scores, and searched against random")
    ranking.add_argument("--layers", type=int, default=24)
    ranking.add_argument("--passes", type=float, default=1, help="of each stand-alone training")
    ranking.add_argument("--rounds", type=int, default=8, help="of the search")
    cost = benchmark("sst-cost", "a search within a quarter of ARC-I's multiply-adds")
    for own in ranking, cost:
        own.add_argument("--seed", type=int, default=0, help="the search's seed")
    distant = benchmark("long-range", "two-layer searches on a task that convolutions cannot learn")
    distant.add_argument("--task", choices=["match", "order"], default="match")
    distant.add_argument("--seeds", type=int, default=5)
    for own in ranking, cost, distant:
        own.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the runs")

    latency = benchmark("latency", "estimated latencies, against those of delivered models")
    latency.add_argument("--networks", type=comma_separated, help="each SPACE-LAYERS-WIDTH, as in text-4-32")
    latency.add_argument("--count", type=int, default=8, help="architectures of each")
    latency.add_argument("--seed", type=int, default=0)

    serving = benchmark("predict", "a text model's speed against all-MiniLM-L6-v2, its start-up and its memory")
    serving.add_argument("--model", type=Path, help="a model of AG's news; without it, one is searched for")
    serving.add_argument("--rows", type=int, default=1_000_000, help="for the measurement of memory")

    large = benchmark("large-text", "preparing and training on a generated file as large as Amazon's reviews")
    large.add_argument("--rows", type=int, default=3_600_000)
    large.add_argument("--vectors", default="auto", help="as for archscout train")

    paths = benchmark("paths", "every path through each interface, and its growth at ten times each size")
    paths.add_argument("--parts", type=comma_separated, help="some of texts,images,rows,tokens,classes,layers,pixels")
    shares = benchmark("time-shares", "where a default search's time goes, and how soon a second one trains")
    shares.add_argument("--data", default="ag", help="one of small-text's sets")
    shares.add_argument("--time", dest="limit", default="10m", help="for each search")
    shares.add_argument("--interfaces", type=comma_separated, help="some of in-process,nni")
    shares.add_argument("--seed", type=int, default=0, help="the search's seed")
    for own in paths, shares:
        own.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the files and the run folders")

    kills = benchmark("kills", "runs that are killed at random moments and resumed, against unbroken ones")
    kills.add_argument("--kills", type=int, default=50)
    kills.add_argument("--seed", type=int, default=0, help="of the moments")
    benchmark("endurance", "memory and disk over many tiny trials").add_argument("--trials", type=int, default=1000)
    workers = benchmark("workers", "two one-core workers against one")
    workers.add_argument("--time", default="100s", help="for each search")
    workers.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the runs")

    tables = benchmark("strategies", "the strategies on four tables, against Optuna's TPE and random search")
    tables.add_argument("--seeds", type=int, default=100, help="searches for each strategy and table")
    tables.add_argument("--parts", type=comma_separated, help="some of tpe,noisy,random,speed")
    return parser


def comma_separated(names: str) -> list[str]:
    return names.split(",")


def describe(case: Case) -> str:
    ours, reference = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in (case.ours, case.reference))
    return f"{case.name:43} {ours:>8} against {reference:>8} {case.unit:16} {case.ratio:5.2f}x  {case.note}"


if __name__ == "__main__":
    try:
        main()
    except archscout.UserError as error:
        sys.exit(str(error))

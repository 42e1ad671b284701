"""A whole search with default settings on five small sets, given as users' files, against a tuned TF-IDF SVM."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from archscout import UserError
from archscout.data.cache import data_folder
from archscout.data.named import sst
from archscout.data.named.trees import read_trees
from cases import ARCHSCOUT, Case, with_cost
from commands import printed_by, working_folder

# Test accuracy of LinearSVC on word 1-2-gram and character 2-5-gram TF-IDF, with C chosen by cross-validation.
SVM_ACCURACY = {"ag": 88.8, "dbpedia": 96.8, "yelp": 53.1, "amazon": 46.4, "sst": 43.8}
SAMPLES = {
    "ag": "ag_news_csv/train_sample.csv",
    "dbpedia": "dbpedia_csv/sample.csv",
    "yelp": "yelp_review_full_csv/train_sample.csv",
    "amazon": "amazon_review_full_csv/train_sample.csv",
}
UNIT = "% of test"

Rows = list[Sequence[str]]


def run(sets: list[str] | None, time: str, seed: int, keep: Path | None) -> Iterator[Case]:
    sets = sets or list(SVM_ACCURACY)
    if unknown := set(sets) - set(SVM_ACCURACY):
        raise UserError(f"There is no small set named {unknown.pop()!r}. Choose from: {', '.join(SVM_ACCURACY)}.")
    cases, networks = [], []
    with working_folder(keep) as scratch:
        # All are written first, so that a missing file does not show only after half an hour.
        files = {name: write_files(name, scratch) for name in sets}
        for name, (train, test) in files.items():
            options = "--test", test, "--time", time, "--seed", str(seed), "--out", Path(scratch, f"{name}-{seed}")
            result = printed_by(ARCHSCOUT, "search", train, *options, "--json")
            cases.append(Case(name, 100 * result["test_accuracy"], SVM_ACCURACY[name], UNIT, describe(result)))
            networks.append(100 * result["network_test_accuracy"])
            yield cases[-1]
    ours, reference = fmean(case.ours for case in cases), fmean(case.reference for case in cases)
    worst = min(case.ours - case.reference for case in cases)
    note = f"{ours - reference:+.2f} points, {worst:+.2f} on the worst set; network alone {fmean(networks):.1f}"
    yield Case(f"mean of {len(cases)}", ours, reference, UNIT, note)


def describe(result: dict[str, Any]) -> str:
    accuracies = {"network alone": result["network_test_accuracy"]}
    for member in result["members"]:
        if member["kind"] == "ngrams":
            accuracies["n-grams alone"] = member["test_accuracy"]
    accuracies["the run's baseline"] = result["baseline"]["test_accuracy"]
    figures = ", ".join(f"{name} {100 * accuracy:.1f}" for name, accuracy in accuracies.items())
    return with_cost(figures, result)


def write_files(name: str, folder: Path) -> list[Path]:
    """The training file and the test file."""
    paths = [folder / f"{name}-{part}.csv" for part in ("train", "test")]
    for path, rows in zip(paths, train_and_test(name), strict=True):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    return paths


def train_and_test(name: str) -> tuple[Rows, Rows]:
    if name == "sst":
        return sentences("train"), sentences("test")
    rows = read_rows(SAMPLES[name])
    if name == "ag":
        return rows, read_rows("ag_news_csv/test.csv")
    return [row for number, row in enumerate(rows, 1) if number % 5], rows[4::5]


def sentences(part: str) -> Rows:
    trees = read_trees(sst.locate_part(part), phrases=False)
    return [("text", "label"), *((text, sst.LABEL_NAMES[label]) for text, label in trees)]


def read_rows(name: str) -> Rows:
    if not (folder := data_folder()) or not (folder / name).is_file():
        raise UserError(f"This benchmark reads {name}. Set ARCHSCOUT_DATA to the folder that holds it.")
    with (folder / name).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))

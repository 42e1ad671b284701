"""Made-up data and runs for tests of the pipeline."""

import csv
import time

import numpy as np

from archscout.runs.modality import Inputs
from archscout.runs.record.folder import Run
from archscout.runs.searching.rounds import Outcome
from archscout.runs.searching.search import Search
from archscout.runs.settings import make_settings
from text_networks import small_space
from texts import keyword_corpus

CORPUS = keyword_corpus()
INPUTS = Inputs(None, CORPUS, "")  # The search and the selection read only the corpus.
KEYWORDS = {"10": "splendid", "2": "dreadful", "spam": "lottery"}


def keyword_run(folder, *layers):
    about_data = {"labels": CORPUS.label_names, "vector_width": CORPUS.vectors.shape[1], "notes": []}
    about_data["typical_length"] = 6
    return Run.create(make_settings({"data": "demo"}, *layers), folder, CORPUS.name, architectures=[], **about_data)


def outcome_of(plan, scores, contender_scores, top, front_scores=()):
    return Outcome(plan.number, len(plan.training), 1.0, 1.0, 1.0, scores, front_scores, contender_scores, top)


def search_without_training(run, score, space=None):
    """Finish the run's search, with `score(genes)` in place of shared weights."""
    search = Search(run, space or small_space(layers=run.settings.network.layers), time.time(), 0)
    while not (limit := search.spent_budget()):
        plan = search.plan_round()
        scores, contenders, front = (list(map(score, rows)) for rows in (plan.candidates, plan.contenders, plan.front))
        top = scores[np.argmax(np.subtract(scores, plan.penalties))]
        search.record(plan, outcome_of(plan, scores, contenders, top, front))
    search.finish(limit)


def untimed(entry):
    return {name: value for name, value in entry.items() if name not in ("seconds", "examples_per_second")}


def messages(count, seed=0):
    """Texts and labels. A keyword tells the label, but one text in six has none, so no model is faultless."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(KEYWORDS), count).tolist()
    words = (
        [KEYWORDS[label]] * (rng.random() > 1 / 6) + [f"w{n}" for n in rng.integers(60, size=4)] for label in labels
    )
    return [" ".join(rng.permutation(each)) for each in words], labels


def write_csv(path, texts, labels):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])
    return path

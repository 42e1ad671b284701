"""The last stage, and the only one that reads the test split: the delivered models and the baseline, scored once."""

from functools import partial
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from archscout.data.datasets import SearchData, load_test
from archscout.data.examples import Examples
from archscout.evaluators.baseline import Baseline, seconds_per_size
from archscout.models.classifier import Classifier
from archscout.runs.record.changes import check_data
from archscout.runs.record.folder import Run
from archscout.runs.record.mistakes import save_mistakes
from archscout.training.metrics import accuracy, macro_f1

_TIMED_SIZE = 50_000
# A test split of up to this many characters or pixels is scored whole, whatever the time.
_ALWAYS_WHOLE = {"text": 2_000_000, "images": 11_000_000}


def score_on_test(run: Run, data: SearchData, baseline: Baseline, seconds: float) -> dict[str, Any]:
    """If the whole split would take longer than `seconds`, a random part is scored."""
    about_baseline = {
        "name": baseline.name,
        "validation_accuracy": accuracy(data.validation.labels, baseline.validation_predictions),
        "validation_macro_f1": macro_f1(data.validation.labels, baseline.validation_predictions),
        "test_accuracy": None,
        "examples": baseline.rows_used,
    }
    if baseline.rows_used < baseline.rows_available:
        run.note(f"The baseline learnt from {baseline.rows_used:,} of {baseline.rows_available:,} examples.")
    check_data(run)  # A file that changed during the run would be split anew, with training examples in its test.
    if (whole := load_test(run.settings.source)) is None:
        return {"baseline": about_baseline, "test_examples": 0}

    models = [Classifier.load(run.model_path(repeat)) for repeat in range(run.settings.runs)]
    test, least = whole, _ALWAYS_WHOLE[data.kind]
    if whole.size > least:
        ours = seconds_per_size(partial(_predictions, models[0]), data.validation.sample(_TIMED_SIZE))
        pace = baseline.seconds_per_size + len(models) * ours
        test = whole.sample(int(np.clip(seconds / pace, least, whole.size)))
    if len(test) < len(whole):
        run.note(f"There was time to score only {len(test):,} of {len(whole):,} test examples, drawn at random.")

    predictions, confidences = zip(*(_predictions(model, test) for model in models), strict=True)
    delivered, linear = predictions[0][:, 0], baseline.predict(test)
    save_mistakes(run, test, delivered, confidences[0])
    figures = _figures(test, [each[:, 0] for each in predictions])
    members = [
        member | _figures(test, [each[:, column] for each in predictions])
        for column, member in enumerate(run.findings()["members"], 1)
    ]
    return {
        **figures,
        "test_accuracy_interval": _interval(figures["test_accuracy"], len(test)),
        "test_examples": len(test),
        "network_test_accuracy": members[0]["test_accuracy"],
        "members": members,
        "baseline": about_baseline | _figures(test, [linear]) | {"p_value": _p_value(test, delivered, linear)},
    }


def _predictions(model: Classifier, examples: Examples) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """A row for each example, of the model's class and then each member's; and the probability of the model's class."""
    classes, confidences = [], []
    for joint, members in map(model.outputs, examples.chunks()):
        classes.append(np.column_stack([joint.argmax(-1), members.argmax(-1)]))
        confidences.append(joint.max(-1))
    return np.concatenate(classes), np.concatenate(confidences)


def _interval(share: float, examples: int) -> list[float]:
    """Wilson's, at 95%. Unlike the usual plus-or-minus, it holds on small test sets and near 100%."""
    return list(map(float, binomtest(round(share * examples), examples).proportion_ci(method="wilson")))


def _p_value(test: Examples, ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    """McNemar's exact test: if both are as good, an example that only one gets right is as likely to be either's."""
    wins = (ours == test.labels)[(ours == test.labels) != (theirs == test.labels)]
    return float(binomtest(int(wins.sum()), len(wins)).pvalue) if len(wins) else 1.0


def _figures(test: Examples, runs: list[NDArray[Any]]) -> dict[str, Any]:
    accuracies = [accuracy(test.labels, predicted) for predicted in runs]
    means = {"test_accuracy": fmean(accuracies), "test_macro_f1": fmean(macro_f1(test.labels, each) for each in runs)}
    return means | ({"test_accuracy_std": stdev(accuracies), "test_accuracies": accuracies} if len(runs) > 1 else {})

"""The commands that use a trained model."""

import json
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archscout.cli.options import AsJson
from archscout.console import console

if TYPE_CHECKING:
    from archscout.models.file_prediction import Answer


def predict(
    model: Path,
    input: str | None = None,
    /,
    *,
    out: Path | None = None,
    text: list[str] | None = None,
    encoding: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Classify texts or images with a trained model.

    Parameters
    ----------
    model
        A model folder or a run folder.
    input
        A file or a folder. With - or nothing, each line of standard input is a text, or an image's path.
    out
        Write a CSV file, with the input's columns beside the prediction.
    text
        The text column's name, or its number from 1. Repeat it to join several.
    encoding
        The encoding of a text file (UTF-8).
    """
    from archscout.models.classifier import Classifier, text_columns
    from archscout.models.file_prediction import predict_file, predict_to_csv

    classifier, columns = Classifier.load(model), text_columns(text, encoding)
    source = None if input is None or input == "-" else Path(input)
    if source is None and sys.stdin.isatty():
        console.print(f"Type one {classifier.intake.stdin_line} on each line, and end with Ctrl-D.")
    show = partial(_print_answers, labels=classifier.labels, as_json=as_json)
    if out:
        rows = predict_to_csv(classifier, source, columns, out, on_chunk=show if as_json else None)
        console.print(f"Wrote {rows:,} {'prediction' if rows == 1 else 'predictions'} to {out}.")
        return
    for answers in predict_file(classifier, source, columns):
        if not show(answers):
            break


def evaluate(
    model: Path,
    data: str,
    /,
    *,
    text: list[str] | None = None,
    label: str | None = None,
    encoding: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Score a trained model on labelled texts or images.

    Parameters
    ----------
    model
        A model folder or a run folder.
    data
        A file, a folder, or the name of a data set, whose test split is then used.
    text
        The text column's name, or its number from 1. Repeat it to join several.
    label
        The label column's name or number.
    encoding
        The encoding of a text file (UTF-8).
    """
    from archscout.models.classifier import Classifier

    scores = Classifier.load(model).evaluate(data, text=text, label=label, encoding=encoding)
    _print_lines([json.dumps(scores)] if as_json else _score_lines(scores))


def _print_answers(answers: "Sequence[Answer]", labels: Sequence[str], as_json: bool) -> bool:
    return _print_lines([_json_line(answer, labels) if as_json else _line(answer) for answer in answers])


def _json_line(answer: "Answer", labels: Sequence[str]) -> str:
    probabilities = dict(zip(labels, answer.probabilities.tolist(), strict=True))
    return json.dumps({"label": answer.label, "probabilities": probabilities, **answer.names})


def _line(answer: "Answer") -> str:
    return "\t".join([_one_line(answer.label), f"{answer.probability:.4f}", *map(_one_line, answer.names.values())])


def _score_lines(scores: dict[str, Any]) -> list[str]:
    return [
        f"Accuracy {scores['accuracy']:.4f} and macro-F1 {scores['macro_f1']:.4f} on {scores['examples']:,} examples.",
        "",
        "precision  recall     F1   examples  label",
        *(
            f"{row['precision']:9.3f}{row['recall']:8.3f}{row['f1']:7.3f}{row['examples']:11,}  {_one_line(label)}"
            for label, row in scores["classes"].items()
        ),
    ]


def _one_line(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which could not be printed."""
    return " ".join(text.splitlines()).encode(errors="backslashreplace").decode()


def _print_lines(lines: Sequence[str]) -> bool:
    """False once the reader has left, as `head` does."""
    try:
        print("".join(f"{line}\n" for line in lines), end="", flush=True)
    except BrokenPipeError:
        # Python flushes stdout again at exit, which would fail aloud.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True

"""Results for people to read, on stdout."""

import json
import shlex
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from archscout.reports.wording import SCORES, VERDICTS, member_name
from archscout.runs.record.folder import resume_command
from archscout.spaces.own import space_option


def print_result(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result))
        return
    costs = f"{result['parameters']:,} parameters, {result['multiply_adds']:,} multiply-adds"
    print(f"Architecture {result['architecture_id']} ({costs}):")
    print(result["architecture"])
    if "shared_weight_score" in result:
        print(
            f"The search scored {result['evaluated']:,} architectures. Its best shared-weight score, "
            f"{result['shared_weight_score']:.3f}, is not a trained model's accuracy."
        )
    elif "stand_alone_score" in result:
        print(
            f"The search trained {result['evaluated']:,} architectures. "
            f"The best scored {result['stand_alone_score']:.3f} on validation."
        )
    if "against_random" in result:
        _print_evidence(result["against_random"])
    _print_front(result)
    if result["model"]:
        _print_scores(result)
        size, latency = decimal(result["model_bytes"]), result["latency_ms"]
        rounded = " with int8 weights" if result.get("model_weights") == "int8" else ""
        print(f"Model: {result['model']} ({size}{rounded}, {latency:.2g} ms for one example)")
        print(f"Use it with: archscout predict {shlex.quote(result['model'])} FILE")
    elif result["validation_accuracy"] is not None:
        print(f"Trained from scratch, its validation accuracy is {result['validation_accuracy']:.3f}.")
    for note in result["notes"]:
        print(f"Note: {note}")
    if result["report"]:
        print(f"Report: {result['report']}")
    device = f", on {result['device']}" if "device" in result else ""
    print(f"Run folder: {result['run']} ({result['seconds']:.0f} s{device})")
    if result["stage"] != "test":
        resume = resume_command(result["run"], result["space"])
        print(f"The last stage was {result['stage']}. Go on with: {resume}")


def _print_evidence(evidence: dict[str, Any]) -> None:
    groups = [
        f"{len(group['architectures'])} {name} averaged {group['validation_accuracy']:.3f} "
        f"(log loss {group['validation_loss']:.3f})"
        for name in ("searched", "random")
        if (group := evidence[name])["architectures"]
    ]
    chance = f" (p = {evidence['p_value']:.2g}, by {evidence['measure']})" if evidence["p_value"] else ""
    print(f"{VERDICTS[evidence['verdict']]}{chance}.")
    if len(groups) > 1:
        print(f"Trained alike and scored on validation, {' and '.join(groups)}.")


def _print_front(result: dict[str, Any]) -> None:
    if len(front := result.get("trained_front") or result["front"]) < 2:
        return
    chosen_by = f"validation_{result['metric']}".replace("-", "_")
    score = next(key for key in (chosen_by, *SCORES) if key in front[0])
    headings = "Accuracy-cost front", SCORES[score], "parameters", "multiply-adds", "estimated ms"
    table = Table(*headings, box=None, pad_edge=False)
    for point in front:
        counts = (f"{point[name]:,}" for name in ("parameters", "multiply_adds"))
        table.add_row(point["folder"], f"{point[score]:.3f}", *counts, f"{point['latency_ms']:.2g}")
    _print_table(table)
    cheapest = shlex.quote(str(Path(result["run"], front[0]["folder"])))
    print(f"Train a point with: archscout train DATA --arch {cheapest}{space_option(result['space'])}")


def _print_table(table: Table) -> None:
    print()
    Console(markup=False, highlight=False, emoji=False, width=160).print(table)


def _print_scores(result: dict[str, Any]) -> None:
    columns = {"validation accuracy": "validation_accuracy", "test accuracy": "test_accuracy"}
    if result["metric"] == "macro-f1":
        columns |= {"validation macro-F1": "validation_macro_f1", "test macro-F1": "test_macro_f1"}
    runs = result.get("test_accuracies")
    rows = [(f"Model (test: mean of {len(runs)} runs)" if runs else "Delivered model", result)]
    if len(result["members"]) > 1:
        rows += [(f"  {member_name(each)} alone", each) for each in result["members"]]
    if "baseline" in result:
        rows.append((result["baseline"]["name"], result["baseline"]))
    table = Table("", *columns, box=None, pad_edge=False)
    for name, figures in rows:
        table.add_row(name, *(_figure(figures, key) for key in columns.values()))
    _print_table(table)
    tested = f" The test has {result['test_examples']:,} examples." if result.get("test_examples") else ""
    spread = f" ± is the standard deviation of {len(runs)} runs." if runs else ""
    print(f"Choices were made on validation, so only the test is an unbiased measure.{tested}{spread}\n")


def _figure(figures: dict[str, Any], key: str) -> str:
    spread = f" ± {figures[f'{key}_std']:.3f}" if f"{key}_std" in figures else ""
    return "-" if figures.get(key) is None else f"{figures[key]:.3f}{spread}"

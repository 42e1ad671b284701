"""Gathers what the page shows, and fills in its templates."""

import shlex
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich.filesize import decimal

from archscout.errors import UserError
from archscout.reports import wording
from archscout.reports.drawing import svg
from archscout.reports.report import plots
from archscout.reports.report.confusion import confusion_of
from archscout.reports.report.preferences import preferences_of
from archscout.runs.record.decisions import load_decisions
from archscout.runs.record.folder import Run, resume_command
from archscout.runs.record.mistakes import load_mistakes
from archscout.runs.settings import STAGES
from archscout.runs.settings.quantities import format_duration
from archscout.spaces.architectures import from_notation
from archscout.spaces.own import space_option
from general_controller.decisions import ArchitectureError


def render(run: Run) -> str:
    settings, result = run.settings, run.findings()
    rounds = [entry for entry in run.entries("round") if entry["candidates"]]
    trained = list(map(settings.without_unused, run.entries("trained")))
    decisions = load_decisions(run)
    extended = run.entries("extension")  # Until its own test, the stored mistakes are of the earlier model.
    mistakes = load_mistakes(run) if result.get("stage") == "test" or not extended else None
    genes = [candidate["genes"] for entry in rounds for candidate in entry["candidates"]]
    template = _environment().get_template("report.html")
    page = template.render(
        settings=settings,
        result=result,
        names={"run": run.path.name, "data": Path(settings.data).name, "space": Path(settings.space).name},
        labels=run.start["labels"],
        latest=run.latest_entry(),
        rounds=rounds,
        trained=trained,
        drawings=_drawings(run, result),
        progress=plots.progress(rounds, settings),
        preferences=preferences_of(decisions, genes) if decisions else None,
        fronts=plots.fronts(rounds, trained, result, settings),
        mistakes=mistakes,
        confusion=confusion_of(mistakes["confusion"], list(mistakes["classes"])) if mistakes else None,
        resume=resume_command(run.path, settings.space),
        repeat=_repeat_command(run, result.get("stage")),
    )
    # A path may hold bytes that are not text.
    return page.encode("utf-8", "replace").decode()


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["wording"] = wording
    environment.filters |= {
        "percent": lambda share: "\N{EN DASH}" if share is None else f"{share:.1%}",
        "score": lambda score: "\N{EN DASH}" if score is None else f"{score:.3f}",
        "number": "{:,}".format,
        "rough": lambda value: f"{float(f'{value:.2g}'):g}",  # two digits, and 120 in place of 1.2e+02
        "bytes": decimal,
        "duration": format_duration,
    }
    return environment


def _drawings(run: Run, result: dict[str, Any]) -> list[dict[str, str]]:
    """Every given architecture, or else the best so far."""
    architectures = run.start["architectures"]
    if not architectures and (best := run.path / "architecture.txt").exists():
        architectures = [{"name": "", "notation": result.get("architecture") or best.read_text("utf-8")}]
    try:
        read = [from_notation(run.settings.space, each["notation"]) for each in architectures]
    except ArchitectureError as error:
        raise UserError(f"{run.path / 'architecture.txt'} is damaged. {error} Restore it, or delete it.") from error
    return [each | {"svg": Markup(svg(found))} for each, found in zip(architectures, read, strict=True)]


def _repeat_command(run: Run, reached: str | None) -> str:
    settings = run.settings
    words = ["archscout", "train" if settings.architectures else "search", "--config", str(run.path / "settings.yml")]
    if reached in STAGES[STAGES.index(settings.until) + 1 :]:  # It was resumed.
        words += ["--until", reached]
    for name, value in run.extended_budgets().items():
        words += ["--set", f"{name}={value or 'null'}"]
    if (run.path / "nni.yml").exists():
        words.append("--nni")
    return shlex.join(words) + space_option(settings.space)

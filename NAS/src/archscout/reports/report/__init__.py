"""`report.html`: one self-contained page about a run, made from its folder alone."""

from os import PathLike
from pathlib import Path
from typing import Any

from archscout.console import console
from archscout.errors import UserError, describe_failure
from archscout.files import write_json, write_text
from archscout.runs.record.folder import Run

_FILE = "report.html"


def report(run: str | PathLike[str]) -> Path:
    """Write the run's report.html anew, and give its path. The run may be finished, stopped, failed or still going."""
    stored = Run.named(run)
    from archscout.reports.report.page import render  # Slow, so a run's start and its usage errors do without.

    page, path = render(stored), stored.path / _FILE
    try:
        write_text(path, page)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Copy the run to a folder you can write in.") from error
    return path


def leave_report(run: Run) -> str | None:
    """For the end of a run, whose result or error matters more than any failure here. Gives the path, if written."""
    try:
        return str(report(run.path))
    except Exception as error:
        console.print(f"Note: the report could not be written: {describe_failure(error)['message']}")
        return None


def with_report(run: Run, result: dict[str, Any]) -> dict[str, Any]:
    """Write the report of a run that has concluded, and so has stored its result. Then name it in that result."""
    if path := leave_report(run):
        result = result | {"report": path}
        write_json(run.result_path, result)
    return result

"""More budget for a run's search. One line of the journal says so, and from then on the later stages are undone."""

from dataclasses import replace
from typing import Any

from archscout.errors import UserError
from archscout.runs.record.changes import check_settings
from archscout.runs.record.folder import BUDGETS, Run, resume_command


def extension_for(run: Run, trials: int | None, rounds: int | None, time: str | None) -> dict[str, Any] | None:
    """The search's new budgets, or None if these options only ask for the run to go on.

    Counts are totals, and replace both of the run's. A time is for this command, so with stages left it is theirs.
    """
    settings, counted = run.settings, trials is not None or rounds is not None
    same_counts = (trials, rounds) == (settings.trials, settings.rounds)
    if (run.stages_left() and (same_counts or not counted)) or not (counted or time):
        return None
    if settings.architectures:
        raise UserError(f"{run.path} trained given architectures, so it has no search to extend. Train them anew.")
    wanted = replace(run, changes={"trials": trials, "rounds": rounds, "time": time or settings.time}).settings
    evaluated = [entry["evaluated"] for entry in run.each_entry("round")]
    for name, total, done in ("trials", trials, max(evaluated, default=0)), ("rounds", rounds, len(evaluated)):
        if total and total <= done:
            if same_counts:  # The command that extended it has been given again.
                return None
            raise UserError(f"The search has had {done:,} {name} already, and --{name} is the total. Give more.")
    if run.findings().get("ended_by") == "space":
        raise UserError("The search has tried every architecture that there is, so it cannot be extended.")
    return {name: getattr(wanted, name) for name in BUDGETS}


def extended(run: Run, budgets: dict[str, Any]) -> Run:
    run.journal().add("extension", **budgets)
    run = replace(run)  # It reads its settings anew.
    check_settings(run)  # The line has voided the notes of any edits.
    return run


def how_to_extend(run: Run) -> str:
    if run.settings.architectures:
        return ""
    command = resume_command(run.path, run.settings.space)
    return f"To search further, give a time, or a higher total of --trials or --rounds: {command} --time 10m"

"""`decisions.json`: what the journal's genes mean, so that they can be read without building the space."""

from dataclasses import asdict

from archscout.runs.record.folder import Run
from general_controller.decisions import Decision, DecisionSpace

_NAME = "decisions"


def save_decisions(run: Run, space: DecisionSpace) -> None:
    run.save_json(_NAME, {"decisions": list(map(asdict, space.decisions))})


def load_decisions(run: Run) -> DecisionSpace | None:
    """Without the space's rules, which are code. None if no search has begun."""
    if (stored := run.load_json(_NAME)) is None:
        return None
    return DecisionSpace(
        [
            Decision(
                each["name"],
                each["kind"],
                tuple(each["options"]),
                tuple(each["anchors"]),
                tuple(map(tuple, each["when"])),
            )
            for each in stored["decisions"]
        ]
    )

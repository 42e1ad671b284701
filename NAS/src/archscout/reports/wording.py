"""Words that the printed result and the report share."""

from collections.abc import Mapping
from typing import Any

VERDICTS = {
    "better": "The search beat random architectures by more than noise",
    "within noise": "The search did not beat random architectures by more than noise",
    "worse": "The search did worse than random architectures",
    "too few": "Too few architectures were trained to tell whether the search beat random ones",
}
SCORES = {
    "validation_accuracy": "validation accuracy",
    "validation_macro_f1": "validation macro-F1",
    "shared_weight_score": "shared-weight score",
    "stand_alone_score": "stand-alone score",
}


def grid_point(figures: Mapping[str, Any]) -> list[str]:
    return [f"{name} {figures[name]:g}" for name in ("width", "rate", "dropout", "l2") if name in figures]


def member_name(member: Mapping[str, Any]) -> str:
    details = ", ".join([*grid_point(member), f"share {member['share']:.2f}"])
    return f"{member['name']} ({details})"

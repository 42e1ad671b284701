"""What the benchmarks share: the command that they run, and a line of their results."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ARCHSCOUT = Path(sys.executable).with_name("archscout")
SST_RECIPE = Path(__file__).with_name("sst-recipe.yml")


@dataclass(frozen=True)
class Case:
    name: str
    ours: float
    reference: float
    unit: str
    note: str = ""
    lower_is_better: bool = False

    @property
    def ratio(self) -> float:
        """Above 1 is better."""
        return self.reference / self.ours if self.lower_is_better else self.ours / self.reference

    def as_json(self) -> dict[str, object]:
        figures = {"ours": self.ours, "reference": self.reference, "ratio": self.ratio}
        return {"case": self.name, **figures, "unit": self.unit, "note": self.note}


def with_cost(note: str, result: dict[str, Any]) -> str:
    return f"{note}; {result['seconds']:.0f} s, {result['model_bytes'] / 1e6:.1f} MB"

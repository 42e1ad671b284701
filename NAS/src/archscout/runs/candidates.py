"""What the shortlist and the grid train, and what is kept of each training."""

from dataclasses import asdict, dataclass
from itertools import count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.runs.folder import Run
from archscout.spaces.pyramid import Pyramid, read_pyramid
from archscout.spaces.trained import TrainedNetwork
from archscout.training.recipe import GridPoint

_MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class Candidate:
    name: str  # an architecture's id, or the name it was given by
    architecture: Pyramid
    point: GridPoint

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "architecture": self.architecture.text(), **self.point._asdict()}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Candidate":
        point = GridPoint(*(content[name] for name in GridPoint._fields))
        return cls(content["name"], read_pyramid(content["architecture"]), point)


@dataclass(frozen=True)
class Scores:
    """On validation. `loss` is the log loss after calibration, with any class weights."""

    loss: float
    accuracy: float
    macro_f1: float

    def as_result(self) -> dict[str, float]:
        return {"validation_accuracy": self.accuracy, "validation_macro_f1": self.macro_f1}


@dataclass(frozen=True)
class Trained:
    """A candidate that has been trained to the end on the training split."""

    candidate: Candidate
    passes: float
    scores: Scores
    logits: NDArray[np.float32]
    network: TrainedNetwork | None  # kept only if no refit is going to replace it

    def save(self, run: Run, number: int) -> None:
        about_network, arrays = self.network.stored() if self.network else (None, {})
        facts = {"candidate": self.candidate.as_json(), "passes": self.passes, "scores": asdict(self.scores)}
        run.save_checkpoint(f"trained-{number}", facts | {"network": about_network}, {"logits": self.logits, **arrays})


def load_trained(run: Run) -> list[Trained]:
    found = []
    for number in count():
        if (stored := run.load_checkpoint(f"trained-{number}")) is None:
            break
        facts, arrays = stored
        logits = arrays.pop("logits")
        network = facts["network"] and TrainedNetwork.from_stored(facts["network"], arrays)
        candidate = Candidate.from_json(facts["candidate"])
        found.append(Trained(candidate, facts["passes"], Scores(**facts["scores"]), logits, network))
    return found


def first_candidates(run: Run) -> list[Candidate]:
    """The architectures that were given, or else the search's, the likeliest first, at the grid's first point."""
    settings = run.settings
    point = GridPoint(*(getattr(settings.grid, name)[0] for name in GridPoint._fields))
    if given := run.start["architectures"]:
        return [Candidate(each["name"], read_pyramid(each["pyramid"]), point) for each in given]
    # Rewards compare only within a round, and later rounds have better weights and a wiser strategy.
    rounds = run.entries("round")[::-1]
    ranked = [rounds[0]["best"], rounds[0]["favourite"]]
    ranked += [each for entry in rounds for each in sorted(entry["candidates"], key=lambda each: -each["score"])]
    genes = {each["id"]: each["genes"] for each in ranked}
    window = settings.network.window
    return [
        Candidate(name, Pyramid.from_genes(np.array(row), window), point)
        for name, row in islice(genes.items(), _MOST_CANDIDATES)
    ]

"""What the shortlist and the grid train, and what is kept of each training."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import chain, islice
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from archscout.runs.record.folder import Run
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import from_genes, from_notation, references
from archscout.spaces.trained import AnyTrainedNetwork, network_from_stored
from archscout.training.recipe import GridPoint
from general_controller.decisions import DecisionSpace

Origin = Literal["search", "random", "built-in", "given"]

_MOST_CANDIDATES = 1000
_CONTROL_STREAM = 2**20  # apart from the rounds' streams, which are numbered from 1


@dataclass(frozen=True)
class Candidate:
    name: str  # an architecture's id, or the name it was given by
    architecture: Architecture
    point: GridPoint
    origin: Origin = "given"
    searching: bool = False  # trained with the search's recipe

    def as_json(self) -> dict[str, Any]:
        about = {"name": self.name, "origin": self.origin, "architecture": self.architecture.text()}
        return about | self.point._asdict()

    @classmethod
    def from_json(cls, space: str, content: dict[str, Any]) -> "Candidate":
        point = GridPoint(*(content[name] for name in GridPoint._fields))
        return cls(content["name"], from_notation(space, content["architecture"]), point, content["origin"])


@dataclass(frozen=True)
class Scores:
    """On validation. `loss` is the log loss after calibration, with any class weights."""

    loss: float
    accuracy: float
    macro_f1: float

    def of(self, metric: str) -> float:
        return self.macro_f1 if metric == "macro-f1" else self.accuracy

    def as_result(self) -> dict[str, float]:
        return {"validation_accuracy": self.accuracy, "validation_macro_f1": self.macro_f1}


@dataclass(frozen=True)
class Trained:
    """A candidate that has been trained to the end on the training split."""

    candidate: Candidate
    passes: float
    scores: Scores
    logits: NDArray[np.float32]
    network: AnyTrainedNetwork | None  # kept only if no refit is going to replace it

    def save(self, run: Run, number: int) -> None:
        about_network, arrays = self.network.stored() if self.network else (None, {})
        facts = {"candidate": self.candidate.as_json(), "passes": self.passes, "scores": asdict(self.scores)}
        run.save_checkpoint(f"trained-{number}", facts | {"network": about_network}, {"logits": self.logits, **arrays})


def load_trained(run: Run) -> list[Trained]:
    """Those that the journal has. A process that was killed may have saved one more."""
    found = []
    for number in range(sum(not entry["dropped"] for entry in run.entries("trained"))):
        if (stored := run.load_checkpoint(name := f"trained-{number}")) is None:
            raise run.missing_checkpoint(name)
        with run.restoring(name):
            facts, arrays = stored
            logits = arrays.pop("logits")
            network = facts["network"] and network_from_stored(facts["network"], arrays)
            candidate = Candidate.from_json(run.settings.space, facts["candidate"])
            found.append(Trained(candidate, facts["passes"], Scores(**facts["scores"]), logits, network))
    return found


def random_architectures(run: Run, decisions: DecisionSpace, count: int) -> Iterator[tuple[str, Architecture]]:
    """Uniform draws with their names. The run's seed fixes them."""
    settings = run.settings
    rng = np.random.default_rng([settings.seed, _CONTROL_STREAM])
    for _ in range(count):
        (genes,) = decisions.uniform(1, rng)
        yield decisions.architecture_id(genes), from_genes(settings.space, genes, settings.network)


def first_architectures(run: Run) -> dict[str, Architecture]:
    """By name: those that were given, or else the search's, the likeliest first."""
    settings = run.settings
    if given := run.start["architectures"]:
        return {each["name"]: from_notation(settings.space, each["notation"]) for each in given}
    rounds = run.entries("round")[::-1]
    scored = [entry["candidates"] for entry in rounds]
    if settings.evaluator == "shared":
        # Rewards compare only within a round, and later rounds have better weights and a wiser strategy.
        groups = [[rounds[0]["best"]], [rounds[0]["favourite"]], *scored]
    else:
        groups = [[rounds[0]["best"]], list(chain.from_iterable(scored))]
    ranked = (sorted(group, key=lambda each: (bool(each.get("stopped")), -each["reward"])) for group in groups)
    genes = {each["id"]: each["genes"] for each in chain.from_iterable(ranked)}
    best, *others = (
        (name, from_genes(settings.space, np.array(row, np.int32), settings.network))
        for name, row in islice(genes.items(), _MOST_CANDIDATES)
    )
    # What the search found has to beat the space's usual architecture, if it has one.
    usual = islice(references(settings.space, settings.network).items(), 1)
    names: dict[Architecture, str] = {}
    for name, architecture in (best, *usual, *others):
        names.setdefault(architecture, name)
    return {name: architecture for architecture, name in names.items()}

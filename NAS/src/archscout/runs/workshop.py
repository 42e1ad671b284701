"""A run's data and benches, which every stage trains with, and its estimates of what a candidate will cost."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from itertools import product
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from archscout.data.fingerprint import fingerprint
from archscout.evaluators.baseline import Baseline
from archscout.evaluators.bench import Bench, Network, Split
from archscout.evaluators.shared_weights import SharedWeights
from archscout.evaluators.stand_alone import Training
from archscout.models.costs import Cost
from archscout.models.delivery import Delivered
from archscout.models.joint import Mixture, fit_mixture, weighted_log_loss
from archscout.models.ngrams import NgramModel
from archscout.models.parts import Parts
from archscout.runs.candidates import Candidate, Scores
from archscout.runs.costs import Costs
from archscout.runs.modality import Inputs
from archscout.runs.record.folder import Run
from archscout.spaces.architecture import Architecture
from archscout.spaces.settings import NetworkSettings
from archscout.training.metrics import accuracy, macro_f1
from archscout.training.recipe import GridPoint, Recipe
from archscout.training.steps import DivergedError

if TYPE_CHECKING:
    from archscout.runs.text.linear import NgramPath

_SECONDS_BETWEEN_REPORTS = 30
_SECONDS_BETWEEN_CHECKPOINTS = 60
_SCORING_SPEED_UP = 3
_REMEMBERED_SPEEDS = 5


class Workshop(ABC):
    """Work is counted in a unit of the modality's own: tokens, or images."""

    def __init__(self, run: Run, inputs: Inputs) -> None:
        self.run, self.settings, self.data, self.prepared = run, run.settings, inputs.data, inputs.prepared
        counts = np.bincount(self.prepared.train.labels, minlength=len(self.prepared.label_names))
        balanced = len(self.prepared.train) / np.count_nonzero(counts) / np.maximum(counts, 1)
        self.class_weights = (balanced if self.settings.balanced else np.ones(len(counts))).astype(np.float32)
        self.costs = Costs(run)
        self._speeds = deque[float](maxlen=_REMEMBERED_SPEEDS)  # of this machine, as multiples of `_usual_speed`
        self._checkpoint, self._saved = "", time.monotonic()  # the name of the latest training's, and when it was saved

    def shared_weights(self) -> SharedWeights:
        settings = self.settings
        return SharedWeights(self.bench(settings.search_network, settings.training), settings.seed, settings.metric)

    def candidate(self, name: str, architecture: Architecture) -> Candidate:
        """As a stand-alone search trains it: at the search's own size and with its recipe."""
        recipe = self.settings.training
        point = GridPoint(recipe.max_rate, self.settings.network.width, 1.0, recipe.l2)
        return Candidate(name, architecture, point, "search", searching=True)

    def grid_points(self, architecture: Architecture) -> list[GridPoint]:
        """The shortlist trains at the first."""
        grid = self.settings.grid
        widths = [self._width_for(architecture, width) for width in grid.width]
        return list(dict.fromkeys(map(GridPoint._make, product(grid.rate, widths, grid.dropout, grid.l2))))

    def network_of(self, candidate: Candidate) -> NetworkSettings:
        return candidate.architecture.within(self.settings.network).model_copy(update={"width": candidate.point.width})

    def cost_of(self, candidate: Candidate) -> Cost:
        return self.costs.of(candidate.architecture.genes, self.network_of(candidate))

    def bench_for(self, candidate: Candidate) -> Bench:
        return self.bench(self.network_of(candidate), self._recipe_of(candidate))

    def start(self, candidate: Candidate, examples: Split, passes: float, seed: int, seconds: float) -> Training:
        """It ends within `seconds`, compiling aside. One that was broken off goes on from its checkpoint."""
        bench, genes = self.bench_for(candidate), candidate.architecture.genes
        likely_passes = seconds / self.training_seconds(candidate, examples, 1)
        training = Training(bench, genes, candidate.point, examples, passes, seed, max(seconds, 0.5), likely_passes)
        # Under a time limit `passes` is planned anew in each process, so the setting that it comes from stands in.
        recipe = self._recipe_of(candidate).model_dump_json(), self.settings.retrain.passes
        name = f"training-{fingerprint(candidate.as_json(), recipe, len(examples), seed)}"
        if self._checkpoint not in ("", name):
            self.run.discard_checkpoints(self._checkpoint)
        self._checkpoint, self._saved = name, time.monotonic()
        if kept := self.run.load_checkpoint(name):
            with self.run.restoring(name):
                training.restore(*kept)
        return training

    def advance(
        self, training: Training, candidate: Candidate, to: float = 1.0, unless: Callable[[], bool] | None = None
    ) -> None:
        def save_if_due() -> None:
            if time.monotonic() - self._saved >= _SECONDS_BETWEEN_CHECKPOINTS:
                self.run.save_checkpoint(self._checkpoint, *training.state())
                self._saved = time.monotonic()

        losses, reported = [], time.monotonic()
        for step in training.advance(to, unless, save_if_due):
            losses.append(step.loss)
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                figures = {"progress": min(training.progress, 1.0), "loss": float(np.mean(losses))}
                self.run.journal().add("training", name=candidate.name, **figures)
                losses, reported = [], time.monotonic()
        self.note_speed(candidate, training.work, training.seconds)

    def note_speed(self, candidate: Candidate, work: float, seconds: float) -> None:
        if work:
            self._speeds.append(work / max(seconds, 1e-3) / self._usual_speed(candidate))

    def scores(self, logits: NDArray[np.floating]) -> Scores:
        if not np.isfinite(logits).all():
            raise DivergedError("Training diverged: the logits are no longer finite. Lower grid.rate.")
        labels, predicted = self.prepared.validation.labels, logits.argmax(-1)
        calibrated = fit_mixture([logits], labels, self.class_weights).logits([logits])
        loss = weighted_log_loss(calibrated, labels, self.class_weights)
        return Scores(loss, accuracy(labels, predicted), macro_f1(labels, predicted))

    def training_seconds(self, candidate: Candidate, examples: Split, passes: float) -> float:
        return passes * self._work(examples) / self._speed(candidate)

    def scoring_seconds(self, candidate: Candidate, examples: float) -> float:
        """For this many examples like those of the validation set."""
        validation = self.prepared.validation
        return self.training_seconds(candidate, validation, examples / len(validation)) / _SCORING_SPEED_UP

    def linear_path(self, seconds: float | None) -> "NgramPath | None":
        """A linear member for the model, if the modality has one."""
        return None

    def narrowed(self, candidate: Candidate, share: float) -> Candidate | None:
        """The candidate at about this share of its cost, if its width is ours to lower."""
        return None

    def about_delivery(self, delivered: Delivered) -> dict[str, Any]:
        """What the result should say of the model, beyond what it says of any."""
        return {}

    @abstractmethod
    def bench(self, network: NetworkSettings, recipe: Recipe) -> Bench: ...

    @abstractmethod
    def baseline(self, seconds: float | None) -> Baseline: ...

    @abstractmethod
    def untrained(self, candidate: Candidate) -> Network:
        """It has the size and the speed that the trained one will have."""

    @abstractmethod
    def parts(self, networks: Sequence[Any], ngrams: NgramModel | None, mixture: Mixture) -> Parts: ...

    @abstractmethod
    def estimated_bytes(self, members: Sequence[Candidate], ngrams: NgramModel | None) -> int: ...

    @abstractmethod
    def compiling_seconds(self, candidate: Candidate) -> float: ...

    @abstractmethod
    def delivery_seconds(self, members: Sequence[Candidate]) -> float: ...

    @abstractmethod
    def _usual_speed(self, candidate: Candidate) -> float:
        """The work that two cores train on in a second."""

    def _work(self, examples: Split) -> float:
        return len(examples)

    def _width_for(self, architecture: Architecture, width: int) -> int:
        return width

    def _first_speeds(self) -> list[float]:
        """What is known of this machine before anything has been trained alone."""
        return []

    def _recipe_of(self, candidate: Candidate) -> Recipe:
        return self.settings.training if candidate.searching else self.settings.retraining_recipe

    def _speed(self, candidate: Candidate) -> float:
        if not self._speeds:
            self._speeds.extend(self._first_speeds())
        return self._usual_speed(candidate) * median(self._speeds or [1.0])

"""A run's data and compiled steps, which every stage trains with."""

import time
from statistics import median

import numpy as np
from numpy.typing import NDArray

from archscout.data.corpus import EncodedTexts
from archscout.evaluators.bench import Bench
from archscout.evaluators.stand_alone import Training
from archscout.models.joint import fit_mixture, weighted_log_loss
from archscout.runs.candidates import Candidate, Scores
from archscout.runs.folder import Run
from archscout.runs.opening import Inputs
from archscout.runs.suiting import tokens_per_second
from archscout.spaces.settings import TextSpaceSettings
from archscout.training.metrics import accuracy, macro_f1
from archscout.training.recipe import Recipe
from archscout.training.trainer import DivergedError

_SECONDS_BETWEEN_REPORTS = 30
_COMPILING_SECONDS = 15.0
_SCORING_SPEED_UP = 3


class Workshop:
    def __init__(self, run: Run, inputs: Inputs) -> None:
        self.run, self.settings, self.data, self.corpus = run, run.settings, inputs.data, inputs.corpus
        counts = np.bincount(self.corpus.train.labels, minlength=len(self.corpus.label_names))
        balanced = len(self.corpus.train) / np.count_nonzero(counts) / np.maximum(counts, 1)
        self.class_weights = (balanced if self.settings.balanced else np.ones(len(counts))).astype(np.float32)
        self._benches: dict[tuple[TextSpaceSettings, Recipe], Bench] = {}
        self._speeds: list[float] = []  # of this machine, as multiples of `tokens_per_second`

    def bench(self, network: TextSpaceSettings, recipe: Recipe) -> Bench:
        if (network, recipe) not in self._benches:
            windows, seed = self.settings.corpus.windows, self.settings.seed
            self._benches[network, recipe] = Bench(self.corpus, network, recipe, windows, seed, self.class_weights)
        return self._benches[network, recipe]

    def network_of(self, candidate: Candidate) -> TextSpaceSettings:
        return candidate.architecture.within(self.settings.network).model_copy(update={"width": candidate.point.width})

    def bench_for(self, candidate: Candidate) -> Bench:
        return self.bench(self.network_of(candidate), self._retraining_recipe)

    def start(self, candidate: Candidate, texts: EncodedTexts, passes: float, seed: int, seconds: float) -> Training:
        """It ends within `seconds`, compiling aside."""
        bench, genes = self.bench_for(candidate), candidate.architecture.genes
        return Training(bench, genes, candidate.point, texts, passes, seed, max(seconds, 0.5))

    def advance(self, training: Training, candidate: Candidate, to: float = 1.0) -> None:
        losses, reported = [], time.monotonic()
        for step in training.advance(to):
            losses.append(step.loss)
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                figures = {"progress": min(training.progress, 1.0), "loss": float(np.mean(losses))}
                self.run.journal().add("training", name=candidate.name, **figures)
                losses, reported = [], time.monotonic()
        self._speeds.append(training.tokens / max(training.seconds, 1e-3) / self._usual_speed(candidate))

    def scores(self, logits: NDArray[np.floating]) -> Scores:
        if not np.isfinite(logits).all():
            raise DivergedError("Training diverged: the logits are no longer finite. Lower grid.rate.")
        labels, predicted = self.corpus.validation.labels, logits.argmax(-1)
        calibrated = fit_mixture([logits], labels, self.class_weights).logits([logits])
        loss = weighted_log_loss(calibrated, labels, self.class_weights)
        return Scores(loss, accuracy(labels, predicted), macro_f1(labels, predicted))

    def training_seconds(self, candidate: Candidate, texts: EncodedTexts, passes: float) -> float:
        return passes * self.settings.corpus.windows.tokens(texts.lengths) / self._speed(candidate)

    def scoring_seconds(self, candidate: Candidate, tokens: float) -> float:
        return tokens / self._speed(candidate) / _SCORING_SPEED_UP

    def compiling_seconds(self, candidate: Candidate) -> float:
        bench = self._benches.get((self.network_of(candidate), self._retraining_recipe))
        return 0.0 if bench and bench.trainer.compiled else _COMPILING_SECONDS

    @property
    def _retraining_recipe(self) -> Recipe:
        recipe = self.settings.training
        return recipe.model_copy(update={"batch_size": self.settings.retrain.batch_size or recipe.batch_size})

    def _speed(self, candidate: Candidate) -> float:
        return self._usual_speed(candidate) * median(self._speeds[-5:] or self._speeds_of_the_search() or [1.0])

    def _usual_speed(self, candidate: Candidate) -> float:
        return tokens_per_second(len(candidate.architecture.rows), candidate.point.width)

    def _speeds_of_the_search(self) -> list[float]:
        train, network = self.corpus.train, self.settings.network
        length = self.settings.corpus.windows.tokens(train.lengths) / len(train)
        rates = (entry["examples_per_second"] for entry in self.run.entries("round"))
        self._speeds = [rate * length / tokens_per_second(network.layers, network.width) for rate in rates if rate]
        return self._speeds

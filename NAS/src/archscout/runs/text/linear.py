"""The n-gram path of a run's model."""

import time

import numpy as np
from numpy.typing import NDArray

from archscout.data.text.corpus import Corpus
from archscout.models.ngram_fit import fit_ngrams, tune_ngrams
from archscout.models.ngrams import NgramModel
from archscout.runs.record.folder import Run


class NgramPath:
    """`model` has learnt from the training split alone."""

    def __init__(self, run: Run, corpus: Corpus, class_weights: NDArray[np.float32], seconds: float | None) -> None:
        self._retrain, self._corpus, self._class_weights = run.settings.retrain, corpus, class_weights
        began = time.monotonic()
        self._chosen, self.model = tune_ngrams(corpus, class_weights, self._retrain.ngram_buckets, seconds)
        self.refit_seconds = (time.monotonic() - began) / 3
        if (rows := self._chosen["rows"]) < len(corpus.train):
            run.note(f"The n-gram path learnt from {rows:,} of {len(corpus.train):,} training examples.")

    def validation_logits(self) -> NDArray[np.float32]:
        return self.model.logits(self._corpus.validation)

    def final(self) -> NgramModel:
        if not self._retrain.refit:
            return self.model
        return fit_ngrams(self._corpus, self._corpus.refit, self._class_weights, self._chosen)

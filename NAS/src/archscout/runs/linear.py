"""The n-gram path of a run's model."""

import time

from archscout.models.ngram_fit import fit_ngrams, tune_ngrams
from archscout.models.ngrams import NgramModel
from archscout.runs.workshop import Workshop


class NgramPath:
    """`model` has learnt from the training split alone."""

    def __init__(self, shop: Workshop, seconds: float | None) -> None:
        self._shop, began = shop, time.monotonic()
        buckets = shop.settings.retrain.ngram_buckets
        self._chosen, self.model = tune_ngrams(shop.corpus, shop.class_weights, buckets, seconds)
        self.refit_seconds = (time.monotonic() - began) / 3
        if (rows := self._chosen["rows"]) < len(shop.corpus.train):
            shop.run.note(f"The n-gram path learnt from {rows:,} of {len(shop.corpus.train):,} training examples.")

    def final(self) -> NgramModel:
        shop = self._shop
        if not shop.settings.retrain.refit:
            return self.model
        return fit_ngrams(shop.corpus, shop.corpus.refit, shop.class_weights, self._chosen)

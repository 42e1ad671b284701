"""Holds candidates to the budgets of the delivered model before they are trained."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import median

from archscout.data.examples import Item
from archscout.errors import UserError
from archscout.files import scratch_beside
from archscout.models.classifier import Classifier
from archscout.models.delivery import deliver
from archscout.models.joint import Mixture
from archscout.models.ngrams import NgramModel
from archscout.runs.candidates import Candidate
from archscout.runs.modalities import MODALITIES
from archscout.runs.workshop import Workshop
from archscout.spaces.architecture import Architecture

# Times vary from one measurement to the next, and the last one must hold.
_LATENCY_MARGIN = 0.8
_LATENCY_SAMPLE_SIZE, _MEASUREMENTS = 20_000, 3
_MOST_MISSES = 2


class Limits:
    def __init__(self, shop: Workshop, ngrams: NgramModel | None) -> None:
        self._shop, self._settings, self._ngrams = shop, shop.settings, ngrams
        self._latencies: dict[tuple[Architecture, int], float] = {}

    def latency(self, model: Path) -> float:
        """The median time for one of the validation examples. Against a limit, it is measured several times."""
        classifier = Classifier.load(model)
        return median(
            classifier.latency(self._items) for _ in range(_MEASUREMENTS if self._settings.max_latency else 1)
        )

    def exceeds(self, latency: float) -> bool:
        return latency > (self._settings.latency_limit or math.inf)

    def too_slow(self, latency: float) -> UserError:
        noun = MODALITIES[self._settings.kind].noun
        return UserError(f"The fastest model found takes {1000 * latency:.2g} ms for one {noun}. Raise --max-latency.")

    def check(self, members: Sequence[Candidate]) -> None:
        """Refuse architectures that together cannot meet the limits."""
        if refusal := self._refusal(members):
            raise refusal
        if (self._settings.max_size or self._settings.max_latency) and self.exceeds(latency := self._measure(members)):
            raise self.too_slow(latency)

    def admitted(self, candidates: Iterable[Candidate], or_closest: bool = True) -> Iterator[Candidate]:
        """Those that meet the limits alone, in order. After a few that are too slow, the lightest come first.

        If none does with room to spare, `or_closest` measures the closest against the limits themselves.
        """
        waiting, large, slow, found = iter(candidates), list[Candidate](), list[Candidate](), False
        while len(slow) < 2 * _MOST_MISSES and (candidate := next(waiting, None)):
            if not self._small_enough([candidate]):
                large.append(candidate)
            elif self._fast_enough([candidate := self._narrowed_if_slow(candidate)]):
                found = True
                yield candidate
            else:
                slow.append(candidate)
                if len(slow) == _MOST_MISSES:
                    waiting = iter(sorted(waiting, key=lambda each: self._shop.cost_of(each).latency_ms))
        if not found and or_closest:
            closest = min(slow, key=self._latency_of) if slow else min(large, key=lambda each: self._bytes([each]))
            self.check([closest])
            yield closest

    def allow(self, members: Sequence[Candidate]) -> bool:
        return self._small_enough(members) and self._fast_enough(members)

    def _small_enough(self, members: Sequence[Candidate]) -> bool:
        max_bytes = self._settings.max_bytes
        return not self._refusal(members) and (max_bytes is None or self._bytes(members) <= max_bytes)

    def _refusal(self, members: Sequence[Candidate]) -> UserError | None:
        return self._shop.costs.refusal(list(map(self._shop.cost_of, members)))

    def _bytes(self, members: Sequence[Candidate]) -> int:
        return self._shop.estimated_bytes(members, self._ngrams)

    def _fast_enough(self, members: Sequence[Candidate]) -> bool:
        if (limit := self._settings.latency_limit) is None:
            return True
        return sum(map(self._latency_of, members)) <= _LATENCY_MARGIN * limit

    def _narrowed_if_slow(self, candidate: Candidate) -> Candidate:
        while not self._fast_enough([candidate]):
            share = _LATENCY_MARGIN * (self._settings.latency_limit or math.inf) / self._latency_of(candidate)
            if (narrower := self._shop.narrowed(candidate, share)) is None:
                break
            candidate = narrower
        return candidate

    def _latency_of(self, candidate: Candidate) -> float:
        if (key := (candidate.architecture, candidate.point.width)) not in self._latencies:
            self._latencies[key] = self._measure([candidate])
        return self._latencies[key]

    def _measure(self, members: Sequence[Candidate]) -> float:
        """Deliver them untrained, which takes the same room and time, and give the latency."""
        shop, count = self._shop, len(members) + bool(self._ngrams)
        parts = shop.parts(list(map(shop.untrained, members)), self._ngrams, Mixture((1 / count,) * count, 1.0))
        with scratch_beside(shop.run.model_path()) as scratch:
            deliver(parts, scratch / "model", self._settings.max_bytes)
            return self.latency(scratch / "model")

    @cached_property
    def _items(self) -> list[Item]:
        return self._shop.data.validation.sample(_LATENCY_SAMPLE_SIZE).items()

"""Holds candidates to `--max-size` and `--max-latency` before they are trained."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from archscout.errors import UserError
from archscout.models.classifier import Classifier
from archscout.models.delivery import deliver
from archscout.models.joint import Mixture
from archscout.models.ngrams import NgramModel
from archscout.models.parts import Parts
from archscout.runs.candidates import Candidate
from archscout.runs.sizes import NetworkSize, estimated_bytes
from archscout.runs.workshop import Workshop
from archscout.spaces.pyramid import Pyramid
from archscout.spaces.text_settings import OPERATIONS
from archscout.spaces.trained import TrainedNetwork

# Times vary from one measurement to the next, and the last one must hold.
_LATENCY_MARGIN = 0.8
_LATENCY_CHARACTERS = 20_000
# Each operation's rough cost for one text, only to order candidates when the likeliest are too slow.
_COSTS = dict(zip(OPERATIONS, (2, 3, 4, 5, 1, 1, 30, 5), strict=True))
_MOST_MISSES = 2


class Limits:
    def __init__(self, shop: Workshop, ngrams: NgramModel | None) -> None:
        self._shop, self._settings, self._ngrams = shop, shop.settings, ngrams
        self._latencies: dict[tuple[Pyramid, int], float] = {}

    def parts(self, networks: Sequence[TrainedNetwork], ngrams: NgramModel | None, mixture: Mixture) -> Parts:
        corpus, settings = self._shop.corpus, self._settings.corpus
        about_text = corpus.tokeniser, corpus.label_names, settings.windows, settings.max_length
        return Parts(tuple(networks), ngrams, mixture, *about_text, self._shop.data.columns)

    def latency(self, model: Path) -> float:
        """The median time for one of the validation texts."""
        return Classifier.load(model).latency(self._texts)

    def too_slow(self, latency: float) -> UserError:
        return UserError(f"The fastest model found takes {1000 * latency:.2g} ms for one text. Raise --max-latency.")

    def check(self, given: Sequence[Candidate]) -> None:
        """Refuse architectures that together cannot meet the limits."""
        if self._settings.max_size or self._settings.max_latency:
            latency = self._measure(given)
            if self._settings.latency_limit and latency > self._settings.latency_limit:
                raise self.too_slow(latency)

    def admitted(self, candidates: Sequence[Candidate]) -> Iterator[Candidate]:
        """Those that meet the limits alone, in order. After a few that are too slow, the lightest come first."""
        waiting = [each for each in candidates if self._small_enough([each])] or [min(candidates, key=self._size)]
        found = misses = 0
        while waiting and misses < 2 * _MOST_MISSES:
            if self._fast_enough([candidate := waiting.pop(0)]):
                found += 1
                yield candidate
            elif (misses := misses + 1) == _MOST_MISSES:
                waiting.sort(key=lambda each: sum(_COSTS[OPERATIONS[row[1]]] for row in each.pyramid.rows))
        if not found:
            raise self.too_slow(min(self._latencies.values()))

    def allow(self, members: Sequence[Candidate]) -> bool:
        return self._small_enough(members) and self._fast_enough(members)

    def _small_enough(self, members: Sequence[Candidate]) -> bool:
        """The rarest words of training may give way, but no more."""
        corpus, buckets = self._shop.corpus, len(self._ngrams.pairs) if self._ngrams else None
        limit = self._settings.max_bytes
        return (
            not limit
            or estimated_bytes(list(map(self._size, members)), int(0.9 * corpus.seen), buckets, corpus) <= limit
        )

    def _size(self, candidate: Candidate) -> NetworkSize:
        bench = self._shop.bench_for(candidate)
        blocks = [*bench.stack.chosen_operations(bench.wire(candidate.pyramid.genes)), bench.stack.head]
        return NetworkSize(bench.network.layers, bench.network.width, sum(block.size for block in blocks))

    def _fast_enough(self, members: Sequence[Candidate]) -> bool:
        if (limit := self._settings.latency_limit) is None:
            return True
        for member in members:
            if (key := (member.pyramid, member.point.width)) not in self._latencies:
                self._latencies[key] = self._measure([member])
        return sum(self._latencies[member.pyramid, member.point.width] for member in members) <= _LATENCY_MARGIN * limit

    def _measure(self, members: Sequence[Candidate]) -> float:
        """Deliver them untrained, which takes the same room and time, and give the latency."""
        shop, count = self._shop, len(members) + bool(self._ngrams)
        shape = len(shop.corpus.label_names), shop.corpus.tokeniser.size
        networks = [TrainedNetwork.untrained(shop.network_of(each), each.pyramid.genes, *shape) for each in members]
        with tempfile.TemporaryDirectory(dir=shop.run.path, prefix=".draft-") as scratch:
            parts = self.parts(networks, self._ngrams, Mixture((1 / count,) * count, 1.0))
            deliver(parts, Path(scratch, "model"), self._settings.max_bytes)
            return self.latency(Path(scratch, "model"))

    @cached_property
    def _texts(self) -> list[str]:
        return self._shop.data.validation.sample(_LATENCY_CHARACTERS).texts()

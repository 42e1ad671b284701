"""Holds candidates to `--max-size` and `--max-latency` before they are trained."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import median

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
from archscout.spaces.settings import OPERATIONS
from archscout.spaces.trained import TrainedNetwork

# Of the words in training. The rarest may give way to a size limit, but no more.
KEPT_SHARE_OF_WORDS = 0.9

# Times vary from one measurement to the next, and the last one must hold.
_LATENCY_MARGIN = 0.8
_LATENCY_CHARACTERS, _MEASUREMENTS = 20_000, 3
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
        """The median time for one of the validation texts. Against a limit, it is measured several times."""
        classifier = Classifier.load(model)
        return median(
            classifier.latency(self._texts) for _ in range(_MEASUREMENTS if self._settings.max_latency else 1)
        )

    def exceeds(self, latency: float) -> bool:
        return latency > (self._settings.latency_limit or math.inf)

    def too_slow(self, latency: float) -> UserError:
        return UserError(f"The fastest model found takes {1000 * latency:.2g} ms for one text. Raise --max-latency.")

    def check(self, members: Sequence[Candidate]) -> None:
        """Refuse architectures that together cannot meet the limits."""
        if (self._settings.max_size or self._settings.max_latency) and self.exceeds(latency := self._measure(members)):
            raise self.too_slow(latency)

    def admitted(self, candidates: Sequence[Candidate]) -> Iterator[Candidate]:
        """Those that meet the limits alone, in order. After a few that are too slow, the lightest come first.

        If none does with room to spare, the closest is measured against the limits themselves.
        """
        waiting, slow, found = list(candidates), list[Candidate](), False
        while waiting and len(slow) < 2 * _MOST_MISSES:
            if not self._small_enough([candidate := waiting.pop(0)]):
                continue
            if self._fast_enough([candidate]):
                found = True
                yield candidate
                continue
            slow.append(candidate)
            if len(slow) == _MOST_MISSES:
                waiting.sort(key=lambda each: sum(_COSTS[OPERATIONS[row[1]]] for row in each.architecture.rows))
        if not found:
            closest = min(slow, key=self._latency_of) if slow else min(candidates, key=self._size)
            self.check([closest])
            yield closest

    def allow(self, members: Sequence[Candidate]) -> bool:
        return self._small_enough(members) and self._fast_enough(members)

    def _small_enough(self, members: Sequence[Candidate]) -> bool:
        if (limit := self._settings.max_bytes) is None:
            return True
        corpus, buckets = self._shop.corpus, len(self._ngrams.pairs) if self._ngrams else None
        words = int(KEPT_SHARE_OF_WORDS * corpus.seen)
        return estimated_bytes(list(map(self._size, members)), words, buckets, corpus) <= limit

    def _size(self, candidate: Candidate) -> NetworkSize:
        bench = self._shop.bench_for(candidate)
        blocks = [*bench.stack.chosen_operations(bench.wire(candidate.architecture.genes)), bench.stack.head]
        return NetworkSize(bench.network.layers, bench.network.width, sum(block.size for block in blocks))

    def _fast_enough(self, members: Sequence[Candidate]) -> bool:
        if (limit := self._settings.latency_limit) is None:
            return True
        return sum(map(self._latency_of, members)) <= _LATENCY_MARGIN * limit

    def _latency_of(self, candidate: Candidate) -> float:
        if (key := (candidate.architecture, candidate.point.width)) not in self._latencies:
            self._latencies[key] = self._measure([candidate])
        return self._latencies[key]

    def _measure(self, members: Sequence[Candidate]) -> float:
        """Deliver them untrained, which takes the same room and time, and give the latency."""
        shop, count = self._shop, len(members) + bool(self._ngrams)
        shape = len(shop.corpus.label_names), shop.corpus.tokeniser.size
        networks = [
            TrainedNetwork.untrained(shop.network_of(each), each.architecture.genes, *shape) for each in members
        ]
        with tempfile.TemporaryDirectory(dir=shop.run.path, prefix=".draft-") as scratch:
            parts = self.parts(networks, self._ngrams, Mixture((1 / count,) * count, 1.0))
            deliver(parts, Path(scratch, "model"), self._settings.max_bytes)
            return self.latency(Path(scratch, "model"))

    @cached_property
    def _texts(self) -> list[str]:
        return self._shop.data.validation.sample(_LATENCY_CHARACTERS).items()

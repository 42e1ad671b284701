"""The workshop of a run on texts."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from archscout.data.text.corpus import Corpus, EncodedTexts
from archscout.data.text.packing import Windows
from archscout.evaluators.baseline import Baseline, TfidfBaseline
from archscout.evaluators.text_bench import TextBench
from archscout.models.delivery import Delivered
from archscout.models.joint import Mixture
from archscout.models.ngrams import NgramModel
from archscout.models.parts import TextParts
from archscout.runs.candidates import Candidate
from archscout.runs.modality import Inputs
from archscout.runs.record.folder import Run
from archscout.runs.text.linear import NgramPath
from archscout.runs.text.sizes import NetworkSize, estimated_bytes
from archscout.runs.text.suiting import tokens_per_second
from archscout.runs.workshop import Workshop
from archscout.spaces.settings import NetworkSettings
from archscout.spaces.trained import TrainedNetwork
from archscout.training.recipe import Recipe

_COMPILING_SECONDS = 15.0
# Of the words in training. The rarest may give way to a size limit, but no more.
_KEPT_SHARE_OF_WORDS = 0.9


class WorkshopForTexts(Workshop):
    """What goes with texts, whatever the space."""

    prepared: Corpus

    def baseline(self, seconds: float | None) -> Baseline:
        return TfidfBaseline(self.data, self.settings.balanced, seconds)

    def linear_path(self, seconds: float | None) -> NgramPath | None:
        return NgramPath(self.run, self.prepared, self.class_weights, seconds) if self.settings.retrain.ngrams else None

    def parts(self, networks: Sequence[Any], ngrams: NgramModel | None, mixture: Mixture) -> TextParts:
        corpus = self.prepared
        about_text = corpus.tokeniser, corpus.label_names, self._windows, self.settings.corpus.max_length
        return TextParts(tuple(networks), ngrams, mixture, *about_text, self.data.columns)

    def about_delivery(self, delivered: Delivered) -> dict[str, Any]:
        if (delivered.words or 0) < _KEPT_SHARE_OF_WORDS * self.prepared.seen:
            self.run.note(
                f"To fit --max-size, the model keeps {delivered.words:,} of the {self.prepared.seen:,} tokens that it "
                "was trained with. The validation figures are from before that cut."
            )
        return {"vocabulary": delivered.words}

    def estimated_bytes(self, members: Sequence[Candidate], ngrams: NgramModel | None) -> int:
        words, buckets = int(_KEPT_SHARE_OF_WORDS * self.prepared.seen), len(ngrams.pairs) if ngrams else None
        return self._bytes(members, words, buckets)

    @property
    def _windows(self) -> Windows:
        return self.settings.corpus.windows

    @abstractmethod
    def _bytes(self, members: Sequence[Candidate], words: int, buckets: int | None) -> int:
        """Of a model with this many tokens, and this many buckets for n-grams."""


class TextWorkshop(WorkshopForTexts):
    def __init__(self, run: Run, inputs: Inputs) -> None:
        super().__init__(run, inputs)
        self._benches: dict[tuple[NetworkSettings, Recipe], TextBench] = {}

    def bench(self, network: NetworkSettings, recipe: Recipe) -> TextBench:
        if (network, recipe) not in self._benches:
            windows, seed = self.settings.corpus.windows, self.settings.seed
            self._benches[network, recipe] = TextBench(
                self.prepared, network, recipe, windows, seed, self.class_weights
            )
        return self._benches[network, recipe]

    def untrained(self, candidate: Candidate) -> TrainedNetwork:
        shape = len(self.prepared.label_names), self.prepared.tokeniser.size
        return TrainedNetwork.untrained(self.network_of(candidate), candidate.architecture.genes, *shape)

    def compiling_seconds(self, candidate: Candidate) -> float:
        bench = self._benches.get((self.network_of(candidate), self._recipe_of(candidate)))
        return 0.0 if bench and bench.trainer.compiled else _COMPILING_SECONDS

    def delivery_seconds(self, members: Sequence[Candidate]) -> float:
        return 2.0 + sum(0.5 + 0.3 * self.network_of(member).layers for member in members)

    def _bytes(self, members: Sequence[Candidate], words: int, buckets: int | None) -> int:
        return estimated_bytes(list(map(self._size, members)), words, buckets, self.prepared)

    def _size(self, candidate: Candidate) -> NetworkSize:
        bench = self.bench(self.network_of(candidate), self._recipe_of(candidate))
        blocks = [*bench.stack.chosen_operations(bench.wire(candidate.architecture.genes)), bench.stack.head]
        return NetworkSize(bench.network.layers, bench.network.width, sum(block.size for block in blocks))

    def _work(self, examples: EncodedTexts) -> float:
        return self.settings.corpus.windows.tokens(examples.lengths)

    def _usual_speed(self, candidate: Candidate) -> float:
        return tokens_per_second(self.network_of(candidate).layers, candidate.point.width)

    def _first_speeds(self) -> list[float]:
        """The search's: shared weights train as fast as those of one architecture."""
        train, network = self.prepared.train, self.settings.network
        per_example = self._work(train) / len(train) / tokens_per_second(network.layers, network.width)
        return [rate * per_example for entry in self.run.each_entry("round") if (rate := entry["examples_per_second"])]

"""The workshops of runs over a user's function."""

from collections.abc import Sequence
from functools import lru_cache

from archscout.data.text.corpus import Corpus
from archscout.data.text.packing import Windows
from archscout.evaluators.own_bench import OwnBench
from archscout.evaluators.row_bench import Feed, ImageFeed, PaddedTextFeed
from archscout.models.ngrams import NgramModel
from archscout.models.parts import image_folder_bytes
from archscout.networks.own.network import Network
from archscout.runs.candidates import Candidate
from archscout.runs.images.workshop import WorkshopForImages
from archscout.runs.modality import Inputs
from archscout.runs.own.sizes import exporting_seconds, network_bytes, seconds_per_example, text_bytes, tracing_seconds
from archscout.runs.record.folder import Run
from archscout.runs.text.workshop import WorkshopForTexts
from archscout.runs.workshop import Workshop
from archscout.spaces.own.space import OwnSpace
from archscout.spaces.own.trained import TrainedOwnNetwork
from archscout.spaces.settings import NetworkSettings
from archscout.training.recipe import Recipe


class _OwnWorkshop(Workshop):
    """The function sets every size, so a candidate's width and the network settings mean nothing."""

    _feed: Feed

    def __init__(self, run: Run, inputs: Inputs, space: OwnSpace) -> None:
        super().__init__(run, inputs)
        self._space = space
        self._network_for = lru_cache(16)(lambda architecture: space.network(architecture.genes))

    def bench(self, network: NetworkSettings, recipe: Recipe) -> OwnBench:
        return OwnBench(self.prepared, self._feed, self._space, recipe, self.class_weights)

    def untrained(self, candidate: Candidate) -> TrainedOwnNetwork:
        table = self.prepared.vectors if isinstance(self.prepared, Corpus) else None
        return TrainedOwnNetwork.of(self._space, candidate.architecture.genes, self._network(candidate).weights, table)

    def compiling_seconds(self, candidate: Candidate) -> float:
        return tracing_seconds(self._network(candidate))

    def delivery_seconds(self, members: Sequence[Candidate]) -> float:
        settling = sum(self.scoring_seconds(member, OwnBench.FINAL_SAMPLE) for member in members)
        return 2.0 + settling + sum(exporting_seconds(self._network(member)) for member in members)

    def _usual_speed(self, candidate: Candidate) -> float:
        return 1 / seconds_per_example(self._network(candidate), self._recipe_of(candidate).batch_size)

    def _network(self, candidate: Candidate) -> Network:
        return self._network_for(candidate.architecture)


class OwnImageWorkshop(_OwnWorkshop, WorkshopForImages):
    def __init__(self, run: Run, inputs: Inputs, space: OwnSpace) -> None:
        super().__init__(run, inputs, space)
        self._feed = ImageFeed(self.prepared.standardisation, self.settings.images.augmentation)

    def estimated_bytes(self, members: Sequence[Candidate], ngrams: NgramModel | None) -> int:
        networks = sum(network_bytes(self._network(member)) for member in members)
        return networks + image_folder_bytes(len(members), self._space.classes, self.prepared.label_names)


class OwnTextWorkshop(_OwnWorkshop, WorkshopForTexts):
    def __init__(self, run: Run, inputs: Inputs, space: OwnSpace) -> None:
        super().__init__(run, inputs, space)
        self._feed = PaddedTextFeed(self.settings.corpus.max_length)

    @property
    def _windows(self) -> Windows:
        """A text is read whole."""
        return Windows(self.settings.corpus.max_length, self.settings.corpus.max_length)

    def _bytes(self, members: Sequence[Candidate], words: int, buckets: int | None) -> int:
        return text_bytes(list(map(self._network, members)), words, buckets, self.prepared)

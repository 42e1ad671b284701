"""How a run on texts begins."""

import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from archscout.data.datasets import SearchData
from archscout.data.fingerprint import fingerprint
from archscout.data.text.corpus import Corpus, fetch_vectors, prepare_corpus
from archscout.runs.modality import Inputs, Modality
from archscout.runs.record.folder import Run
from archscout.runs.settings import Settings
from archscout.runs.text.suiting import suit, typical_length
from archscout.spaces.architecture import Architecture
from archscout.spaces.settings import NetworkSettings

if TYPE_CHECKING:
    from archscout.models.costs import Pricing
    from archscout.runs.workshop import Workshop
    from archscout.spaces.space import Space


class Texts(Modality):
    noun, spaces = "text", ("text",)

    def fetch(self, data: SearchData, settings: Settings) -> None:
        fetch_vectors(data, settings.vectors)

    def prepare(self, data: SearchData, settings: Settings) -> Inputs:
        options = settings.corpus.model_dump(exclude={"window", "stride"})
        corpus = prepare_corpus(data, vectors=settings.vectors, seed=settings.seed, **options)
        key = fingerprint(data.key, corpus.tokeniser.definition, zlib.crc32(corpus.vectors.tobytes()))
        return Inputs(data, corpus, key)

    def suit(self, given: Settings, inputs: Inputs, tune: bool, architectures: Sequence[Architecture]) -> Settings:
        depth = max((each.within(given.network).layers for each in architectures), default=None)
        return suit(given, cast(Corpus, inputs.prepared), tune, depth)

    def describe(self, inputs: Inputs) -> dict[str, Any]:
        corpus = cast(Corpus, inputs.prepared)
        return {"vector_width": corpus.vectors.shape[1], "typical_length": typical_length(corpus)}

    def space(self, run: Run) -> "Space":
        from archscout.spaces.text import text_space

        return text_space(run.settings.network, classes=len(run.start["labels"]), table=(2, run.start["vector_width"]))

    def pricing(self, run: Run, network: NetworkSettings) -> "Pricing":
        from archscout.models.costs.text import TextPricing

        about = len(run.start["labels"]), run.start["vector_width"], run.start["typical_length"]
        return TextPricing(network, *about, run.settings.corpus.windows)

    def workshop(self, run: Run, inputs: Inputs) -> "Workshop":
        from archscout.runs.text.workshop import TextWorkshop

        return TextWorkshop(run, inputs)

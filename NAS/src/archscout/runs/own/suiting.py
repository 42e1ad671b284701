"""The defaults of a run over a user's function that depend on the function, the data and the budgets."""

from bisect import bisect_right
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from archscout.data.images.image_set import ImageSet
from archscout.data.text.corpus import Corpus
from archscout.data.text.tokeniser import FEWEST_WORDS
from archscout.models.costs.own import OwnPricing
from archscout.networks.own.network import Network
from archscout.runs.budget import UNTIMED_SHORTLIST
from archscout.runs.images.suiting import batch_size_for, rounds_for, suited_images
from archscout.runs.modality import Inputs
from archscout.runs.own.sizes import network_bytes, seconds_per_example, text_bytes
from archscout.runs.settings import PATIENCE_SECONDS, Settings, make_settings
from archscout.runs.text.suiting import passes_for, suited_corpus, vector_rate_for
from archscout.spaces.architecture import Architecture
from archscout.spaces.own import open_space
from archscout.spaces.own.space import OwnSpace

_RATE, _MOMENTUM_RATE = 0.003, 0.05
_IMAGE_PASSES, _UNTIMED_TRAININGS = 30, 12
# Every text is padded to one length, so the few longest would make all the others slow.
_WHOLE_TEXTS, _SHORTEST, _LONGEST = 0.99, 8, 256


def suit(given: Settings, inputs: Inputs, tune: bool, architectures: Sequence[Architecture]) -> Settings:
    own, prepared = given.model_dump(exclude_unset=True), inputs.prepared
    space = open_space(given.space, _input_shape(given, prepared), len(prepared.label_names))
    OwnPricing(space).check_exports()
    typical = list(map(space.network, [each.genes for each in architectures] or space.examples))
    batch = own.get("training", {}).get("batch_size", batch_size_for(len(prepared.refit)))
    one_pass = len(prepared.refit) * fmean(seconds_per_example(each, batch) for each in typical)
    wanted = passes_for(prepared, batch) if isinstance(prepared, Corpus) else _IMAGE_PASSES
    passes = round(min(wanted, max(2, (given.seconds or PATIENCE_SECONDS / _UNTIMED_TRAININGS) / one_pass)), 1)
    suited: dict[str, Any] = {
        "training": {"batch_size": batch, "max_rate": _RATE if given.training.optimizer == "adam" else _MOMENTUM_RATE},
        "retrain": {"passes": passes, "joint": 1, **({} if given.seconds else {"shortlist": UNTIMED_SHORTLIST})},
    }
    if isinstance(prepared, Corpus):
        for_the_data = _for_texts(
            given, prepared, space, typical if architectures else [min(typical, key=network_bytes)]
        )
    else:
        for_the_data = {"images": suited_images(given, inputs.data, space.shape, passes)}
    chosen = make_settings(suited, for_the_data, own)
    rate = chosen.training.max_rate
    grid = {"rate": [rate, *([round(rate / 3, 9), round(rate * 3, 9)] if tune else [])], "l2": chosen.training.l2}
    eager = chosen.evaluator == "shared"
    per_example = fmean(seconds_per_example(each, batch, eager) for each in typical)
    rounds = {} if architectures else rounds_for(chosen, len(prepared.train), per_example)
    vectors = {"vectors": prepared.vectors_name} if isinstance(prepared, Corpus) else {}
    return make_settings(suited, for_the_data, {"grid": grid}, rounds, own, vectors)


def _input_shape(given: Settings, prepared: Corpus | ImageSet) -> tuple[int, ...]:
    if isinstance(prepared, ImageSet):
        return prepared.preprocessing.shape
    if "max_length" in given.corpus.model_fields_set:
        return given.corpus.max_length, prepared.vectors.shape[1]
    usual = max(np.quantile(texts.lengths, _WHOLE_TEXTS) for texts in (prepared.train, prepared.validation))
    return int(np.clip(np.ceil(usual), _SHORTEST, _LONGEST)), prepared.vectors.shape[1]


def _for_texts(given: Settings, corpus: Corpus, space: OwnSpace, networks: list[Network]) -> dict[str, Any]:
    suited = {"max_length": space.shape[0], **suited_corpus(given, corpus)}
    if limit := given.max_bytes:
        # The vectors are most of a model. They leave a search room for networks heavier than the lightest.
        spare = 0 if given.architectures else min(network_bytes(networks[0]), limit // 4)
        counts = range(FEWEST_WORDS, max(corpus.seen, FEWEST_WORDS) + 1)
        fitting = bisect_right(counts, limit - spare, key=lambda words: text_bytes(networks, words, None, corpus))
        if fitting < len(counts):
            suited["vocabulary"] = counts[max(fitting, 1) - 1]
    vector_rate = vector_rate_for(corpus, int(corpus.train.lengths.sum()))
    return {"corpus": suited, "training": {"vector_rate": vector_rate}, "retrain": {"ngrams": False}}

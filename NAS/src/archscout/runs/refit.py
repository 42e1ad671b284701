"""The last training: the chosen members learn from training and validation together, and are delivered."""

import shutil
import time
from typing import Any

from archscout.models.delivery import deliver
from archscout.models.joint import Mixture, fit_mixture
from archscout.models.ngrams import NgramModel
from archscout.runs.candidates import Candidate, Trained
from archscout.runs.folder import save_arrays
from archscout.runs.limits import Limits
from archscout.runs.linear import NgramPath
from archscout.runs.workshop import Workshop
from archscout.spaces.trained import TrainedNetwork

# A training that got through less than this share of its passes is worth a word.
_SHORT_SHARE = 0.6


def delivery_seconds(members: list[Candidate]) -> float:
    return 2.0 + sum(0.5 + 0.3 * len(member.pyramid.rows) for member in members)


def refit(
    shop: Workshop, limits: Limits, members: list[Trained], ngrams: NgramPath | None, deadline: float
) -> dict[str, Any]:
    """Deliver a model for each of the runs. Shares and temperature come from the members as they were validated."""
    settings, corpus = shop.settings, shop.corpus
    final_ngrams = ngrams.final() if ngrams else None
    linear_logits = [ngrams.model.logits(corpus.validation)] if ngrams else []

    def validation_logits() -> list[Any]:
        return [member.logits for member in members] + linear_logits

    def mixture() -> Mixture:
        return fit_mixture(validation_logits(), corpus.validation.labels, shop.class_weights)

    for repeat in range(settings.runs):
        runs_left = settings.runs - repeat
        until = (
            time.time() + (deadline - time.time()) / runs_left - delivery_seconds([each.candidate for each in members])
        )
        networks = _train_members(shop, members, repeat, until)
        folder = shop.run.model_path(repeat)
        delivered = deliver(limits.parts(networks, final_ngrams, mixture()), folder, settings.max_bytes)
        if repeat:
            continue
        while (latency := limits.latency(folder)) > (settings.latency_limit or latency):
            if len(members) == 1 or settings.architectures:
                shutil.rmtree(folder)
                raise limits.too_slow(latency)
            members, networks = members[:-1], networks[:-1]
            delivered = deliver(limits.parts(networks, final_ngrams, mixture()), folder, settings.max_bytes)
        _keep_weights(shop, networks, final_ngrams)
        size = {"model_bytes": delivered.bytes, "vocabulary": delivered.words, "latency_ms": round(1000 * latency, 3)}

    mixed = mixture()
    scores = shop.scores(mixed.logits(validation_logits()))
    described = [{"kind": "network", **member.candidate.as_json()} for member in members]
    described += [{"kind": "ngrams", "name": "n-grams"}] * bool(ngrams)
    for member, share, logits in zip(described, mixed.shares, validation_logits(), strict=True):
        member |= {"share": share, **shop.scores(logits).as_result()}
    return {**scores.as_result(), **size, "members": described, "temperature": mixed.temperature}


def _train_members(shop: Workshop, members: list[Trained], repeat: int, deadline: float) -> list[TrainedNetwork]:
    settings, passes = shop.settings, shop.settings.retrain.passes
    texts = shop.corpus.refit if settings.retrain.refit else shop.corpus.train
    networks, done = [], []
    for index, member in enumerate(members):
        if member.network and not repeat:
            networks.append(member.network)
            done.append(member.passes)
            continue
        costs = [shop.training_seconds(later.candidate, texts, passes) for later in members[index:]]
        seconds = (deadline - time.time() - shop.compiling_seconds(member.candidate)) * costs[0] / sum(costs)
        # Members with seeds of their own make different mistakes, which is what joining them gains from.
        seed = settings.seed + 1 + repeat * len(members) + index
        training = shop.start(member.candidate, texts, passes, seed, seconds)
        shop.advance(training, member.candidate)
        networks.append(training.network())
        done.append(training.passes)
        figures = {"run": repeat + 1, "seed": seed, "passes": training.passes, "seconds": training.seconds}
        shop.run.journal().add("refitted", name=member.candidate.name, **figures)
    if min(done) < _SHORT_SHARE * passes and not repeat:
        shop.run.note(f"There was time for only {min(done):.2g} of {passes:g} passes over the data. Raise --time.")
    return networks


def _keep_weights(shop: Workshop, networks: list[TrainedNetwork], ngrams: NgramModel | None) -> None:
    """With the model folder, these rebuild the Keras model."""
    folder = shop.run.path / "weights"
    for index, network in enumerate(networks):
        save_arrays(folder / f"network-{index}.npz", *network.stored())
    if ngrams:
        save_arrays(folder / "ngrams.npz", {}, ngrams.arrays())

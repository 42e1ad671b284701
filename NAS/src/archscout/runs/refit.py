"""The last training: the chosen members learn from training and validation together, and are delivered."""

import shutil
import time
from typing import Any

from archscout.evaluators.bench import Network
from archscout.models.delivery import Delivered, deliver
from archscout.models.joint import Mixture, fit_mixture
from archscout.runs.candidates import Trained
from archscout.runs.final_weights import keep_weights
from archscout.runs.limits import Limits
from archscout.runs.text.linear import NgramPath
from archscout.runs.workshop import Workshop
from archscout.spaces.trained import network_from_stored

# A training that got through less than this share of its passes is worth a word.
_SHORT_SHARE = 0.6


def refit(
    shop: Workshop, limits: Limits, members: list[Trained], ngrams: NgramPath | None, deadline: float
) -> dict[str, Any]:
    """Deliver a model for each of the runs. Shares and temperature come from the members as they were validated."""
    settings, final_ngrams = shop.settings, ngrams.final() if ngrams else None
    linear_logits = [ngrams.validation_logits()] if ngrams else []

    def train(members: list[Trained], repeat: int) -> list[Network]:
        seconds = (deadline - time.time()) / (settings.runs - repeat)
        seconds -= shop.delivery_seconds([member.candidate for member in members])
        return _train_members(shop, members, repeat, time.time() + seconds)

    def write(networks: list[Network], mixture: Mixture, repeat: int) -> Delivered:
        return deliver(shop.parts(networks, final_ngrams, mixture), shop.run.model_path(repeat), settings.max_bytes)

    networks = train(members, 0)
    while True:
        logits = [member.logits for member in members] + linear_logits
        mixture = fit_mixture(logits, shop.prepared.validation.labels, shop.class_weights)
        delivered = write(networks, mixture, 0)
        if not limits.exceeds(latency := limits.latency(shop.run.model_path())):
            break
        shutil.rmtree(shop.run.model_path())
        if len(members) == 1 or settings.architectures:
            raise limits.too_slow(latency)
        members, networks = members[:-1], networks[:-1]
    keep_weights(shop.run.path, networks, final_ngrams)
    for repeat in range(1, settings.runs):
        write(train(members, repeat), mixture, repeat)
    shop.run.discard_checkpoints("refitted-*")

    described = [{"kind": "network", **settings.without_unused(member.candidate.as_json())} for member in members]
    described += [{"kind": "ngrams", "name": "n-grams"}] if ngrams else []
    for member, share, own in zip(described, mixture.shares, logits, strict=True):
        member |= {"share": share, **shop.scores(own).as_result()}
    return {
        **shop.scores(mixture.logits(logits)).as_result(),
        "members": described,
        "temperature": mixture.temperature,
        "model_bytes": delivered.bytes,
        "model_weights": delivered.weights,
        **shop.about_delivery(delivered),
        "latency_ms": round(1000 * latency, 3),
    }


def _train_members(shop: Workshop, members: list[Trained], repeat: int, deadline: float) -> list[Network]:
    settings, passes = shop.settings, shop.settings.retrain.passes
    examples = shop.prepared.refit if settings.retrain.refit else shop.prepared.train
    networks, done = [], []
    for index, member in enumerate(members):
        if member.network and not repeat:
            networks.append(member.network)
            done.append(member.passes)
            continue
        # Kept until the stage ends, so that a failed delivery does not cost the training.
        checkpoint, facts = f"refitted-{repeat}-{index}", {"candidate": member.candidate.as_json()}
        if (kept := shop.run.load_checkpoint(checkpoint)) and kept[0]["candidate"] == facts["candidate"]:
            networks.append(network_from_stored(kept[0]["network"], kept[1]))
            done.append(kept[0]["passes"])
            continue
        costs = [shop.training_seconds(later.candidate, examples, passes) for later in members[index:]]
        seconds = (deadline - time.time() - shop.compiling_seconds(member.candidate)) * costs[0] / sum(costs)
        # Members with seeds of their own make different mistakes, which is what joining them gains from.
        seed = settings.seed + 1 + repeat * len(members) + index
        training = shop.start(member.candidate, examples, passes, seed, seconds)
        shop.advance(training, member.candidate)
        networks.append(training.network())
        done.append(training.passes)
        about_network, arrays = networks[-1].stored()
        shop.run.save_checkpoint(checkpoint, facts | {"passes": training.passes, "network": about_network}, arrays)
        figures = {"run": repeat + 1, "seed": seed, "passes": training.passes, "seconds": training.seconds}
        shop.run.journal().add("refitted", name=member.candidate.name, **figures)
    if min(done) < _SHORT_SHARE * passes and not repeat:
        shop.run.note(f"There was time for only {min(done):.2g} of {passes:g} passes over the data. Raise --time.")
    if (validated := members[0].passes) < _SHORT_SHARE * done[0] and not repeat:
        shop.run.note(
            f"The validation figures are from a training of {validated:.2g} passes. "
            f"The delivered network had {done[0]:.3g}, so they may understate it."
        )
    return networks

"""The last training: the chosen members learn from training and validation together, and are delivered."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from archscout.errors import cause_of, fails_alone
from archscout.evaluators.bench import Network
from archscout.files import scratch_beside
from archscout.models.delivery import Delivered, deliver
from archscout.models.joint import Mixture, fit_mixture
from archscout.runs.candidates import Candidate, Trained
from archscout.runs.record.final_weights import install_model
from archscout.runs.record.folder import Run
from archscout.runs.stages.limits import Limits
from archscout.runs.text.linear import NgramPath
from archscout.runs.workshop import Workshop
from archscout.spaces.trained import network_from_stored
from archscout.tensorflow_process import start_tensorflow

# A training that got through less than this share of its passes is worth a word.
_SHORT_SHARE = 0.6


def refit(
    shop: Workshop, limits: Limits, members: list[Trained], ngrams: NgramPath | None, deadline: float
) -> dict[str, Any]:
    """Deliver a model for each of the runs. Shares and temperature come from the members as they were validated."""
    start_tensorflow()
    settings, final_ngrams = shop.settings, ngrams.final() if ngrams else None
    linear_logits = [ngrams.validation_logits()] if ngrams else []

    # Members with seeds of their own make different mistakes, which is what joining them gains from.
    seeds = np.arange(settings.runs * len(members)).reshape(settings.runs, -1) + settings.seed + 1

    def train(members: list[Trained], repeat: int) -> tuple[list[Trained], list[Network]]:
        seconds = (deadline - time.time()) / (settings.runs - repeat)
        seconds -= shop.delivery_seconds([member.candidate for member in members])
        return _train_members(shop, members, repeat, seeds[repeat].tolist(), time.time() + seconds)

    def write(networks: list[Network], mixture: Mixture, folder: Path) -> Delivered:
        return deliver(shop.parts(networks, final_ngrams, mixture), folder, settings.max_bytes)

    members, networks = train(members, 0)
    # The model of a run that has been extended stays until the new one has passed every check.
    with scratch_beside(shop.run.model_path()) as scratch:
        while True:
            logits = [member.logits for member in members] + linear_logits
            mixture = fit_mixture(logits, shop.prepared.validation.labels, shop.class_weights)
            delivered = write(networks, mixture, draft := scratch / "model")
            if not limits.exceeds(latency := limits.latency(draft)):
                break
            if len(members) == 1 or settings.architectures:
                raise limits.too_slow(latency)
            members, networks = members[:-1], networks[:-1]
        install_model(shop.run, draft, networks, final_ngrams)
    for repeat in range(1, settings.runs):
        write(train(members, repeat)[1], mixture, shop.run.model_path(repeat))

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


def _train_members(
    shop: Workshop, members: list[Trained], repeat: int, seeds: list[int], deadline: float
) -> tuple[list[Trained], list[Network]]:
    """The members that could be trained, and their networks. The first run can do without any but the best."""
    trained, networks, passes = [], [], []
    for index, member in enumerate(members):
        try:
            if member.network and not repeat:
                network, its_passes = member.network, member.passes
            else:
                waiting = [later.candidate for later in members[index:]]
                network, its_passes = _refitted(shop, waiting, repeat, index, seeds[index], deadline)
        except Exception as error:
            if not index or repeat or shop.settings.architectures or not fails_alone(error):
                raise
            name = member.candidate.name
            shop.run.note(f"The model does without {name}, whose last training failed. {cause_of(error)}")
            continue
        trained.append(member)
        networks.append(network)
        passes.append(its_passes)
    if not repeat:
        _note_short_trainings(shop.run, members[0].passes, passes)
    return trained, networks


def _refitted(
    shop: Workshop, waiting: list[Candidate], repeat: int, index: int, seed: int, deadline: float
) -> tuple[Network, float]:
    """The network of the first of those `waiting`, trained in its share of the time, and its passes.

    It is kept until the stage ends, so that a failed delivery does not cost the training.
    """
    candidate, retrain, checkpoint = waiting[0], shop.settings.retrain, f"refitted-{repeat}-{index}"
    kept = shop.run.load_checkpoint(checkpoint)
    if not kept or kept[0].get("candidate") != candidate.as_json():
        examples = shop.prepared.refit if retrain.refit else shop.prepared.train
        costs = [shop.training_seconds(each, examples, retrain.passes) for each in waiting]
        seconds = (deadline - time.time() - shop.compiling_seconds(candidate)) * costs[0] / sum(costs)
        training = shop.start(candidate, examples, retrain.passes, seed, seconds)
        shop.advance(training, candidate)
        network, arrays = training.network().stored()
        line = {"run": repeat + 1, "seed": seed, "passes": training.passes, "seconds": training.seconds}
        kept = {"candidate": candidate.as_json(), "passes": training.passes, "network": network, "line": line}, arrays
        shop.run.save_checkpoint(checkpoint, *kept)
    facts, arrays = kept
    if "line" in facts:
        shop.run.add_once("refitted", name=candidate.name, **facts["line"])
    with shop.run.restoring(checkpoint):
        return network_from_stored(facts["network"], arrays), facts["passes"]


def _note_short_trainings(run: Run, validated: float, delivered: list[float]) -> None:
    """From the passes that the best member had in selection, and those of each delivered one."""
    if min(delivered) < _SHORT_SHARE * (wanted := run.settings.retrain.passes):
        run.note(f"There was time for only {min(delivered):.2g} of {wanted:g} passes over the data. Raise --time.")
    if validated < _SHORT_SHARE * delivered[0]:
        run.note(
            f"The validation figures are from a training of {validated:.2g} passes. "
            f"The delivered network had {delivered[0]:.3g}, so they may understate it."
        )

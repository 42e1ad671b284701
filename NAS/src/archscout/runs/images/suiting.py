"""The defaults of a run on images that depend on the data and the budgets."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from archscout.console import console
from archscout.data.datasets import SearchData
from archscout.data.images.image_set import ImageSet
from archscout.evaluators.image_baseline import mirroring_is_safe
from archscout.runs.budget import ROUNDS_IN_THE_SEARCH, UNTIMED_SHORTLIST, search_seconds, stand_alone_rounds
from archscout.runs.images.sizes import Sizing, speed_up
from archscout.runs.settings import PATIENCE_SECONDS, Settings, make_settings
from archscout.runs.settings.quantities import format_duration
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import from_genes, references
from archscout.spaces.images import image_space
from archscout.spaces.usage import unused_settings
from archscout.training.recipe import Recipe

_RECIPE = {"optimizer": "muon", "schedule": "one-cycle", "min_rate": 0.0, "l2": 0.0, "label_smoothing": 0.1}
_MUON_RATE, _AT_STEPS = 0.1, 400
# Short trainings rank architectures only roughly, so most of the time goes to the last one.
_SHARES = {"search": 0.12, "refit": 0.85}
_SHALLOW = {"macro": 6}  # the other spaces get one cell in each stack
_FIRST_MAP = 32  # pixels on a side, roughly
_STEPS_IN_A_PASS = 40
# The passes that balance width against training, at this many images and this much time for each of them.
_PASSES, _AT_IMAGES, _AT_SECONDS = 14, 50_000, 0.05
_MOST_PASSES = 60
_SPARE_PASSES = 1.5  # for a faster machine; on a slower one the time ends the training
_PASSES_FOR_CUTOUT, _SIDE_FOR_CUTOUT = 30, 16
_SCORED_IMAGES_PER_SECOND, _FEWEST_VALIDATION_EXAMPLES = 1.0, 1000


def suit(
    given: Settings, data: SearchData, images: ImageSet, tune: bool, architectures: Sequence[Architecture]
) -> Settings:
    own, shape, count = given.model_dump(exclude_unset=True), images.preprocessing.shape, len(images.refit)
    side = math.sqrt(shape[0] * shape[1])
    network = {
        "layers": _SHALLOW.get(given.space, 1),
        "stem_stride": int(np.clip(round(side / _FIRST_MAP), 1, 3)),
        # The full form's width doubles at every node, to hundreds of times the cell's own.
        "form": "shareable" if given.space in ("flat", "hierarchical") and not given.preset else "full",
    }
    base: dict[str, Any] = {
        "network": {name: value for name, value in network.items() if name not in unused_settings(given.space)},
        "training": _RECIPE | {"batch_size": batch_size_for(count)},
        "shares": _SHARES,
    }
    sizing = Sizing(make_settings(base, own), shape, images.label_names)
    width, passes = _width_and_passes(sizing, architectures, count, side)
    width_is_open = not any("width" in own.get(section, {}) for section in ("network", "grid"))
    width = width if width_is_open else own.get("grid", {}).get("width", [given.network.width])[0]
    suited: dict[str, Any] = {
        "network": {"width": max(8, width // 16 * 8) if width_is_open else width},
        "training": _rate(sizing.settings.training, passes * count / sizing.settings.training.batch_size),
        "images": suited_images(given, data, shape, passes),
        "retrain": {
            "passes": round(passes * (_SPARE_PASSES if given.seconds else 1), 1),
            "equal_cost": width_is_open and _at_equal_cost(given, architectures),
            **({} if given.seconds else {"shortlist": UNTIMED_SHORTLIST, "joint": 1}),
        },
    }
    if given.cost.weight:  # Joined networks would spend what the search has saved.
        suited["retrain"]["joint"] = 1
    chosen = make_settings(base, suited, own)
    recipe = chosen.training
    # A search's short trainings would favour weak regularisation, so only given architectures are tuned.
    rates = [recipe.max_rate, *([recipe.max_rate / 2, recipe.max_rate * 2] if tune and architectures else [])]
    grid = {"rate": rates, "width": width, "l2": recipe.l2}
    rounds = {} if architectures else _rounds(replace(sizing, settings=chosen), images)
    return make_settings(base, suited, {"grid": grid}, rounds, own)


def batch_size_for(examples: int) -> int:
    return int(np.clip(examples // _STEPS_IN_A_PASS // 16 * 16, 32, 128))


def suited_images(given: Settings, data: SearchData, shape: tuple[int, ...], passes: float) -> dict[str, Any]:
    """The section `images`."""
    side = math.sqrt(shape[0] * shape[1])
    suited = {
        "size": shape[:2],
        "channels": shape[2],
        "shift": round(side / 10),
        "flip": _flips(given, data),
        "cutout": round(side / 4) if passes >= _PASSES_FOR_CUTOUT and side >= _SIDE_FOR_CUTOUT else 0,
    }
    if given.seconds:
        wanted = max(_SCORED_IMAGES_PER_SECOND * given.seconds, _FEWEST_VALIDATION_EXAMPLES)
        suited["validation_share"] = round(min(1.0, wanted / len(data.validation)), 3)
    return suited


def _rate(recipe: Recipe, steps: float) -> dict[str, float]:
    """Muon's step is a share of a filter's norm, and a longer training wants a smaller one."""
    if recipe.optimizer == "muon":
        return {"max_rate": round(float(np.clip(_MUON_RATE * (_AT_STEPS / steps) ** (1 / 3), 0.01, _MUON_RATE)), 3)}
    return {"max_rate": 0.003} if recipe.optimizer == "adam" else {"max_rate": 0.1, "l2": 2.5e-4}


def _flips(given: Settings, data: SearchData) -> bool:
    if "flip" in given.images.model_fields_set:
        return given.images.flip
    return mirroring_is_safe(data) if data.mirrorable is None else data.mirrorable


def _at_equal_cost(settings: Settings, given: Sequence[Architecture]) -> bool:
    """Whether the shortlist gives each architecture a width of its own, if the user has set none."""
    is_set = "equal_cost" in settings.retrain.model_fields_set
    return not given and (settings.retrain.equal_cost if is_set else not settings.cost.weight)


def _width_and_passes(sizing: Sizing, given: Sequence[Architecture], count: int, side: float) -> tuple[int, float]:
    """More time goes partly to a wider network, and partly to more passes."""
    settings = sizing.settings
    if settings.seconds:
        share = settings.shares.refit * (1 if given else 1 - settings.shares.search)
        seconds = share * settings.seconds / settings.runs
    else:  # Every training is then a whole one.
        seconds = PATIENCE_SECONDS / (2 if given else UNTIMED_SHORTLIST + settings.retrain.random + 1)
    seconds /= count * max(len(given), 1)
    effort = _AT_IMAGES / count * seconds * speed_up() / _AT_SECONDS
    passes = float(np.clip(_PASSES * effort ** (1 / 3), 2, _MOST_PASSES))
    # Few or tiny images have no use for a wide network.
    most = int(np.clip(math.sqrt(count * side) / 4, 16, 256))
    sized = given or list(references(settings.space, settings.network).values())[:1]
    width = min(sizing.widest(each, seconds / passes, most) for each in sized)
    limited = min(sizing.within_limits(each, width, len(sized)) for each in sized)
    if limited < width:  # The time that a limit saves goes to more passes.
        passes = float(np.clip(seconds / fmean(sizing.seconds(each, limited) for each in sized), passes, _MOST_PASSES))
    # At equal cost each candidate is held to the limits by itself, as others may fit where the usual one does not.
    return width if _at_equal_cost(settings, given) else limited, passes


def _rounds(sizing: Sizing, images: ImageSet) -> dict[str, Any]:
    settings = sizing.settings
    space = image_space(settings.space, settings.search_network, sizing.shape, len(sizing.label_names))
    drawn = space.decisions.uniform(5, np.random.default_rng(0))
    searched = replace(sizing, settings=settings.model_copy(update={"network": settings.search_network}))
    architectures = (from_genes(settings.space, genes, settings.network) for genes in drawn)
    per_image = fmean(searched.seconds(each, settings.network.width) for each in architectures)
    per_image *= speed_up() / speed_up(shared=settings.evaluator != "stand-alone")
    return rounds_for(settings, len(images.train), per_image)


def rounds_for(settings: Settings, train: int, per_example: float) -> dict[str, Any]:
    """The sizes of a search's rounds, with `train` examples that each take `per_example` seconds to train on."""
    if settings.evaluator == "stand-alone":
        needed = settings.round.passes * train * per_example if "passes" in settings.round.model_fields_set else 0
        if needed > (settings.seconds or math.inf):
            console.print(
                f"One candidate would take about {format_duration(needed)} on two cores, which is more than --time. "
                "Unless this machine is much faster, raise --time or lower round.passes."
            )
        return stand_alone_rounds(settings, train * per_example, settings.retrain.passes)
    # Two thirds of a round go to training. Scoring takes a third as long, and a candidate has its own sample.
    in_a_round, batch = search_seconds(settings) / per_example / ROUNDS_IN_THE_SEARCH, settings.training.batch_size
    steps = int(np.clip(in_a_round * 2 / 3 / batch, 10, max(100, train / batch)))
    reward_examples = 256
    candidates = int(np.clip(steps * batch * 3 / 2 / (reward_examples + 128) // 10 * 10, 10, 100))
    return {
        "round": {"steps": steps, "candidates": candidates, "reward_examples": reward_examples},
        "controller": {"batch": 10},
        "training": {"period": max(round(ROUNDS_IN_THE_SEARCH * steps * batch / train, 2), 0.01)},
    }

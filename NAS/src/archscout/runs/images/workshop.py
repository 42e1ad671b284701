"""The workshop of a run on images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from archscout.data.images.image_set import ImageSet
from archscout.evaluators.baseline import Baseline
from archscout.evaluators.image_baseline import ImageBaseline
from archscout.evaluators.image_bench import ImageBench
from archscout.models.joint import Mixture
from archscout.models.ngrams import NgramModel
from archscout.models.parts import ImageParts, image_model_bytes
from archscout.networks.backend import on_accelerator
from archscout.networks.program import Program
from archscout.runs.candidates import Candidate
from archscout.runs.images.sizes import WIDTHS, Sizing, seconds_per_image
from archscout.runs.modality import Inputs
from archscout.runs.record.folder import Run
from archscout.runs.workshop import Workshop
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import references
from archscout.spaces.settings import NetworkSettings
from archscout.spaces.trained import TrainedImageNetwork
from archscout.training.recipe import Recipe

_COMPILING_SECONDS, _COMPILING_SECONDS_PER_UNIT = 1.0, 0.015
_SLOWER_TO_COMPILE = 10  # XLA compiles the whole program and its optimiser, and on a GPU tries out each convolution.
# At equal cost: widths come in steps, so one may cost a little more, and a light architecture is only so much wider.
_COST_ALLOWANCE, _MOST_WIDENING = 1.15, 3


class WorkshopForImages(Workshop):
    """What goes with images, whatever the space."""

    prepared: ImageSet

    def baseline(self, seconds: float | None) -> Baseline:
        return ImageBaseline(self.data, self.settings.balanced, seconds)

    def parts(self, networks: Sequence[Any], ngrams: NgramModel | None, mixture: Mixture) -> ImageParts:
        images = self.prepared
        return ImageParts(tuple(networks), mixture, images.label_names, images.preprocessing, images.standardisation)


class ImageWorkshop(WorkshopForImages):
    def __init__(self, run: Run, inputs: Inputs) -> None:
        super().__init__(run, inputs)
        self._problem = self.prepared.preprocessing.shape, len(self.prepared.label_names)
        self._sizing = Sizing(self.settings, self._problem[0], self.prepared.label_names)
        self._program = lru_cache(16)(self._program_of)

    def bench(self, network: NetworkSettings, recipe: Recipe) -> ImageBench:
        settings = self.settings
        augmentation = settings.images.augmentation
        return ImageBench(self.prepared, settings.space, network, recipe, augmentation, self.class_weights)

    def untrained(self, candidate: Candidate) -> TrainedImageNetwork:
        network, genes = self.network_of(candidate), candidate.architecture.genes
        return TrainedImageNetwork.untrained(self.settings.space, network, genes, *self._problem)

    def estimated_bytes(self, members: Sequence[Candidate], ngrams: NgramModel | None) -> int:
        return image_model_bytes(
            [self._program(member).for_prediction for member in members], self.prepared.label_names
        )

    def narrowed(self, candidate: Candidate, share: float) -> Candidate | None:
        lower = [width for width in WIDTHS if width < candidate.point.width]
        if not (lower and self.settings.retrain.equal_cost):
            return None
        width = max((width for width in lower if width <= share**0.5 * candidate.point.width), default=lower[0])
        return replace(candidate, point=candidate.point._replace(width=width))

    def compiling_seconds(self, candidate: Candidate) -> float:
        seconds = _COMPILING_SECONDS + _COMPILING_SECONDS_PER_UNIT * len(self._program(candidate).steps)
        return seconds * (_SLOWER_TO_COMPILE if on_accelerator() else 1)

    def delivery_seconds(self, members: Sequence[Candidate]) -> float:
        settling = sum(self.scoring_seconds(member, ImageBench.FINAL_SAMPLE) for member in members)
        return 2.0 + settling + sum(0.03 * len(self._program(member).steps) for member in members)

    def _usual_speed(self, candidate: Candidate) -> float:
        return 1 / seconds_per_image(self._program(candidate), self._recipe_of(candidate).batch_size)

    def _width_for(self, architecture: Architecture, width: int) -> int:
        """Cells differ a hundredfold in cost. Within a time limit, the fair question is which does most at one cost."""
        if not self.settings.retrain.equal_cost:
            return width
        reference = next(iter(references(self.settings.space, self.settings.network).values()))
        seconds = _COST_ALLOWANCE * self._sizing.seconds(reference, width)
        widest = self._sizing.widest(architecture, seconds, _MOST_WIDENING * width)
        return self._sizing.within_limits(architecture, widest)

    def _program_of(self, candidate: Candidate) -> Program:
        return self._sizing.program(candidate.architecture, candidate.point.width)

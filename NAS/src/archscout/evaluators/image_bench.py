"""The bench of the image spaces."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import ImageSet, Pictures
from archscout.evaluators.bench import AUGMENTATION_STREAM, SCORING_STREAM, Bench, Logits, order_of_pass
from archscout.networks.interpreter import Floats
from archscout.networks.program import Program
from archscout.spaces.images import ImageSpace, image_space
from archscout.spaces.settings import ImageSpaceSettings
from archscout.spaces.trained import TrainedImageNetwork
from archscout.training.program_trainer import ImageBatch, ProgramTrainer
from archscout.training.recipe import Recipe
from general_controller.decisions import Genes

_MOST_SCORED_IMAGES = 1000
_STEPS_WORTH_COMPILING = 100


class ImageBench(Bench):
    # Training images for normalisation statistics: for a shared-weight score, for validation, and for the model.
    SHARED_SAMPLE, VALIDATION_SAMPLE, FINAL_SAMPLE = 128, 384, 2048

    prepared: ImageSet
    space: ImageSpace
    trainer: ProgramTrainer

    def __init__(
        self,
        images: ImageSet,
        space: str,
        network: ImageSpaceSettings,
        recipe: Recipe,
        augmentation: Augmentation,
        class_weights: Floats | None = None,
    ) -> None:
        self.prepared, self.recipe, self._augmentation = images, recipe, augmentation
        self._description = space, network
        self._problem = images.preprocessing.shape, len(images.label_names)
        self.space = image_space(space, network, *self._problem)
        self.trainer = ProgramTrainer(recipe, class_weights)

    def wire(self, genes: Genes) -> Program:
        return self.space.program(genes)

    def hold_shared(self, seed: int) -> None:
        self.trainer.start_anew(seed)

    def hold_alone(self, wiring: Program, seed: int, steps: float) -> None:
        self.trainer.start_anew(seed, wiring if steps >= _STEPS_WORTH_COMPILING else None)

    def compile(self) -> None:
        """Shared weights have nothing to compile ahead: a kind of unit takes a moment, when it is first met."""
        self.trainer.compile(next(self.one_pass(self.prepared.train, 0, 0)))

    def one_pass(self, examples: Pictures, seed: int, number: int) -> Iterator[ImageBatch]:
        """The last batch is filled up from the start of the order, so that all have one size."""
        size = min(self.recipe.batch_size, len(examples))
        order = order_of_pass(examples, seed, number)
        for first in range(0, len(order), size):
            rows = order.take(np.arange(first, first + size), mode="wrap")
            augmented = partial(self._augmented, examples, rows, [seed, AUGMENTATION_STREAM, number, first])
            yield ImageBatch(augmented, examples.labels[rows])

    def work(self, examples: Pictures) -> float:
        return len(examples)

    def scored_rows(self, seed: int) -> NDArray[np.int64]:
        rng = np.random.default_rng([seed, SCORING_STREAM])
        return rng.permutation(len(self.prepared.validation))[:_MOST_SCORED_IMAGES]

    def shared_logits(self, wirings: Iterable[Program], rows: NDArray[np.int64], seed: int) -> Iterator[Logits]:
        sample = self._sample(self.prepared.train, self.SHARED_SAMPLE, seed)
        return (self._logits(program, sample, rows) for program in wirings)

    def validation_logits(self, wiring: Program, examples: Pictures, seed: int) -> Logits:
        sample = self._sample(examples, self.VALIDATION_SAMPLE, seed)
        return self._logits(wiring, sample, np.arange(len(self.prepared.validation)))

    def trained(self, wiring: Program, genes: Genes, examples: Pictures, seed: int) -> TrainedImageNetwork:
        program, trainer = wiring.for_prediction, self.trainer
        moments = trainer.moments(program, self._sample(examples, self.FINAL_SAMPLE, seed))
        return TrainedImageNetwork(*self._description, genes, *self._problem, trainer.named_weights(program) | moments)

    def _logits(self, program: Program, sample: ImageBatch, rows: NDArray[np.int64]) -> Logits:
        moments = self.trainer.moments(program, sample)
        return self.trainer.logits(program, moments, self._plain(self.prepared.validation, rows))

    def _sample(self, examples: Pictures, count: int, seed: int) -> ImageBatch:
        """Unaugmented, like the images that the statistics will serve."""
        return self._plain(examples, np.random.default_rng([seed, SCORING_STREAM]).permutation(len(examples))[:count])

    def _plain(self, examples: Pictures, rows: NDArray[np.int64]) -> ImageBatch:
        return ImageBatch(lambda part: self._standardised(examples.take(rows[part])), examples.labels[rows])

    def _augmented(self, examples: Pictures, rows: NDArray[np.int64], seed: list[int], part: slice) -> Floats:
        rng, fill = np.random.default_rng([*seed, part.start]), self.prepared.standardisation.mean
        return self._standardised(self._augmentation(examples.take(rows[part]), rng, fill))

    def _standardised(self, pixels: NDArray[np.uint8]) -> Floats:
        return self.prepared.standardisation(pixels.astype(np.float32))

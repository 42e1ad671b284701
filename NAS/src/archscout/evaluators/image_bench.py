"""The bench of the image spaces."""

from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import ImageSet, Pictures
from archscout.evaluators.row_bench import ImageFeed, RowBench
from archscout.networks.interpreter import Floats
from archscout.networks.program import Program
from archscout.spaces.images import ImageSpace, image_space
from archscout.spaces.settings import ImageSpaceSettings
from archscout.spaces.trained import TrainedImageNetwork
from archscout.training.program_trainer import ProgramTrainer
from archscout.training.recipe import Recipe
from general_controller.decisions import Genes

_STEPS_WORTH_COMPILING = 100


class ImageBench(RowBench):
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
        self.prepared, self.recipe, self._feed = images, recipe, ImageFeed(images.standardisation, augmentation)
        self._description = space, network
        self._problem = images.preprocessing.shape, len(images.label_names)
        self.space = image_space(space, network, *self._problem)
        self.trainer = ProgramTrainer(recipe, class_weights)

    def wire(self, genes: Genes) -> Program:
        return self.space.program(genes)

    def hold_alone(self, wiring: Program, seed: int, steps: float) -> None:
        self.trainer.start_anew(seed, wiring if steps >= _STEPS_WORTH_COMPILING else None)

    def trained(self, wiring: Program, genes: Genes, examples: Pictures, seed: int) -> TrainedImageNetwork:
        program, trainer = wiring.for_prediction, self.trainer
        moments = trainer.moments(program, self._sample(examples, self.FINAL_SAMPLE, seed))
        return TrainedImageNetwork(*self._description, genes, *self._problem, trainer.named_weights(program) | moments)

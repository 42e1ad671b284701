"""The bench of the image spaces."""

from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import ImageSet, Pictures
from archscout.evaluators.row_bench import ImageFeed, RowBench
from archscout.networks.backend import on_accelerator
from archscout.networks.interpreter import Floats
from archscout.networks.program import Program
from archscout.spaces.images import ImageSpace, image_space
from archscout.spaces.settings import ImageSpaceSettings
from archscout.spaces.trained import TrainedImageNetwork
from archscout.training.device_images import DeviceImages
from archscout.training.device_trainer import DeviceTrainer
from archscout.training.host_trainer import HostTrainer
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
        on_device: bool | None = None,
    ) -> None:
        """`on_device` trains in the way that suits an accelerator. It is the default where there is one."""
        self.prepared, self.recipe = images, recipe
        self._description = space, network
        self._problem = images.preprocessing.shape, len(images.label_names)
        self.space = image_space(space, network, *self._problem)
        if on_accelerator() if on_device is None else on_device:
            self._feed = resident = DeviceImages(images, augmentation)
            self.trainer = DeviceTrainer(recipe, resident, class_weights)
        else:
            self._feed = ImageFeed(images.standardisation, augmentation)
            self.trainer = HostTrainer(recipe, class_weights)

    def wire(self, genes: Genes) -> Program:
        return self.space.program(genes)

    def hold_alone(self, wiring: Program, seed: int, steps: float) -> None:
        self.trainer.start_anew(seed, wiring if steps >= _STEPS_WORTH_COMPILING else None)

    def trained(self, wiring: Program, genes: Genes, examples: Pictures, seed: int) -> TrainedImageNetwork:
        program, trainer = wiring.for_prediction, self.trainer
        moments = trainer.moments(program, self._sample(examples, self.FINAL_SAMPLE, seed))
        return TrainedImageNetwork(*self._description, genes, *self._problem, trainer.named_weights(program) | moments)

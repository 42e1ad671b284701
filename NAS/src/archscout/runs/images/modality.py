"""How a run on images begins."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from archscout.console import load_keras_quietly
from archscout.data.datasets import SearchData
from archscout.data.images.image_set import ImageSet, prepare_images
from archscout.runs.modality import Inputs, Modality
from archscout.runs.record.folder import Run
from archscout.runs.settings import Settings
from archscout.spaces.architecture import Architecture
from archscout.spaces.settings import IMAGE_SPACES, NetworkSettings

if TYPE_CHECKING:
    from archscout.models.costs import Pricing
    from archscout.runs.workshop import Workshop
    from archscout.spaces.space import Space


class Images(Modality):
    noun, spaces = "image", IMAGE_SPACES

    def prepare(self, data: SearchData, settings: Settings) -> Inputs:
        options = settings.images.model_dump(include={"train_share", "validation_share"})
        per_image = settings.images.standardise == "image"
        return Inputs(data, prepare_images(data, per_image=per_image, seed=settings.seed, **options), data.key)

    def suit(self, given: Settings, inputs: Inputs, tune: bool, architectures: Sequence[Architecture]) -> Settings:
        load_keras_quietly()
        from archscout.runs.images.suiting import suit

        return suit(given, inputs.data, cast(ImageSet, inputs.prepared), tune, architectures)

    def describe(self, inputs: Inputs) -> dict[str, Any]:
        return {"image_shape": inputs.data.image_shape}

    def space(self, run: Run) -> "Space":
        from archscout.spaces.images import image_space

        settings, (height, width, channels) = run.settings, run.start["image_shape"]
        return image_space(settings.space, settings.search_network, (height, width, channels), len(run.start["labels"]))

    def pricing(self, run: Run, network: NetworkSettings) -> "Pricing":
        from archscout.models.costs.images import ImagePricing

        height, width, channels = run.start["image_shape"]
        return ImagePricing(run.settings.space, network, (height, width, channels), len(run.start["labels"]))

    def workshop(self, run: Run, inputs: Inputs) -> "Workshop":
        from archscout.runs.images.workshop import ImageWorkshop

        return ImageWorkshop(run, inputs)

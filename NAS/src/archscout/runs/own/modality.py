"""How a run over a user's function begins. Its data is prepared as for the built-in spaces."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from archscout.console import load_keras_quietly
from archscout.errors import UserError
from archscout.runs.images.modality import Images
from archscout.runs.modality import Inputs, Modality
from archscout.runs.record.folder import Run
from archscout.runs.settings import Settings
from archscout.runs.text.modality import Texts
from archscout.spaces.architecture import Architecture
from archscout.spaces.own import open_space, the_open_space
from archscout.spaces.settings import NetworkSettings

if TYPE_CHECKING:
    from archscout.models.costs import Pricing
    from archscout.runs.workshop import Workshop
    from archscout.spaces.own.space import OwnSpace


class _OwnFunction(Modality):
    def suit(self, given: Settings, inputs: Inputs, tune: bool, architectures: Sequence[Architecture]) -> Settings:
        load_keras_quietly()
        from archscout.runs.own.suiting import suit

        return suit(given, inputs, tune, architectures)

    def describe(self, inputs: Inputs) -> dict[str, Any]:
        space = the_open_space()
        return {"input_shape": space.shape, "function": space.fingerprint}

    def notes(self) -> list[str]:
        return the_open_space().notes

    def space(self, run: Run) -> "OwnSpace":
        space = open_space(run.settings.space, tuple(run.start["input_shape"]), len(run.start["labels"]))
        if space.fingerprint != run.start["function"]:
            raise UserError(
                f"The choices or the layers of {space.function} are not those that {run.path} began with. "
                "Restore them, or start anew."
            )
        return space

    def pricing(self, run: Run, network: NetworkSettings) -> "Pricing":
        from archscout.models.costs.own import OwnPricing

        return OwnPricing(self.space(run))


class OwnTexts(_OwnFunction, Texts):
    def workshop(self, run: Run, inputs: Inputs) -> "Workshop":
        from archscout.runs.own.workshop import OwnTextWorkshop

        return OwnTextWorkshop(run, inputs, self.space(run))


class OwnImages(_OwnFunction, Images):
    def workshop(self, run: Run, inputs: Inputs) -> "Workshop":
        from archscout.runs.own.workshop import OwnImageWorkshop

        return OwnImageWorkshop(run, inputs, self.space(run))

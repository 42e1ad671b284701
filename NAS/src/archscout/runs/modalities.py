"""Which modality serves a run."""

from typing import TYPE_CHECKING

from archscout.runs.images.modality import Images
from archscout.runs.modality import Inputs, Modality
from archscout.runs.own.modality import OwnImages, OwnTexts
from archscout.runs.record.folder import Run
from archscout.runs.settings import Settings
from archscout.runs.text.modality import Texts
from archscout.spaces.own import is_own

if TYPE_CHECKING:
    from archscout.runs.workshop import Workshop
    from archscout.spaces.space import Space

MODALITIES: dict[str, Modality] = {"text": Texts(), "images": Images()}
_FOR_OWN_FUNCTIONS: dict[str, Modality] = {"text": OwnTexts(), "images": OwnImages()}


def modality_of(settings: Settings) -> Modality:
    return (_FOR_OWN_FUNCTIONS if is_own(settings.space) else MODALITIES)[settings.kind]


def search_space(run: Run) -> "Space":
    return modality_of(run.settings).space(run)


def open_workshop(run: Run, inputs: Inputs) -> "Workshop":
    return modality_of(run.settings).workshop(run, inputs)

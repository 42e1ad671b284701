"""Which modality serves a run."""

from typing import TYPE_CHECKING

from archscout.runs.folder import Run
from archscout.runs.images.modality import Images
from archscout.runs.modality import Inputs, Modality
from archscout.runs.text.modality import Texts

if TYPE_CHECKING:
    from archscout.runs.workshop import Workshop
    from archscout.spaces.space import Space

MODALITIES: dict[str, Modality] = {"text": Texts(), "images": Images()}


def search_space(run: Run) -> "Space":
    return MODALITIES[run.settings.kind].space(run)


def open_workshop(run: Run, inputs: Inputs) -> "Workshop":
    return MODALITIES[run.settings.kind].workshop(run, inputs)

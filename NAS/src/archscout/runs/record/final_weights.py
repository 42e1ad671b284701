"""A run's `weights/`. With the model folder, it holds all that the delivered model was made of, unrounded."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from archscout.data.text.packing import Windows
from archscout.data.text.tokeniser import Tokeniser
from archscout.errors import DamagedError, UserError
from archscout.files import move_folder
from archscout.models.folder import TOKENISER_FILE, Description
from archscout.models.joint import Mixture
from archscout.models.ngrams import NgramModel
from archscout.models.parts import ImageParts, Parts, TextParts
from archscout.runs.record.folder import Run
from archscout.runs.record.stored import load_arrays, save_arrays
from archscout.spaces.own import is_own
from archscout.spaces.trained import network_from_stored

_FOLDER, _NGRAMS_FILE = "weights", "ngrams.npz"
_USE_ONNX = "--format onnx, which needs only the model folder"


def install_model(run: Run, draft: Path, networks: Sequence[Any], ngrams: NgramModel | None) -> None:
    """Make `draft` the run's model. The old weights go first, so they never lie beside the new model."""
    keep_weights(draft.parent, networks, ngrams)
    if (weights := run.path / _FOLDER).exists():
        weights.rename(draft.with_name("old-weights"))
    move_folder(draft, run.model_path())
    draft.with_name(_FOLDER).rename(weights)


def keep_weights(run: Path, networks: Sequence[Any], ngrams: NgramModel | None) -> None:
    for index, network in enumerate(networks):
        save_arrays(run / _FOLDER / _network_file(index), *network.stored())
    if ngrams:
        save_arrays(run / _FOLDER / _NGRAMS_FILE, {}, ngrams.arrays())


def rebuild_parts(model: Path, description: Description) -> Parts:
    """Of the model folder `model`, which must still lie in its run. It neither imports Keras nor runs a user's code."""
    spaces = [member.details["space"] for member in description.members if member.kind == "network"]
    if own := next(filter(is_own, spaces), None):
        raise UserError(f"The layers of your own function {own} can be exported only to ONNX. Use --format onnx.")
    model = model.resolve()
    folder = model.parent / _FOLDER
    if model != Run(model.parent).model_path() or not folder.is_dir():
        raise UserError(
            f"This format is built from a run's {_FOLDER}/ folder, and there is none for {model}. "
            f"Give the run folder that the model came from, or use {_USE_ONNX}."
        )
    networks: Any = tuple(network_from_stored(*_load(folder / _network_file(index))) for index in range(len(spaces)))
    shape = description.preprocessing.shape if description.kind == "images" else None
    if any((getattr(each, "shape", None), each.classes) != (shape, len(description.labels)) for each in networks):
        raise unusable_weights()
    mixture = Mixture(tuple(member.share for member in description.members), description.temperature)
    if description.kind == "images":
        about = description.labels, description.preprocessing, description.standardisation
        return ImageParts(networks, mixture, *about)

    # The weights have every word. The tokeniser has those that --max-size left.
    tokeniser = Tokeniser.load(model / TOKENISER_FILE)
    has_ngrams = len(description.members) > len(networks)
    parts = TextParts(
        networks=tuple(network.first(tokeniser.size) for network in networks),
        ngrams=NgramModel.from_arrays(_load(folder / _NGRAMS_FILE)[1]).first(tokeniser.size) if has_ngrams else None,
        mixture=mixture,
        tokeniser=tokeniser,
        label_names=description.labels,
        windows=Windows(**description.window),
        max_length=description.max_length,
        columns=description.columns,
    )
    if any(len(table) != tokeniser.size for table in parts.tables.values()):
        raise unusable_weights()
    return parts


def unusable_weights(cause: str = "they belong to another model") -> UserError:
    return UserError(f"The run's weights cannot be used: {cause}. Copy the whole run again, or use {_USE_ONNX}.")


def _network_file(index: int) -> str:
    return f"network-{index}.npz"


def _load(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        stored = load_arrays(path)
    except DamagedError as error:
        raise unusable_weights(f"{path} is damaged") from error
    if stored is None:
        raise unusable_weights(f"{path} is missing")
    return stored

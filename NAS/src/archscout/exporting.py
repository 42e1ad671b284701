"""The Python API for exports: a checked folder that is enough to use a model without archscout."""

import os
import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archscout.console import load_keras_quietly
from archscout.errors import SearchError, UserError
from archscout.files import filling_folder, write_json
from archscout.models.classifier import Classifier
from archscout.models.export.checking import TOLERANCES, Predictor, in_uneven_batches, probe_for
from archscout.models.export.onnx_copy import copy_onnx, open_onnx
from archscout.models.folder import (
    DESCRIPTION_FILE,
    FILE_OF_FORMAT,
    ONNX_FILE,
    TOKENISER_FILE,
    Description,
    Weights,
    find_model,
)
from archscout.models.parts import Parts
from archscout.runs.record.final_weights import rebuild_parts, unusable_weights
from archscout.tensorflow_process import on_tensorflow


def export(
    model: str | os.PathLike[str], *, format: str, out: str | os.PathLike[str], int8: bool = False
) -> dict[str, Any]:
    """Write the model of a model folder or a run folder to the new folder `out`, as onnx, litert or keras."""
    if format not in FILE_OF_FORMAT:
        raise UserError(f"There is no format {format!r}. Give --format onnx, litert or keras.")
    if int8 and format == "keras":
        raise UserError("A .keras file has no int8 form here. Leave out --int8, or give --format onnx or litert.")
    folder, target = find_model(Path(model).expanduser()), Path(out).expanduser().resolve()
    write = partial(_write, folder, target, format, int8)
    return write() if format == "onnx" else on_tensorflow(write)


def _write(folder: Path, target: Path, format: str, int8: bool) -> dict[str, Any]:
    description = Classifier(folder).description
    _require_unused(target)
    parts = None if format == "onnx" else rebuild_parts(folder, description)
    # Rounding cannot be undone, so a model that was delivered as int8 stays so in ONNX.
    weights: Weights = "int8" if int8 else "float" if parts else description.weights
    tolerance = TOLERANCES["int8" if int8 else "float"]
    probe = probe_for(description, folder)
    expected = open_onnx(folder / ONNX_FILE)(probe)

    with ExitStack() as stack:
        try:
            draft = stack.enter_context(filling_folder(target))
        except OSError as error:
            raise UserError(f"Cannot make the folder {target}: {error.strerror}. Choose another --out.") from error
        file = draft / FILE_OF_FORMAT[format]
        if parts:
            expected = _unrounded(parts, probe, expected, description.weights)
            exported = _convert(parts, format, file, int8)
        else:
            copy_onnx(folder / ONNX_FILE, file, weights != description.weights)
            exported = open_onnx(file)
        if not (difference := tolerance.difference(in_uneven_batches(exported, probe), expected)) <= tolerance.limit:
            raise SearchError(
                f"The export's probabilities differ from the trained model's by {difference:.2g}, and the limit is "
                f"{tolerance.limit:g}. Nothing was written. {'Leave out --int8' if int8 else 'Use --format onnx'}."
            )
        _describe(description.model_copy(update={"weights": weights}), folder, file)
        size = sum(path.stat().st_size for path in draft.iterdir())
        _require_unused(target, but=draft)  # Converting takes a while.
    checked = {"difference": difference, "tolerance": tolerance.limit}
    return {"format": format, "out": str(target), "file": file.name, "weights": weights, "bytes": size, **checked}


def _require_unused(target: Path, but: Path | None = None) -> None:
    if target.exists() and (not target.is_dir() or any(path != but for path in target.iterdir())):
        raise UserError(f"{target} exists already, and an export overwrites nothing. Give a new folder with --out.")


def _unrounded(
    parts: Parts, probe: NDArray[Any], delivered: NDArray[np.float32], weights: Weights
) -> NDArray[np.float32]:
    """The probabilities of the rebuilt model, once they show that it is the one that was delivered."""
    load_keras_quietly()
    from archscout.models.delivery import DELIVERY_TOLERANCE, graph_of

    rebuilt, tolerance = graph_of(parts).outputs(probe, parts.tables)["probabilities"], TOLERANCES[weights]
    # A delivered model may be further from its weights than an export may.
    if not tolerance.difference(rebuilt, delivered) <= max(tolerance.limit, DELIVERY_TOLERANCE):
        raise unusable_weights()
    return rebuilt


def _convert(parts: Parts, format: str, file: Path, int8: bool) -> Predictor:
    if format == "keras":
        from archscout.models.export.keras_file import open_keras, write_keras

        write_keras(parts, file)
        return open_keras(file)
    from archscout.models.export.litert_file import open_litert, write_litert

    write_litert(parts, file, int8)
    return open_litert(file)


def _describe(description: Description, source: Path, file: Path) -> None:
    """Put the tokeniser and `model.json` beside the file. With those, an ONNX export is a model folder too."""
    if description.kind == "text":
        shutil.copyfile(source / TOKENISER_FILE, file.with_name(TOKENISER_FILE))
    if file.name == ONNX_FILE:
        description.write(file.parent)
    else:
        write_json(file.with_name(DESCRIPTION_FILE), description.model_dump(mode="json", exclude={"crc32"}))

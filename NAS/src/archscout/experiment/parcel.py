"""What NNI uploads to each remote machine: the code, the settings, and the prepared training and validation data."""

import shutil
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import yaml

import archscout
import general_controller
from archscout.data.datasets import SearchData
from archscout.data.images.image_set import ImageSet, Pictures
from archscout.data.images.preprocessing import Preprocessing, Standardisation
from archscout.data.text.corpus import Corpus, EncodedTexts
from archscout.data.text.tokeniser import Tokeniser
from archscout.errors import UserError
from archscout.files import read_json, scratch_beside, write_json, write_text
from archscout.runs.modality import Inputs
from archscout.runs.record.folder import Run
from archscout.runs.record.stored import load_arrays, save_arrays
from archscout.spaces.own import is_own

MOST_BYTES, MOST_FILES = 300 * 2**20, 2000  # that NNI uploads

_DATA, _FUNCTION = "prepared.npz", "function"
_KINDS = {
    kind.__name__: kind
    for kind in (Corpus, EncodedTexts, Tokeniser, ImageSet, Pictures, Preprocessing, Standardisation)
}


def pack(run: Run, inputs: Inputs, folder: Path, **terms: Any) -> None:
    """`terms` are for the trials. The folder appears whole, which is NNI's sign to upload it."""
    prepared = inputs.prepared
    _refuse_too_much(_bytes_of(prepared.train) + _bytes_of(prepared.validation), 0)
    with scratch_beside(folder) as scratch:
        draft = scratch / "parcel"
        for package in archscout, general_controller:
            source = Path(package.__path__[0])
            shutil.copytree(source, draft / source.name, ignore=shutil.ignore_patterns("__pycache__"))
        space = run.settings.space
        if is_own(space):
            file, _, function = space.rpartition(":")
            (draft / _FUNCTION).mkdir()
            for neighbour in Path(file).parent.glob("*.py"):
                shutil.copyfile(neighbour, draft / _FUNCTION / neighbour.name)
            space = f"{Path(file).name}:{function}"
        write_json(draft / "parcel.json", {"space": space, **terms})
        copy = Run(draft / "run")
        write_text(copy.settings_path, yaml.safe_dump(run.settings.in_use()))
        copy.journal().add(**run.start)
        # The stores behind these hold more, and that of images holds the test split. No remote machine refits.
        train, validation = _alone(prepared.train), _alone(prepared.validation)
        arrays: dict[str, Any] = {}
        sent = replace(prepared, train=train, validation=validation, refit=cast(Any, None))
        save_arrays(draft / _DATA, _as_plain(sent, arrays), arrays)
        sizes = [path.stat().st_size for path in draft.rglob("*") if path.is_file()]
        _refuse_too_much(sum(sizes), len(sizes))
        draft.rename(folder)


def parcel_run(folder: Path) -> Run:
    space = read_json(folder / "parcel.json")["space"]
    return Run(folder / "run", {"space": f"{folder / _FUNCTION}/{space}"} if is_own(space) else {})


def parcel_inputs(folder: Path) -> Inputs:
    """Without the data as it was read, which only the stages on the manager's machine use."""
    stored = load_arrays(folder / _DATA)
    assert stored
    prepared = _from_plain(*stored)
    return Inputs(cast(SearchData, None), replace(prepared, refit=prepared.train), "")


def _refuse_too_much(size: int, files: int) -> None:
    if size > MOST_BYTES:
        raise UserError(
            f"Remote machines would need {size / 2**20:,.0f} MB, but NNI uploads at most {MOST_BYTES // 2**20} MB. "
            "Lower images.size or the train_share setting, or use workers on this machine."
        )
    if files > MOST_FILES:
        raise UserError(
            f"Remote machines would need {files:,} files, but NNI uploads at most {MOST_FILES:,}. "
            "Move your function to a folder with fewer Python files."
        )


def _bytes_of(split: EncodedTexts | Pictures) -> int:
    if isinstance(split, Pictures):
        return len(split) * split.pixels[0].nbytes
    return int(split.lengths.sum(dtype=np.int64)) * split.tokens.itemsize


def _alone(split: Any) -> Any:
    """The same examples, with a store that holds nothing else."""
    if isinstance(split, Pictures):
        return replace(split, pixels=split.pixels[split.rows], rows=np.arange(len(split)))
    starts = np.cumsum(split.lengths, dtype=np.int64) - split.lengths
    places = np.repeat(split.starts - starts, split.lengths)
    places += np.arange(len(places))
    return replace(split, tokens=split.tokens[places], starts=starts)


def _as_plain(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if is_dataclass(value):
        parts = {each.name: _as_plain(getattr(value, each.name), arrays) for each in fields(value)}
        return {"kind": type(value).__name__, "parts": parts}
    return {"tuple": value} if isinstance(value, tuple) else value


def _from_plain(value: Any, arrays: dict[str, Any]) -> Any:
    match value:
        case {"array": name}:
            return arrays[name]
        case {"kind": kind, "parts": parts}:
            return _KINDS[kind](**{name: _from_plain(part, arrays) for name, part in parts.items()})
        case {"tuple": items}:
            return tuple(items)
    return value

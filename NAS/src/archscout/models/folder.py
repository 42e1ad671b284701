"""The model folder: its files, and `model.json`, which describes them."""

import zlib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from archscout.data.documents import parse_json, read_at_most
from archscout.data.images.pixels import WHITE_16_BIT
from archscout.data.images.preprocessing import Preprocessing, Standardisation
from archscout.data.limits import LARGEST_SIDE, MOST_DESCRIPTION_BYTES, LimitError
from archscout.data.paths import exists
from archscout.data.readers import Columns
from archscout.errors import UserError

FORMAT_VERSION = 1

DESCRIPTION_FILE, ONNX_FILE, TOKENISER_FILE = FILES = "model.json", "model.onnx", "tokenizer.json"
FILE_OF_FORMAT = {"onnx": ONNX_FILE, "litert": "model.tflite", "keras": "model.keras"}  # in an export
LABELS_KEY = "labels"  # in the ONNX file's metadata

Weights = Literal["float", "int8"]  # how the ONNX file stores kernels and tables

_CURE = "Copy the whole model folder again, or train again."


class Member(BaseModel):
    kind: Literal["network", "ngrams"]
    share: float
    details: dict[str, Any]

    @model_validator(mode="after")
    def _names_its_space(self) -> Self:
        if self.kind == "network" and not isinstance(self.details.get("space"), str):
            raise ValueError("a network has no space")
        return self


class _Description(BaseModel):
    checked_files: ClassVar[tuple[str, ...]]  # all but this description

    version: int = FORMAT_VERSION
    kind: str
    labels: tuple[str, ...]
    members: tuple[Member, ...]
    temperature: float
    weights: Weights = "float"
    crc32: dict[str, str] = {}

    def write(self, folder: Path) -> None:
        """Call it last: it records the checksums of the other files."""
        whole = self.model_copy(update={"crc32": {name: _crc32(folder / name) for name in self.checked_files}})
        (folder / DESCRIPTION_FILE).write_bytes(whole.model_dump_json(indent=2).encode() + b"\n")


class TextDescription(_Description):
    checked_files = ONNX_FILE, TOKENISER_FILE

    kind: Literal["text"] = "text"
    max_length: int = Field(ge=1)
    columns: Columns
    window: dict[Literal["length", "stride"], int] = Field(min_length=2)


class ImageDescription(_Description):
    checked_files = (ONNX_FILE,)

    kind: Literal["images"] = "images"
    preprocessing: Preprocessing
    standardisation: Standardisation

    @model_validator(mode="after")
    def _prepares_real_images(self) -> Self:
        *sides, channels = self.preprocessing.shape
        is_image = channels in (1, 3) and 1 <= min(sides) <= max(sides) <= LARGEST_SIDE
        if not (is_image and 1 <= self.preprocessing.white <= WHITE_16_BIT):
            raise ValueError("no image is prepared like this")
        return self


Description = Annotated[TextDescription | ImageDescription, Field(discriminator="kind")]


def folder_bytes(folder: Path) -> int:
    return sum((folder / name).stat().st_size for name in FILES if (folder / name).exists())


def find_model(path: Path) -> Path:
    """The model folder that `path` is, or that the run folder at `path` holds."""
    if not exists(path):
        raise UserError(f"There is no model at {path}. Give a model folder or a run folder.")
    if not path.is_dir():
        raise UserError(f"{path} is a file. Give a model folder, which holds {DESCRIPTION_FILE}, or a run folder.")
    for folder in path, path / "model":
        if holds_model(folder):
            return folder
    if (path / "settings.yml").exists():
        raise UserError(f"The run {path} has no model yet. Wait for it, or if it has stopped, use `archscout resume`.")
    raise UserError(f"{path} is neither a model folder, which holds {DESCRIPTION_FILE}, nor a run folder.")


def holds_model(folder: Path) -> bool:
    """True for a part of one too."""
    return any((folder / name).is_file() for name in FILES)


def read_description(folder: Path) -> Description:
    """The description, once it is certain that the folder's files are whole and belong together."""
    _require(folder, DESCRIPTION_FILE)
    try:
        content = parse_json(read_at_most(folder / DESCRIPTION_FILE, MOST_DESCRIPTION_BYTES).decode())
        if (version := content["version"]) > FORMAT_VERSION:
            raise UserError(
                f"The model {folder} has format version {version}, and this archscout reads up to version "
                f"{FORMAT_VERSION}. Upgrade archscout."
            )
        description: Description = TypeAdapter(Description).validate_python(content)
    except LimitError as error:
        raise UserError(f"Cannot read {folder / DESCRIPTION_FILE}. {error} {_CURE}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder, f"{DESCRIPTION_FILE} is not a model's description") from error
    found = next((each for each, name in FILE_OF_FORMAT.items() if (folder / name).exists()), "onnx")
    if found != "onnx":
        raise UserError(f"{folder} is a {found} export, and archscout runs ONNX. Give the run or its model folder.")
    for name in description.checked_files:
        _require(folder, name)
        if description.crc32.get(name) != _crc32(folder / name):
            raise damaged(folder, f"{name} has been changed, or belongs to another model")
    return description


def damaged(folder: Path, cause: str) -> UserError:
    return UserError(f"The model {folder} is damaged: {cause}. {_CURE}")


def _require(folder: Path, name: str) -> None:
    if not (folder / name).is_file():
        raise damaged(folder, f"{name} is missing")


def _crc32(path: Path) -> str:
    """Against accidents it is as good as a cryptographic hash, and it delays loading much less."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"

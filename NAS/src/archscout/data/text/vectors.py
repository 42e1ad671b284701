"""Pretrained vectors: what a name means, and where its files are."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from archscout.data.downloads import Download, locate
from archscout.data.fingerprint import file_digest, fingerprint, remembered
from archscout.data.paths import exists, expanded, is_folder
from archscout.data.text.hub import ModelFiles, model_from_hub, model_in_folder
from archscout.data.text.language import is_english
from archscout.errors import UserError

if TYPE_CHECKING:
    from archscout.data.datasets import SearchData

VECTOR_NAMES = ("auto", "glove", "none")
ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
GLOVE = Download(
    "glove/glove.840B.300d.zip",
    "https://nlp.stanford.edu/data",
    "c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",
)
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_FILE_ENDINGS = (".txt", ".vec", ".gz", ".zip", ".bin", ".json", ".safetensors")
_LANGUAGE_SAMPLE_CHARACTERS = 300_000
_LANGUAGE_RULES_VERSION = 1  # Raise it when `is_english` changes.


@dataclass(frozen=True)
class Vectors:
    """`source` is a model, a GloVe text file or nothing. `notes` tell the user of choices made for them."""

    name: str
    source: ModelFiles | Path | None
    notes: tuple[str, ...] = ()

    def stamp(self) -> list[str]:
        """Changes when the files do."""
        source = self.source
        files = [source.tokeniser, source.weights] if isinstance(source, ModelFiles) else [source] if source else []
        return [self.name, *map(file_digest, files)]


def is_vector_path(name: str, base_folder: Path = Path()) -> bool:
    """Whether `name` means a file or folder, seen from `base_folder`, and not a keyword or a model on the hub."""
    if name.lower() in VECTOR_NAMES:
        return False
    could_be_on_hub = _HUB_NAME.fullmatch(name) and not name.lower().endswith(_FILE_ENDINGS)
    return not could_be_on_hub or exists(base_folder / name)


def check_vectors(name: str | None) -> None:
    """Refuse what is wrong without a look at the data or the network."""
    if name is None or name.lower() in VECTOR_NAMES:
        return
    if is_vector_path(name):
        if is_folder(name):
            model_in_folder(expanded(name))
        wrong = not exists(name)
    else:
        wrong = bool(difflib.get_close_matches(name.lower(), VECTOR_NAMES, cutoff=0.75))
    if wrong:
        raise UserError(
            f"There are no vectors named {name!r}. Give auto, glove, the name of a model on the Hugging Face hub, "
            "a folder that holds one, a GloVe text file, or --vectors none."
        )


def locate_vectors(data: "SearchData", name: str | None) -> Vectors:
    """Downloads what is missing. None is the data's default."""
    name = data.default_vectors if name is None else name
    check_vectors(name)
    match name.lower():
        case "none":
            return Vectors("none", None)
        case "glove":
            return _published_glove(data.glove_extract)
        case "auto":
            english = _is_english(data)
            model = ENGLISH_MODEL if english else MULTILINGUAL_MODEL
            note = f"The text {'looks like' if english else 'is not all'} English, so the vectors are those of {model}."
            return Vectors(model, model_from_hub(model), (f"{note} Choose others with --vectors.",))
    if not is_vector_path(name):
        return Vectors(name, model_from_hub(name))
    path = expanded(name).absolute()
    return Vectors(str(path), model_in_folder(path) if path.is_dir() else path)


def _published_glove(extract: str | None) -> Vectors:
    stem = GLOVE.path.removesuffix(".zip")
    try:
        file = locate(GLOVE, f"{stem}.txt", f"{stem}.txt.gz", stand_in=extract)
    except UserError as error:
        raise UserError(f"{error}\nOr start without pretrained vectors: --vectors none.") from error
    is_extract = extract is not None and file.match(extract)
    return Vectors("glove", file, (f"{file.name} is an extract for this set, not the full GloVe.",) * is_extract)


def _is_english(data: "SearchData") -> bool:
    """Remembered, because drawing even a small sample reads through all the texts."""
    return remembered(
        "languages",
        fingerprint(_LANGUAGE_RULES_VERSION, data.key),
        lambda: is_english(data.train.sample(_LANGUAGE_SAMPLE_CHARACTERS).items()),
    )

"""The tokeniser and the input token table of a Hugging Face model, from the hub or a folder."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tokenizers
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from archscout.console import console
from archscout.data.text.tokeniser import RESERVED_WORDS, UNKNOWN_ID, Tokeniser
from archscout.errors import UserError

_TOKENISER, _WEIGHTS, _INDEX = "tokenizer.json", "model.safetensors", "model.safetensors.index.json"
# How the table's name ends in the usual families of models, in order of preference.
_TABLE_NAMES = (
    "word_embeddings.weight",
    "word_embedding.weight",
    "shared.weight",
    "embed_tokens.weight",
    "wte.weight",
    "tok_embeddings.weight",
    "embed_in.weight",
    "token_embedding.weight",
    "embedding.weight",
    "embeddings",
)
_UNUSED = re.compile(r"[\[<]unused_?\d+[\]>]")
_CURE = "Choose other vectors, or start without any: --vectors none."


@dataclass(frozen=True)
class ModelFiles:
    name: str
    tokeniser: Path
    weights: Path  # the shard that holds the table

    def read(self) -> tuple[Tokeniser, dict[str, int], NDArray[np.floating]]:
        """A tokeniser of all the model's ordinary tokens in its own order, their rows, and the table."""
        import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16.

        with _reading(self.tokeniser):
            original = Tokeniser(tokenizers.Tokenizer.from_file(self.tokeniser).to_str())
        model = original.model
        ids = model["vocab"] if isinstance(model["vocab"], dict) else {w: i for i, w in enumerate(original.words)}
        unknown = model.get("unk_id", ids.get(model.get("unk_token")))
        special = {token["content"] for token in original.content["added_tokens"] if token["special"]}
        special.update(RESERVED_WORDS)
        rows = {
            word: ids[word]
            for word in original.words
            if word not in special and ids[word] != unknown and not _UNUSED.fullmatch(word)
        }
        tokeniser = original.with_words(list(rows))
        with _reading(self.tokeniser):
            tokeniser.encode([])  # Its rules are checked only when they are compiled.
        if unknown is not None:
            rows[RESERVED_WORDS[UNKNOWN_ID]] = unknown

        with _reading(self.weights), safe_open(self.weights, framework="numpy") as file:
            table = file.get_tensor(_table_name(self.name, file.keys()))
        if table.ndim != 2 or table.dtype.name not in ("float16", "bfloat16", "float32", "float64"):
            raise UserError(f"The token table of {self.name} is not a matrix of floating-point numbers. {_CURE}")
        if max(rows.values(), default=0) >= len(table):
            raise UserError(f"The tokeniser of {self.name} has more tokens than its table has rows. {_CURE}")
        return tokeniser, rows, table


def model_in_folder(folder: Path) -> ModelFiles:
    return _model_files(str(folder), lambda file: folder / file if (folder / file).is_file() else None)


def model_from_hub(name: str) -> ModelFiles:
    """The network is used only if the hub's cache lacks a file."""
    import huggingface_hub as hub

    def cached(file: str) -> Path | None:
        found = hub.try_to_load_from_cache(name, file)
        return Path(found) if isinstance(found, str) else None

    def downloaded(file: str) -> Path | None:
        try:
            # This fails at once when offline, where the download would go on trying for over 20 seconds.
            hub.get_hf_file_metadata(hub.hf_hub_url(name, file))
            return Path(hub.hf_hub_download(name, file))
        except hub.errors.RemoteEntryNotFoundError:
            return None
        except hub.errors.GatedRepoError as error:
            raise UserError(f"{name} is gated: accept its terms and run `hf auth login`. {_CURE}") from error
        except (hub.errors.RepositoryNotFoundError, hub.errors.HFValidationError) as error:
            raise UserError(f"{name} is neither a path here nor a model on the Hugging Face hub. {_CURE}") from error
        except Exception as error:  # The HTTP and Xet clients' errors have no narrower base.
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise UserError(
                f"Could not download {name} from the Hugging Face hub ({cause}). Try again online, give --vectors "
                "a folder that holds the model, or start without pretrained vectors: --vectors none."
            ) from error

    try:
        return _model_files(name, cached)
    except UserError:
        console.print(f"Downloading {name} from the Hugging Face hub.")
    with _quiet_locks():
        return _model_files(name, downloaded)


def _model_files(name: str, find: Callable[[str], Path | None]) -> ModelFiles:
    def required(file: str) -> Path:
        if (path := find(file)) is None:
            raise UserError(f"{name} has no {file}, and no other format is read. {_CURE}")
        return path

    tokeniser = required(_TOKENISER)
    if find(_WEIGHTS) or not (index := find(_INDEX)):
        return ModelFiles(name, tokeniser, required(_WEIGHTS))
    with _reading(index):
        shards = json.loads(index.read_bytes())["weight_map"]
    return ModelFiles(name, tokeniser, required(Path(shards[_table_name(name, shards)]).name))


def _table_name(model: str, tensors: Iterable[str]) -> str:
    # Of an encoder's table and a decoder's, the encoder's comes first.
    ordered = sorted(tensors, key=lambda tensor: ("decoder" in tensor, tensor))
    for ending in _TABLE_NAMES:
        for tensor in ordered:
            if f".{tensor}".endswith(f".{ending}"):
                return tensor
    raise UserError(f"{model} has no token table with a known name, such as {_TABLE_NAMES[0]}. {_CURE}")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise UserError(f"Cannot read {path}: {str(error)[:200]}. {_CURE}") from error


@contextmanager
def _quiet_locks() -> Iterator[None]:
    """The hub's client first tries an option that NNI's filelock lacks, and the half-made lock prints a traceback."""
    usual = sys.unraisablehook

    def unless_a_lock(failure: "sys.UnraisableHookArgs") -> None:
        if "_lock_file_fd" not in str(failure.exc_value):
            usual(failure)

    sys.unraisablehook = unless_a_lock
    try:
        yield
    finally:
        sys.unraisablehook = usual

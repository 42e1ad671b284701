"""Where named files are: the user's data folder, then the cache, and otherwise a checked download."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from archscout.console import console
from archscout.data.cache import cache_folder, data_folder, sole_writer, writing_in
from archscout.data.limits import MOST_DOWNLOAD_BYTES
from archscout.data.paths import is_file
from archscout.data.progress import byte_progress
from archscout.errors import UserError
from archscout.files import replacing

_CHUNK_BYTES = 1 << 16
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Download:
    """A published file. `path` is its place under the data folder or the cache."""

    path: str
    folder_address: str
    checksum: str
    algorithm: str = "sha256"

    @property
    def address(self) -> str:
        folder_address = os.environ.get("ARCHSCOUT_MIRROR") or self.folder_address
        return f"{folder_address.rstrip('/')}/{Path(self.path).name}"


def locate(download: Download, *alternatives: str, stand_in: str | None = None) -> Path:
    """The file, or one of the `alternatives` that hold the same in another container; downloaded if none is here.

    A `stand_in` counts only in the data folder, and only when that has no full copy.
    """
    names = [*alternatives, download.path]
    candidates = [cache_folder() / name for name in names]
    if folder := data_folder():
        candidates = [folder / name for name in [*names, stand_in] if name] + candidates
    return next(filter(is_file, candidates), None) or _retrieve(download)


class _WrongFileError(Exception):
    """The server's answer is not the published file."""


def _retrieve(download: Download) -> Path:
    import requests

    target = cache_folder() / download.path
    if folder := data_folder():
        console.print(f"{download.path} is not in {folder} (ARCHSCOUT_DATA).")
    console.print(f"Downloading {download.address} to {target}")
    with writing_in(target.parent), sole_writer(target):
        try:
            if not target.exists():
                with replacing(target) as draft:
                    _stream(download, draft)
        except (requests.RequestException, _WrongFileError) as error:
            raise UserError(
                f"Could not download {download.address}: {_cause(error)}. "
                f"Try again, or fetch the file yourself and put it at {target}"
            ) from error
    return target


def _stream(download: Download, destination: Path) -> None:
    import requests

    digest = hashlib.new(download.algorithm, usedforsecurity=False)
    with requests.get(download.address, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        total = response.raw.length_remaining
        with destination.open("wb") as file, byte_progress(f"Downloading {destination.name}", total or None) as report:
            for chunk in response.iter_content(_CHUNK_BYTES):
                if max(total or 0, file.tell() + len(chunk)) > MOST_DOWNLOAD_BYTES:
                    raise _WrongFileError(f"it is larger than the limit of {MOST_DOWNLOAD_BYTES // 10**9} GB")
                file.write(chunk)
                digest.update(chunk)
                report(file.tell())
    if digest.hexdigest() != download.checksum:
        algorithm = download.algorithm.upper()
        raise _WrongFileError(f"what arrived does not have the expected {algorithm} checksum, {download.checksum}")


def _cause(error: Exception) -> str:
    """A few words in place of the nested messages of requests and urllib3."""
    import requests

    match error:
        case requests.HTTPError(response=response) if response is not None:
            return f"the server answered {response.status_code} {response.reason}"
        case requests.exceptions.ChunkedEncodingError():
            return "the transfer was cut off"
        case requests.exceptions.SSLError():
            return "no secure connection could be made"
        case requests.ConnectionError() | requests.Timeout():
            return "the server could not be reached"
    return str(error).rstrip(".")

"""Where named files are: the user's data folder, then the cache, and otherwise a checked download."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from archscout.console import console
from archscout.data.progress import byte_progress
from archscout.errors import UserError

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


def data_folder() -> Path | None:
    """The user's own copies, which are only ever read."""
    return _folder_named_by("ARCHSCOUT_DATA")


def cache_folder() -> Path:
    if folder := _folder_named_by("ARCHSCOUT_CACHE"):
        return folder
    import pooch

    return Path(pooch.os_cache("archscout"))


@contextmanager
def private_folder(name: str) -> Iterator[Path]:
    """A folder in the cache that only this user can open, to write their data in."""
    folder = cache_folder() / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield folder
    except OSError as error:
        raise UserError(
            f"Cannot keep the data in {folder}: {error}. "
            "Set ARCHSCOUT_CACHE to a folder that you can write to, with room for a copy of the data."
        ) from error


def locate(download: Download, *alternatives: str, stand_in: str | None = None) -> Path:
    """The file, or one of the `alternatives` that hold the same in another container; downloaded if none is here.

    A `stand_in` counts only in the data folder, and only when that has no full copy.
    """
    names = [*alternatives, download.path]
    candidates = [cache_folder() / name for name in names]
    if folder := data_folder():
        candidates = [folder / name for name in [*names, stand_in] if name] + candidates
    # Unlike Path.is_file, this passes over a folder that may not be read.
    return next(filter(os.path.isfile, candidates), None) or _retrieve(download)


def _folder_named_by(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def _retrieve(download: Download) -> Path:
    import pooch

    target = cache_folder() / download.path
    if folder := data_folder():
        console.print(f"{download.path} is not in {folder} (ARCHSCOUT_DATA).")
    console.print(f"Downloading {download.address} to {target}")
    pooch.get_logger().setLevel("WARNING")  # It would repeat the line above.
    try:
        # pooch writes to a temporary file, and renames it only when the checksum matches.
        known_hash = f"{download.algorithm}:{download.checksum}"
        pooch.retrieve(download.address, known_hash, target.name, target.parent, downloader=_stream)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not download {download.address}: {_cause(error, download)}. "
            f"Try again, or fetch the file yourself and put it at {target}"
        ) from error
    return target


def _stream(address: str, destination: str, _pooch: object) -> None:
    import requests

    with requests.get(address, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        total = int(response.headers.get("Content-Length", 0)) or None
        name = address.rpartition("/")[2]
        with Path(destination).open("wb") as file, byte_progress(f"Downloading {name}", total) as report:
            for chunk in response.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                report(file.tell())


def _cause(error: OSError | ValueError, download: Download) -> str:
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
        case OSError():
            return str(error).rstrip(".")
    return f"what arrived does not have the expected {download.algorithm.upper()} checksum, {download.checksum}"

"""Text from files and stdin, with failures put into words."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from archscout.data.readers.table import MAX_CELL_CHARACTERS, too_long
from archscout.errors import UserError

_HEAD_CHARACTERS = 200_000
_STDIN_BYTES = 1 << 16


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """Line ends of every kind arrive as \\n."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with _explained(path, encoding), opener(path, "rt", encoding=_codec(encoding)) as file:
        yield file


def head_of(path: Path, encoding: str | None) -> list[str]:
    """The first lines, with their ends. The last may be cut short."""
    with open_text(path, encoding) as file:
        lines = [line[:_HEAD_CHARACTERS] for line in file.readlines(_HEAD_CHARACTERS)]
    # UTF-16 without its mark is often valid UTF-8, with a zero beside each letter.
    if lines and lines[0].count("\0") * 4 > len(lines[0]):
        raise UserError(f"{path} is full of zero bytes, so it is UTF-16 or not text. Try --encoding utf-16-le.")
    return lines


def arriving_lines(encoding: str | None) -> Iterator[list[str]]:
    """The whole lines that stdin holds by now, again and again, without waiting for more."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(_codec(encoding))(), translate=True)
    unfinished = ""
    with _explained("The standard input", encoding):
        while arrived := cast(io.BufferedReader, sys.stdin.buffer).read1(_STDIN_BYTES):
            *lines, unfinished = (unfinished + decoder.decode(arrived)).split("\n")
            if len(unfinished) > MAX_CELL_CHARACTERS:
                raise too_long("The standard input")
            if lines:
                yield lines
        if last := unfinished + decoder.decode(b"", final=True):
            yield [last.removesuffix("\n")]


def _codec(encoding: str | None) -> str:
    try:
        "".encode(encoding or "utf-8")  # also refuses codecs that are not for text, such as hex
        name = codecs.lookup(encoding or "utf-8").name
    except LookupError:
        raise UserError(f"--encoding {encoding} is not known. Usual ones are utf-8, cp1252 and utf-16.") from None
    return "utf-8-sig" if name == "utf-8" else name


@contextmanager
def _explained(source: object, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        place = ""
        if isinstance(error, UnicodeDecodeError):
            place = f" (at {error.object[max(error.start - 20, 0) : error.end + 10]!r})"
        raise UserError(
            f"{source} is not {encoding or 'UTF-8'} text{place}. Save it as UTF-8, or name its encoding: "
            "--encoding cp1252 for Western Windows files, --encoding utf-16 for Excel's Unicode Text."
        ) from error
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"{source} is damaged or incomplete ({error}). Replace it with a whole copy.") from error
    except OSError as error:
        raise UserError(f"Cannot read {source}: {error.strerror or error}.") from error

"""Text from files and stdin, with failures put into words."""

import codecs
import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, cast

from archscout.data.archives import DAMAGED_ARCHIVE, check_gzip
from archscout.data.limits import MOST_LINE_CHARACTERS, MOST_TEXT_CHARACTERS
from archscout.data.readers.table import too_long
from archscout.errors import UserError

_HEAD_CHARACTERS = 200_000
_STDIN_BYTES = 1 << 16


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """Line ends of every kind arrive as \\n."""
    is_packed = path.suffix.lower() == ".gz"
    with _explained(path, encoding):
        if is_packed:
            check_gzip(path)
        with (gzip.open if is_packed else open)(path, "rt", encoding=_codec(encoding)) as file:
            yield file


def lines_of(file: IO[str], source: object) -> Iterator[str]:
    """With their ends. A line over the limit is refused without being read whole."""
    for number, line in enumerate(iter(partial(file.readline, MOST_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MOST_LINE_CHARACTERS and not line.endswith("\n"):
            raise UserError(
                f"{source}, line {number}: it is longer than the limit of {MOST_LINE_CHARACTERS:,} characters. "
                "Check that the file is text, with a line for each entry."
            )
        yield line


def head_of(path: Path, encoding: str | None) -> list[str]:
    """The first lines, with their ends. The last may be cut short."""
    with open_text(path, encoding) as file:
        lines = io.StringIO(file.read(_HEAD_CHARACTERS) + file.readline(_HEAD_CHARACTERS)).readlines()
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
            if len(unfinished) > MOST_TEXT_CHARACTERS:
                raise too_long("The standard input")
            if lines:
                yield lines
        if last := unfinished + decoder.decode(b"", final=True):
            yield [last.removesuffix("\n")]


def _codec(encoding: str | None) -> str:
    try:
        "".encode(encoding or "utf-8")  # also refuses codecs that are not for text, such as hex
        name = codecs.lookup(encoding or "utf-8").name
    except (LookupError, ValueError):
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
    except DAMAGED_ARCHIVE as error:
        raise UserError(f"{source} is damaged or incomplete ({error}). Replace it with a whole copy.") from error
    except OSError as error:
        raise UserError(f"Cannot read {source}: {error.strerror or error}.") from error

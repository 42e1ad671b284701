"""Lines of UTF-8 text from a plain or gzipped file, a zip or a .tgz, without unpacking it."""

import gzip
import io
import tarfile
import zipfile
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from archscout.data.archives import DAMAGED_ARCHIVE, check_gzip, check_zip, tar_member
from archscout.data.progress import byte_progress
from archscout.data.readers.decoding import lines_of
from archscout.errors import UserError

_LINES_BETWEEN_REPORTS = 2000


@dataclass(frozen=True)
class TextFile:
    """`member` is the path of the text in a zip, or the end of its path in a .tgz. A zip of one file needs none."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    def error(self, line_number: int, problem: str) -> UserError:
        return UserError(f"{self}, line {line_number}: {problem}")

    def numbered_lines(self) -> Generator[tuple[int, str], None, None]:
        """The lines that are not blank, with their numbers. Close the iterator if you leave it early."""
        try:
            with ExitStack() as stack:
                stored = stack.enter_context(self.path.open("rb"))
                report = stack.enter_context(byte_progress(f"Reading {self.path.name}", self.path.stat().st_size))
                text = stack.enter_context(io.TextIOWrapper(self._unpacked(stored, stack), encoding="utf-8-sig"))
                for number, line in enumerate(lines_of(text, self), 1):
                    if number % _LINES_BETWEEN_REPORTS == 0:
                        report(stored.tell())
                    if not line.isspace():
                        yield number, line
        except UnicodeDecodeError as error:
            raise UserError(f"{self} is not UTF-8 text. Save it as UTF-8.") from error
        except DAMAGED_ARCHIVE as error:
            raise UserError(f"{self.path} is damaged or incomplete ({error}). Replace it with a whole copy.") from error
        except (OSError, NotImplementedError) as error:
            raise UserError(f"Cannot read {self}: {error}") from error

    def _unpacked(self, stored: IO[bytes], stack: ExitStack) -> IO[bytes] | gzip.GzipFile:
        match self.path.suffix.lower():
            case ".gz":
                check_gzip(self.path)
                return gzip.GzipFile(fileobj=stored)
            case ".zip":
                archive = zipfile.ZipFile(stored)
                check_zip(self.path, archive)
                return archive.open(self._member_of(archive))
            case ".tgz":
                check_gzip(self.path)
                return self._tar_member(stack.enter_context(tarfile.TarFile.gzopen(self.path, fileobj=stored)))
        return stored

    def _tar_member(self, archive: tarfile.TarFile) -> IO[bytes]:
        if (member := self.member) is None:
            raise UserError(f"{self.path} is an archive. Unpack it and name the file to use.")
        if content := tar_member(self.path, archive, lambda name: name.match(member)):
            return content
        raise self._missing_member()

    def _missing_member(self) -> UserError:
        return UserError(f"{self.path} does not hold {self.member}. Replace it with the original archive.")

    def _member_of(self, archive: zipfile.ZipFile) -> str:
        # The Finder adds a __MACOSX folder to the zips it makes.
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if self.member is None:
            if len(names) != 1:
                raise UserError(f"{self.path} holds {len(names)} files {names[:8]}. Unzip it and name the one to use.")
            return names[0]
        if self.member not in names:
            raise self._missing_member()
        return self.member

"""A set that needs no download: docstring sentences of the standard library, labelled by their module's area."""

import ast
import hashlib
import re
import sysconfig
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from archscout.errors import UserError

_MODULES_OF_AREA = {
    "concurrency": "asyncio concurrent multiprocessing queue sched subprocess threading",
    "debugging": "bdb doctest pdb timeit trace traceback tracemalloc unittest",
    "email": "email imaplib mailbox poplib smtplib",
    "files": "_pyio bz2 filecmp fileinput glob gzip lzma os pathlib posixpath shutil tarfile tempfile zipfile",
    "mathematics": "_pydecimal fractions numbers random statistics",
    "networking": "ftplib http ipaddress socket socketserver ssl urllib",
}
LABEL_NAMES = tuple(_MODULES_OF_AREA)
PARTS = ("train", "validation", "test")

_MOST_SENTENCES_PER_AREA = 700
_SENTENCE_WORDS = range(5, 41)
# An area's sentences are dealt round this pattern, which keeps the splits stratified.
_DEALING_ORDER = ("train",) * 4 + ("validation", "test")

_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")
_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?|[0-9]+")


def files() -> list[Path]:
    return [path for modules in _MODULES_OF_AREA.values() for path in _source_files(_library(), modules)]


def read(part: str) -> Iterator[tuple[str, int]]:
    for label, sentences in enumerate(_sentences_by_area(_library())):
        for position, sentence in enumerate(sentences):
            if _DEALING_ORDER[position % len(_DEALING_ORDER)] == part:
                yield sentence, label


def _library() -> Path:
    return Path(sysconfig.get_path("stdlib"))


@cache
def _sentences_by_area(library: Path) -> list[list[str]]:
    areas = [
        {sentence for path in _source_files(library, modules) for sentence in _file_sentences(path)}
        for modules in _MODULES_OF_AREA.values()
    ]
    if not all(areas):
        raise UserError(f"The demo set is made from Python's source files, which {library} lacks. Use another set.")
    # A sentence found in two areas has no one right label.
    areas_with = Counter(sentence for area in areas for sentence in area)
    unambiguous = [[sentence for sentence in area if areas_with[sentence] == 1] for area in areas]
    return [sorted(area, key=_stable_hash)[:_MOST_SENTENCES_PER_AREA] for area in unambiguous]


def _stable_hash(sentence: str) -> bytes:
    return hashlib.sha256(sentence.encode()).digest()


def _source_files(library: Path, modules: str) -> list[Path]:
    # Some modules became packages between Python versions.
    patterns = [pattern for module in modules.split() for pattern in (f"{module}.py", f"{module}/**/*.py")]
    paths = [path for pattern in patterns for path in library.glob(pattern)]
    return sorted(path for path in paths if "test" not in path.relative_to(library).parts)


def _file_sentences(path: Path) -> Iterator[str]:
    for docstring in _docstrings(ast.parse(path.read_bytes())):
        yield from _sentences(docstring)


def _docstrings(node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[str]:
    if docstring := ast.get_docstring(node, clean=False):
        yield docstring
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _docstrings(child)


def _sentences(docstring: str) -> Iterator[str]:
    for paragraph in _PARAGRAPH_BREAK.split(docstring):
        if ">>>" not in paragraph:
            for text in _SENTENCE_BREAK.split(paragraph):
                words = _WORD.findall(text.lower())
                if len(words) in _SENTENCE_WORDS:
                    yield " ".join(words)

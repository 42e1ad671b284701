"""From what the user typed, a set's name or a path, to labelled examples in splits."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from archscout.data import own_data
from archscout.data.downloads import cache_folder, private_folder
from archscout.data.examples import Examples
from archscout.data.fingerprint import file_digest, fingerprint
from archscout.data.named import NAMED_SETS, NamedSet, named_set
from archscout.data.readers import Chunk, Columns, files_of, read_labelled, save_table
from archscout.data.store import VERSION, Store, open_store
from archscout.errors import UserError

NO_TEST = "none"

_TABLES_FOLDER = "tables"
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Source:
    data: str  # a set's name or a path
    columns: Columns = field(default_factory=Columns)
    valid: str | None = None
    test: str | None = None  # a path or NO_TEST


@dataclass(frozen=True)
class SearchData:
    """All that search and tuning may see. Of the test split, that is only its size."""

    name: str  # short, and safe for a folder's name
    key: str  # a fingerprint of the content and the options, for caches
    label_names: tuple[str, ...]
    train: Examples
    validation: Examples
    added_for_refit: Examples  # the validation set; for SST, the phrases of its sentences
    test_examples: int
    test_size: int
    columns: Columns  # as resolved
    default_vectors: str
    pretokenised: bool  # words are already set apart by ASCII spaces
    glove_extract: str | None
    notes: list[str]


def is_named(data: str) -> bool:
    return data.lower() in NAMED_SETS


def fetch_data(source: Source) -> None:
    """Check the names and paths and do any download, without reading the data."""
    if is_named(source.data):
        _named_set_of(source).files()
    else:
        _paths_of(source)


def load_search_data(source: Source) -> SearchData:
    store = _store_of(source)
    entry = named_set(source.data) if is_named(source.data) else None
    name = entry.name if entry else _short_name(_path(source.data))
    train, validation, test = store.splits["train"], store.splits["validation"], _test_of(source, store)
    sizes = (
        f"{name}: {len(store.label_names):,} classes; {len(train):,} training, {len(validation):,} validation "
        f"and {f'{len(test):,}' if test else 'no'} test examples."
    )
    return SearchData(
        name=name,
        key=store.key,
        label_names=store.label_names,
        train=train,
        validation=validation,
        added_for_refit=store.splits.get("refit", validation),
        test_examples=len(test) if test else 0,
        test_size=test.size if test else 0,
        columns=store.columns,
        default_vectors=entry.default_vectors if entry else "auto",
        pretokenised=entry.pretokenised if entry else False,
        glove_extract=entry.glove_extract if entry else None,
        notes=[*_shadowing_notes(source.data), *store.notes, sizes],
    )


def load_test(source: Source) -> Examples | None:
    """A label that training lacks has an id from `len(label_names)` up."""
    return _test_of(source, _store_of(source))


def load_for_evaluation(
    data: str, columns: Columns, like: Columns, label_names: Sequence[str]
) -> tuple[Iterator[Chunk], list[str]]:
    """A named set's test split or a whole file, streamed, and notes that are complete once the stream has ended."""
    notes = _shadowing_notes(data)

    def named_chunks(entry: NamedSet) -> Iterator[Chunk]:
        for texts, labels in entry.chunks("test", notes):
            yield Chunk(texts, [entry.label_names[label] for label in labels], None)

    def file_chunks(path: Path) -> Iterator[Chunk]:
        labelled = read_labelled(path, columns, like=like, known_labels=label_names)
        yield from labelled.chunks()
        notes.extend(labelled.notes)

    return named_chunks(_named_set_of(Source(data, columns))) if is_named(data) else file_chunks(_path(data)), notes


def store_in_memory_data(data: object) -> str:
    """Save a DataFrame or lists in the cache, and give a path to use in a `Source`."""
    with private_folder(_TABLES_FOLDER) as folder:
        return str(save_table(data, folder))


def _store_of(source: Source) -> Store:
    if is_named(source.data):
        entry = _named_set_of(source)
        return open_store(fingerprint(VERSION, entry.name, [file_digest(path) for path in entry.files()]), entry.fill)
    paths = _paths_of(source)
    # Names count too: they decide a file's format, and the classes in a folder.
    contents = {
        split: [(os.path.relpath(file, path.parent), file_digest(file)) for file in files_of(path)]
        for split, path in paths.items()
    }
    hold_out_test = source.test is None
    key = fingerprint(VERSION, contents, asdict(source.columns), hold_out_test)
    return open_store(key, partial(own_data.fill, paths, source.columns, hold_out_test=hold_out_test))


def _test_of(source: Source, store: Store) -> Examples | None:
    return None if source.test == NO_TEST else store.splits.get("test")


def _named_set_of(source: Source) -> NamedSet:
    entry = named_set(source.data)
    options = {**asdict(source.columns), "valid": source.valid, "test": None if source.test == NO_TEST else source.test}
    if given := [f"--{option}" for option, value in options.items() if value is not None]:
        raise UserError(
            f"{' and '.join(given)} cannot be used with {entry.name}, which has its own columns and splits. "
            f"Leave {'it' if len(given) == 1 else 'them'} out, or give the data as a file."
        )
    return entry


def _paths_of(source: Source) -> dict[str, Path]:
    paths = {"train": _path(source.data)}
    if source.valid is not None:
        paths["validation"] = _path(source.valid, "--valid")
    if source.test is not None and source.test != NO_TEST:
        paths["test"] = _path(source.test, "--test")
    for path in paths.values():
        if not (path.is_file() or path.is_dir()):
            raise UserError(f"{path} is not a regular file, so it cannot be read again. Save the data to a file.")
    return paths


def _path(typed: str, option: str | None = None) -> Path:
    # Unlike Path's methods, these raise nothing for an unknown ~user, an overlong name or a closed folder.
    if os.path.exists(path := os.path.expanduser(typed)):  # noqa: PTH110, PTH111
        return Path(path)
    if option:
        raise UserError(f"{option} names {typed!r}, but there is no such file or folder. Check the path.")
    raise UserError(
        f"There is no file, folder or data set named {typed!r}. Check the path, or choose one of: "
        f"{', '.join(NAMED_SETS)}."
    )


def _short_name(path: Path) -> str:
    if path.parent == cache_folder() / _TABLES_FOLDER:
        return "table"
    stem = path.absolute().name.lstrip(".").partition(".")[0]
    return re.sub(r"\W+", "-", stem)[:_LONGEST_NAME].strip("-") or "data"


def _shadowing_notes(data: str) -> list[str]:
    if is_named(data) and Path(data).exists():
        return [f"{data} is taken as the name of a data set. For the file or folder of that name, write ./{data}."]
    return []

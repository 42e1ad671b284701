"""From what the user typed, a set's name or a path, to labelled examples in splits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from archscout.data import own_data
from archscout.data.cache import cache_folder, private_folder
from archscout.data.examples import Examples
from archscout.data.fingerprint import file_digest, file_digests, fingerprint, remembered
from archscout.data.images.arrays import listed_files
from archscout.data.images.in_memory import holds_images, save_images
from archscout.data.images.labelled import LabelledImages, prepared, with_own_splits
from archscout.data.images.preprocessing import Preprocessing
from archscout.data.images.sizing import ImageRequest, Survey, survey
from archscout.data.images.stored import StoredImages
from archscout.data.named import NAMED_SETS, NamedSet, named_set
from archscout.data.paths import exists, expanded
from archscout.data.readers import Chunk, Columns, files_of, read_labelled, save_table
from archscout.data.readers.folders import Kind
from archscout.data.readers.formats import check_kind, kind_of, other_kind_error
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
    images: ImageRequest = field(default_factory=ImageRequest)
    kind: Kind | None = None  # which files to read in a folder that holds both texts and images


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
    images: StoredImages | None = None
    mirrorable: bool | None = None  # whether a mirror image keeps its label; known for named sets only

    @property
    def kind(self) -> Kind:
        return "images" if self.images else "text"

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        return self.images.preprocessing.shape if self.images else None


def is_named(data: str) -> bool:
    return data.lower() in NAMED_SETS


def data_kind(source: Source) -> Kind:
    """From names alone. Options and held-out files that do not go with that kind are refused."""
    if is_named(source.data):
        return _named_set_of(source).kind
    data, *held_out = _paths_of(source).values()
    kind = kind_of(data, source.kind) or "text"
    if kind == "images":
        _refuse_columns(source.columns)
    for path in held_out:
        check_kind(path, kind)
    return kind


def fetch_data(source: Source) -> None:
    """Check the names and paths and do any download, without reading the data."""
    if is_named(source.data):
        _named_set_of(source).files()
    else:
        data_kind(source)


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
        default_vectors=entry.default_vectors if entry else "none" if store.images else "auto",
        pretokenised=entry.pretokenised if entry else False,
        glove_extract=entry.glove_extract if entry else None,
        notes=[*_shadowing_notes(source.data), *store.notes, sizes, *_shape_notes(store.images)],
        images=store.images,
        mirrorable=entry.mirrorable if entry else None,
    )


def content_digests(source: Source) -> dict[str, str]:
    """Of each file or folder that the user named, by split. A named set has none."""
    return {} if is_named(source.data) else _contents(_paths_of(source), data_kind(source))


def load_test(source: Source) -> Examples | None:
    """A label that training lacks has an id from `len(label_names)` up."""
    return _test_of(source, _store_of(source))


def load_for_evaluation(
    data: str, columns: Columns, like: Columns, label_names: Sequence[str], preprocessing: Preprocessing | None = None
) -> tuple[Iterator[Chunk], list[str]]:
    """A named set's test split or a whole file, streamed, and notes that are complete once the stream has ended.

    The data must be images if there is a `preprocessing`, which they come prepared by, and otherwise text.
    """
    notes = _shadowing_notes(data)
    kind: Kind = "images" if preprocessing else "text"

    def named_chunks(entry: NamedSet) -> Iterator[Chunk]:
        for items, labels in entry.chunks("test", notes):
            yield Chunk(items, [entry.label_names[label] for label in labels], None)

    def file_chunks(path: Path) -> Iterator[Chunk]:
        labelled = (
            LabelledImages(path, "test")
            if preprocessing
            else read_labelled(path, columns, like=like, known_labels=label_names)
        )
        yield from labelled.chunks()
        notes.extend(labelled.notes)

    if preprocessing:
        _refuse_columns(columns)
    if is_named(data):
        if (entry := _named_set_of(Source(data, columns))).kind != kind:
            raise other_kind_error(entry.name, kind)
        chunks = named_chunks(entry)
    else:
        check_kind(path := _path(data), kind)
        chunks = file_chunks(path)
    return prepared(chunks, preprocessing) if preprocessing else chunks, notes


def store_in_memory_data(data: object) -> str:
    """Save a DataFrame, lists or arrays in the cache, and give a path to use in a `Source`."""
    data = list(data) if isinstance(data, Iterator) else data
    with private_folder(_TABLES_FOLDER) as folder:
        return str(save_images(data, folder) if holds_images(data) else save_table(data, folder))


def _store_of(source: Source) -> Store:
    if is_named(source.data):
        return _named_store(_named_set_of(source), source.images)
    return _image_store(source) if data_kind(source) == "images" else _text_store(source)


def _named_store(entry: NamedSet, request: ImageRequest) -> Store:
    preprocessing = entry.images.preprocessing(request) if entry.images else None
    digests = [file_digest(path) for path in entry.files()]
    key = fingerprint(VERSION, entry.name, digests, preprocessing and asdict(preprocessing))
    return open_store(key, entry.fill, preprocessing)


def _text_store(source: Source) -> Store:
    paths, hold_out_test = _paths_of(source), source.test is None

    def open_split(split: str, like: Columns | None, known_labels: list[str]) -> own_data.Reader:
        return read_labelled(paths[split], source.columns, like=like, known_labels=known_labels)

    key = fingerprint(VERSION, _contents(paths, "text"), asdict(source.columns), hold_out_test)
    return open_store(key, partial(own_data.fill, paths, "text", open_split, hold_out_test=hold_out_test), None)


def _image_store(source: Source) -> Store:
    paths = with_own_splits(_paths_of(source), test=source.test != NO_TEST)
    hold_out_test = source.test is None and "test" not in paths
    readers = {split: LabelledImages(path, split) for split, path in paths.items()}
    contents = _contents(paths, "images")
    typical = remembered(
        "surveys", fingerprint(VERSION, contents["train"]), lambda: asdict(survey(readers["train"].images))
    )
    preprocessing = Survey(**typical).preprocessing(source.images)
    names = {split: reader.name for split, reader in readers.items()}
    fill = partial(own_data.fill, names, "images", lambda split, *_: readers[split], hold_out_test=hold_out_test)
    return open_store(fingerprint(VERSION, contents, asdict(preprocessing), hold_out_test), fill, preprocessing)


def _contents(paths: dict[str, Path], kind: Kind) -> dict[str, str]:
    """Names count too: they decide a file's format, and the classes in a folder."""
    contents = {}
    for split, path in paths.items():
        files = files_of(path, kind) + listed_files(path)
        contents[split] = fingerprint([file.parts[len(path.parent.parts) :] for file in files], file_digests(files))
    return contents


def _test_of(source: Source, store: Store) -> Examples | None:
    return None if source.test == NO_TEST else store.splits.get("test")


def _named_set_of(source: Source) -> NamedSet:
    entry = named_set(source.data)
    options = {**asdict(source.columns), "valid": source.valid, "test": None if source.test == NO_TEST else source.test}
    _refuse(options, f"{entry.name}, which has its own columns and splits", ", or give the data as a file")
    return entry


def _refuse_columns(columns: Columns) -> None:
    _refuse(asdict(columns), "images, which have no columns or encoding")


def _refuse(options: dict[str, object], data: str, other_cure: str = "") -> None:
    if given := [f"--{option}" for option, value in options.items() if value is not None]:
        them = "it" if len(given) == 1 else "them"
        raise UserError(f"{' and '.join(given)} cannot be used with {data}. Leave {them} out{other_cure}.")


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
    if exists(typed):
        return expanded(typed)
    if option:
        raise UserError(f"{option} names {typed!r}, but there is no such file or folder. Check the path.")
    raise UserError(
        f"There is no file, folder or data set named {typed!r}. Check the path, or choose one of: "
        f"{', '.join(NAMED_SETS)}."
    )


def _short_name(path: Path) -> str:
    if path.parent == cache_folder() / _TABLES_FOLDER:
        return "arrays" if path.suffix == ".npz" else "table"
    stem = path.absolute().name.lstrip(".").partition(".")[0]
    return re.sub(r"\W+", "-", stem)[:_LONGEST_NAME].strip("-") or "data"


def _shape_notes(images: StoredImages | None) -> list[str]:
    if not images:
        return []
    height, width, channels = images.preprocessing.shape
    return [f"The images are used at {height}x{width} pixels, in {'grey' if channels == 1 else 'colour'}."]


def _shadowing_notes(data: str) -> list[str]:
    if is_named(data) and Path(data).exists():
        return [f"{data} is taken as the name of a data set. For the file or folder of that name, write ./{data}."]
    return []

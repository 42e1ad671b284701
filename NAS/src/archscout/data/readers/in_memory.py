"""Data given in Python, stored as a file so that a run can be resumed and other processes can read it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from archscout.data.readers.records import flattened
from archscout.data.readers.table import ListCell, cell_of
from archscout.errors import UserError
from archscout.files import replacing

_FORMS = "Give a path, a DataFrame, a pair (texts, labels), or a list of (text, label)."


def save_table(data: object, folder: Path) -> Path:
    """A Parquet file that is named by its content."""
    import pyarrow as pa
    import pyarrow.json as pj
    import pyarrow.parquet as pq

    columns = {name: _stored(values) for name, values in _columns_of(data).items()}
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{length:,} for {name!r}" for name, length in lengths.items())
        raise UserError(f"The data's columns differ in length: {counts}. Give each text one label.")
    if not any(lengths.values()):
        raise UserError("The data holds no examples.")

    # By way of JSON, because pyarrow imports pandas to convert Python lists.
    lines = [json.dumps(dict(zip(columns, row, strict=True))).encode() for row in zip(*columns.values(), strict=True)]
    content = b"\n".join(lines)
    path = folder / f"data-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
    if not path.exists():
        types = {
            name: pa.list_(pa.string()) if isinstance(cells[0], list) else pa.string()
            for name, cells in columns.items()
        }
        reading = pj.ReadOptions(block_size=max(map(len, lines)) + (1 << 20))
        table = pj.read_json(pa.BufferReader(content), reading, pj.ParseOptions(pa.schema(types)))
        with replacing(path) as draft:
            pq.write_table(table, draft)
    return path


def _stored(values: Iterable[Any]) -> list[str] | list[list[str]]:
    """Lists stay lists, so that the reader knows multi-label data."""
    cells = [cell_of(value) for value in values]
    if any(isinstance(cell, ListCell) for cell in cells):
        return [cell.items if isinstance(cell, ListCell) else [cell] for cell in cells]
    return cells


def _columns_of(data: Any) -> Mapping[str, Iterable[Any]]:
    if hasattr(data, "columns") or isinstance(data, Mapping):
        names = list(getattr(data, "columns", data))
        if len(set(map(str, names))) < len(names):
            raise UserError(f"The data has two columns of one name, among {names}. Rename one.")
        if not all(_is_collection(data[name]) for name in names):
            raise UserError(f"Each value of a dict of data should be a whole column. {_FORMS}")
        return {str(name): data[name] for name in names}
    if not _is_collection(data):
        raise UserError(f"Data of type {type(data).__name__} cannot be read. {_FORMS}")

    items = list(data)
    if all(isinstance(item, Mapping) for item in items):
        records = [flattened(item) for item in items]
        keys = dict.fromkeys(key for record in records for key in record)
        return {key: [record.get(key) for record in records] for key in keys}
    if all(map(_is_collection, items)):
        parts = [list(item) for item in items]
        are_pairs = all(len(part) == 2 for part in parts)
        # Two by two could be either. The pair is a tuple of lists, and examples are a list of tuples.
        if len(parts) == 2 and (not are_pairs or (isinstance(data, tuple) and not isinstance(items[0], tuple))):
            return {"text": parts[0], "label": parts[1]}
        if are_pairs:
            return {"text": [text for text, _ in parts], "label": [label for _, label in parts]}
    raise UserError(f"The data does not give each text a label. {_FORMS}")


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)

"""Formats whose columns always have names: JSON, JSON Lines and Parquet."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from archscout.data.archives import check_unpacked_size
from archscout.data.documents import parse_json
from archscout.data.limits import MOST_JSON_ARRAY_CHARACTERS, LimitError
from archscout.data.readers.decoding import head_of, lines_of, open_text
from archscout.data.readers.table import Row, Table, cell_of, first_chunk, row_size
from archscout.errors import UserError

_PARQUET_BATCH_ROWS = 128  # few, as each may be a long text that the file holds only once
_SHAPE = 'Each example should be an object such as {"text": "...", "label": "..."}, on its own line or in one array.'

Record = dict[str, str]


def read_json(path: Path, encoding: str | None) -> Table:
    if "".join(head_of(path, encoding)).lstrip().startswith("["):
        records = _array(path, encoding)
        return _table_of(path, lambda: iter(records))
    return _table_of(path, lambda: _lines(path, encoding))


def read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def records() -> Iterator[Record]:
        try:
            with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                check_unpacked_size(path, sum(max(group.total_byte_size, group.num_rows) for group in groups))
                unpacked = 0  # The stated sizes count a repeated value once.
                for batch in file.iter_batches(_PARQUET_BATCH_ROWS):
                    check_unpacked_size(path, unpacked := unpacked + batch.nbytes)
                    # As Python objects, times would need pandas and a float32 would grow digits.
                    fields = [
                        field.with_type(pa.string())
                        if pa.types.is_temporal(field.type) or pa.types.is_float32(field.type)
                        else field
                        for field in batch.schema
                    ]
                    yield from map(flattened, batch.cast(pa.schema(fields)).to_pylist())
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise UserError(f"{path} cannot be read as Parquet ({error}). Replace it with a whole copy.") from error

    return _table_of(path, records)


def flattened(values: Mapping[Any, Any], prefix: str = "") -> Record:
    """{"user": {"name": ...}} gives the column user.name."""
    record = {}
    for key, value in values.items():
        if isinstance(value, dict):
            record.update(flattened(value, f"{prefix}{key}."))
        else:
            record[f"{prefix}{key}"] = cell_of(value)
    return record


def _table_of(path: Path, records: Callable[[], Iterator[Record]]) -> Table:
    sample = first_chunk(records(), lambda record: row_size(list(record.values())))
    keys = list(dict.fromkeys(key for record in sample for key in record)) or ["text"]

    def rows() -> Iterator[Row]:
        return ([record.get(key, "") for key in keys] for record in records())

    return Table(path, [key.strip() for key in keys], rows)


def _lines(path: Path, encoding: str | None) -> Iterator[Record]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(lines_of(file, path), 1):
            if line := line.lstrip("\ufeff").strip():  # files that were joined keep their byte-order marks
                yield _record(_parsed(path, line, number), f"{path}, line {number}")


def _array(path: Path, encoding: str | None) -> list[Record]:
    with open_text(path, encoding) as file:
        text = file.read(MOST_JSON_ARRAY_CHARACTERS + 1)
    if len(text) > MOST_JSON_ARRAY_CHARACTERS:
        raise UserError(
            f"{path} is an array of more than {MOST_JSON_ARRAY_CHARACTERS:,} characters. Save it as JSON Lines."
        )
    return [_record(value, f"{path}, item {number}") for number, value in enumerate(_parsed(path, text, 1), 1)]


def _parsed(path: Path, text: str, first_line: int) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise UserError(f"{path}, {place}: this is not valid JSON ({error.msg}). {_SHAPE}") from error
    except LimitError as error:
        raise UserError(f"{path}, line {first_line}: {error} {_SHAPE}") from error
    except ValueError as error:
        raise UserError(f"{path}, line {first_line}: the JSON cannot be read ({error}). {_SHAPE}") from error


def _record(value: Any, place: str) -> Record:
    if isinstance(value, str):
        value = {"text": value}
    if not isinstance(value, dict):
        raise UserError(f"{place}: this is not an object. {_SHAPE}")
    return flattened(value)

import pytest

from archscout.data.readers import Columns, read_labelled


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read():
    """Gives a path's (text, label) pairs, and keeps the reader's notes and columns as attributes."""

    def read(path, like=None, known_labels=(), **named):
        reader = read_labelled(path, Columns(**named), like=like, known_labels=known_labels)
        pairs = [pair for chunk in reader.chunks() for pair in zip(chunk.items, chunk.labels, strict=True)]
        read.notes, read.columns = " ".join(reader.notes), reader.columns
        return pairs

    return read

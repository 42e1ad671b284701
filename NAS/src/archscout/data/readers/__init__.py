"""Users' files as texts and labels. Each format becomes a `Table` of strings, whose columns are then chosen."""

from archscout.data.readers.columns import Columns
from archscout.data.readers.formats import files_of
from archscout.data.readers.in_memory import save_table
from archscout.data.readers.labelled import Chunk, Labelled, read_labelled
from archscout.data.readers.unlabelled import Unlabelled, read_unlabelled

__all__ = ["Chunk", "Columns", "Labelled", "Unlabelled", "files_of", "read_labelled", "read_unlabelled", "save_table"]

"""From texts to padded batches of token ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from archscout.console import console
from archscout.data.limits import MOST_TEXT_CHARACTERS
from archscout.data.readers import Chunk, Columns, Unlabelled, read_unlabelled
from archscout.data.readers.table import too_long
from archscout.data.text.tokeniser import Tokeniser
from archscout.errors import UserError
from archscout.models.folder import TOKENISER_FILE, TextDescription, damaged
from archscout.models.intake import Batch

# Padding included. A GRU pays for each step of each batch, and still larger batches slow the other operations.
_TOKENS_PER_BATCH = 3072


class TextIntake:
    noun = stdin_line = "text"
    chunk_items = 2048
    names_answers = False

    def __init__(self, model: TextDescription, folder: Path) -> None:
        try:
            self._model, self._tokeniser = model, Tokeniser.load(folder / TOKENISER_FILE)
            self._tokeniser.encode([])  # Its rules are checked only when they are compiled.
        except Exception as error:  # The library's errors have no narrower base.
            raise damaged(folder, f"{TOKENISER_FILE} is not a tokeniser") from error
        self._told_of_cut = False

    def items(self, given: Any) -> Iterator[str]:
        """A missing value counts as an empty text."""
        if isinstance(given, str):
            given = [given]
        # Going through a table or a mapping would give its column names, and classify those.
        if not isinstance(given, Iterable) or isinstance(given, Mapping | bytes) or hasattr(given, "columns"):
            raise UserError(
                "This model classifies texts. Give a text, a list of texts or one column of a table, "
                f"not a {type(given).__name__}."
            )
        for number, text in enumerate(given):
            if isinstance(text, str):
                if len(text) > MOST_TEXT_CHARACTERS:
                    raise too_long(f"The input at index {number}")
                yield text
            elif text is None or type(text).__name__ == "NAType" or (isinstance(text, float) and np.isnan(text)):
                yield ""
            else:
                raise UserError(
                    f"This model classifies texts, and the input at index {number} is of type {type(text).__name__}. "
                    "Give each text as a str."
                )

    def batches(self, items: Sequence[str]) -> Iterator[Batch]:
        """Texts of like length go together."""
        tokens, lengths, cut = self._tokeniser.encode(items, self._model.max_length)
        if cut and not self._told_of_cut:
            self._told_of_cut = True
            console.print(f"Long texts are cut: the model reads the first {self._model.max_length:,} tokens.")
        starts = np.cumsum(lengths) - lengths
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            places = np.arange(lengths[waiting[0]])
            count = max(1, _TOKENS_PER_BATCH // len(places))
            chosen, waiting = waiting[:count], waiting[count:]
            yield chosen, tokens.take(starts[chosen, None] + places, mode="clip") * (places < lengths[chosen, None])

    def unlabelled(self, source: Path | None, columns: Columns) -> Unlabelled:
        return read_unlabelled(source, columns, like=self._model.columns)

    def labelled(self, data: str, columns: Columns) -> tuple[Iterator[Chunk], list[str]]:
        from archscout.data.datasets import load_for_evaluation  # Predicting starts faster without.

        return load_for_evaluation(data, columns, self._model.columns, self._model.labels)

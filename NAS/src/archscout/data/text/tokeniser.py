"""Text to token ids, by a plain tokenizer.json whose ids are the rows of a network's table."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from archscout.files import write_text

PADDING_ID, UNKNOWN_ID = 0, 1
FEWEST_WORDS = 300  # that a size limit may leave
# No text can spell an empty token, and the space keeps "<unk>" an ordinary word.
RESERVED_WORDS = ("", "<unknown token>")
BYTE_TOKEN = re.compile("<0x[0-9A-F]{2}>")
_WHOLE = int(np.iinfo(np.int32).max)


@dataclass(frozen=True)
class Tokeniser:
    """`definition` is the text of a tokenizer.json, in the layout that tokenizers 1 writes."""

    definition: str = field(repr=False)

    @classmethod
    def load(cls, path: Path) -> "Tokeniser":
        return cls(path.read_text("utf-8"))

    def save(self, path: Path) -> None:
        write_text(path, self.definition)

    @cached_property
    def content(self) -> dict[str, Any]:
        return json.loads(self.definition)

    @property
    def model(self) -> dict[str, Any]:
        return self.content["model"]

    @cached_property
    def words(self) -> tuple[str, ...]:
        vocab = self.model["vocab"]
        return tuple(sorted(vocab, key=vocab.__getitem__) if isinstance(vocab, dict) else (word for word, _ in vocab))

    @property
    def size(self) -> int:
        return len(self.model["vocab"])

    def encode(
        self, texts: Sequence[str], max_length: int = _WHOLE
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], int]:
        """All ids end to end, each text's length, and the number of tokens cut off. An empty text is one unknown."""
        # Half an emoji, as in a message that was cut short, is valid in Python but not in tokenizers.
        encodings = self._compiled.encode_batch([text.encode(errors="replace").decode() for text in texts])
        unknown = np.array([UNKNOWN_ID])
        whole = [np.from_dlpack(encoding.ids_dlpack) if len(encoding) else unknown for encoding in encodings]
        kept = [ids[:max_length] for ids in whole]
        ids = np.concatenate([unknown[:0], *kept], dtype=np.int32)
        return ids, np.fromiter(map(len, kept), np.int32, len(kept)), sum(map(len, whole)) - len(ids)

    def first(self, count: int) -> "Tokeniser":
        """Only the ids below `count`, unchanged. A word that loses its id is split further, or else is unknown."""
        return self if count >= self.size else self.with_words(self.words[len(RESERVED_WORDS) : count])

    def with_words(self, words: Sequence[str]) -> "Tokeniser":
        """The same rules with only these tokens, numbered from 2, and no special tokens, truncation or padding."""
        ids = {word: index for index, word in enumerate((*RESERVED_WORDS, *words))}
        model = dict(self.model)
        if model["type"] == "Unigram":
            scores = dict(model["vocab"])
            # The cost of an unknown character follows the lowest score, which the reserved entries hold in place.
            scores |= dict.fromkeys(RESERVED_WORDS, min(scores.values()))
            model |= {"vocab": [(word, scores[word]) for word in ids], "unk_id": UNKNOWN_ID}
        else:
            model |= {"vocab": ids, "unk_token": RESERVED_WORDS[UNKNOWN_ID]}
        if model["type"] == "BPE":
            merges = [pair for pair, word in self.merges() if word in ids and pair[0] in ids and pair[1] in ids]
            model |= {"merges": merges, "dropout": None}
        if model.get("byte_fallback"):
            model["byte_fallback"] = sum(bool(BYTE_TOKEN.fullmatch(word)) for word in ids) == 256
        dropped = dict.fromkeys(("truncation", "padding", "post_processor", "decoder", "role_to_token"))
        content = self.content | dropped | {"added_tokens": [], "model": model}
        return Tokeniser(json.dumps(content, ensure_ascii=False, separators=(",", ":")))

    def merges(self) -> list[tuple[list[str], str]]:
        """Each pair that a BPE model merges, with the token that it makes."""
        prefix = self.model.get("continuing_subword_prefix") or ""
        return [(pair, pair[0] + pair[1].removeprefix(prefix)) for pair in self.model.get("merges", ())]

    @cached_property
    def _compiled(self) -> tokenizers.CompiledTokenizer:
        return tokenizers.Tokenizer.from_str(self.definition).compile()

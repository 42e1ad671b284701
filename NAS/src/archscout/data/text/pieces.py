"""What a subword token is made of, and the text that it stands for."""

from collections import defaultdict
from collections.abc import Iterable

from archscout.data.text.tokeniser import BYTE_TOKEN, Tokeniser

_PRINTABLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]
# Byte-level models spell each byte as a visible character.
BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + index): byte for index, byte in enumerate(_SHIFTED)}


class Pieces:
    def __init__(self, tokeniser: Tokeniser) -> None:
        self._model = tokeniser.model
        self._known = set(tokeniser.words)
        self._prefix = self._model.get("continuing_subword_prefix") or ""
        self._bytes = list(filter(BYTE_TOKEN.fullmatch, tokeniser.words)) if self._model.get("byte_fallback") else []
        self._merged_from: defaultdict[str, list[str]] = defaultdict(list)
        for pair, token in tokeniser.merges():
            self._merged_from[token] += pair

    def text(self, token: str) -> str:
        """Without the model's marks. Part of a character is no text."""
        if self._is_byte(token):
            return ""
        token = token.removeprefix(self._prefix).removesuffix(self._model.get("end_of_word_suffix") or "")
        if self._model.get("byte_level"):
            token = bytes(BYTE_OF.get(character, 32) for character in token).decode(errors="ignore")
        return token.strip("▁ ")

    def with_parts(self, tokens: Iterable[str]) -> list[str]:
        """Each token once, after its parts, so that the list can be cut anywhere and words still split."""
        ordered: list[str] = []
        met: set[str] = set()

        def add(token: str) -> None:
            if token not in met:
                met.add(token)
                for part in self._parts(token):
                    add(part)
                ordered.append(token)

        for token in tokens:
            add(token)
        return ordered

    def _parts(self, token: str) -> list[str]:
        if self._is_byte(token):
            return self._bytes  # A model falls back on all of them or on none.
        match self._model["type"]:
            case "BPE":
                parts = self._merged_from.get(token, [])
            case "WordPiece":
                characters = token.removeprefix(self._prefix)
                parts = [spelling for single in characters for spelling in (single, self._prefix + single)]
                parts = parts if len(characters) > 1 else []
            case "Unigram":
                parts = list(token)
            case _:
                parts = []
        return [part for part in parts if part in self._known]

    def _is_byte(self, token: str) -> bool:
        return bool(self._bytes and BYTE_TOKEN.fullmatch(token))

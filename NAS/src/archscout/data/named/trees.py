"""Bracketed sentiment trees, one to a line: `(3 (2 It) (4 sings))`."""

from collections.abc import Iterator
from contextlib import closing

from archscout.data.limits import MOST_TEXT_CHARACTERS
from archscout.data.textfile import TextFile

_LABEL_OF_OPENING = {f"({label}": label for label in range(5)}


def read_trees(file: TextFile, *, phrases: bool) -> Iterator[tuple[str, int]]:
    """With `phrases` every node is an example, parents before their children. Otherwise only the roots are."""
    with closing(file.numbered_lines()) as lines:
        for number, line in lines:
            try:
                nodes = _nodes(line)
            except ValueError as error:
                raise file.error(number, f"{error}. Each line must be one tree, like (3 (2 It) (4 sings)).") from None
            yield from nodes if phrases else nodes[:1]


def _nodes(line: str) -> list[tuple[str, int]]:
    words: list[str] = []
    texts: list[str] = []
    labels: list[int] = []
    open_nodes: list[tuple[int, int]] = []  # each with the position of its first word
    after_opening = after_word = False
    characters = 0  # The phrases of a lopsided tree grow with the square of its length.
    # Only the ASCII space separates: the treebank has no-break spaces inside words.
    for piece in filter(None, line.strip().replace(")", " ) ").split(" ")):
        if labels and not open_nodes:
            raise ValueError(f"{piece[:40]!r} follows the end of the tree")
        if piece == ")" and open_nodes and not after_opening:
            node, start = open_nodes.pop()
            texts[node] = " ".join(words[start:])
            if (characters := characters + len(texts[node])) > MOST_TEXT_CHARACTERS:
                raise ValueError(f"its phrases together have more than {MOST_TEXT_CHARACTERS:,} characters")
            after_word = False
        elif piece in _LABEL_OF_OPENING and not after_word:
            open_nodes.append((len(labels), len(words)))
            labels.append(_LABEL_OF_OPENING[piece])
            texts.append("")
            after_opening = True
        elif after_opening and piece != ")" and "(" not in piece:
            words.append(piece)
            after_opening, after_word = False, True
        else:
            raise ValueError(f"unexpected {piece[:40]!r} (a node has a label from 0 to 4, then a word or nodes)")
    if open_nodes:
        raise ValueError("a closing bracket is missing")
    return list(zip(texts, labels, strict=True))

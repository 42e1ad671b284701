"""What the user says about a file's columns, and what their names say."""

import re
from dataclasses import dataclass

HEADING_NAMES = frozenset({"title", "subject", "headline", "标题"})
BODY_NAMES = frozenset(
    {"text", "texts", "sentence", "review", "content", "body", "message", "comment", "tweet", "utterance", "query"}
    | {"question", "description", "document", "abstract", "article", "feedback", "phrase", "文本", "内容", "评论"}
)
SUREST_LABEL_NAMES = frozenset({"label", "labels", "标签"})
LABEL_NAMES = SUREST_LABEL_NAMES | (
    {"class", "category", "categories", "target", "sentiment", "intent", "topic", "tag", "tags", "rating", "stars"}
    | {"polarity", "emotion", "类别", "分类"}
)
ID_NAMES = frozenset({"id", "idx", "index", "uid", "uuid", "guid", "unnamed", "编号", "序号"})


@dataclass(frozen=True)
class Columns:
    """A column is given by its name, or by its number from 1. None is inferred."""

    text: tuple[str, ...] | None = None  # several are joined
    label: str | None = None
    group: str | None = None
    encoding: str | None = None  # of text files; the default is UTF-8, with or without a byte-order mark

    def names(self) -> set[str]:
        """Those given by name, folded."""
        return {fold(name) for name in (*(self.text or ()), self.label, self.group) if name and not name.isdecimal()}


@dataclass(frozen=True)
class Hints:
    """All that is known of a file before it is opened."""

    named: Columns
    like: Columns  # the training file's columns, preferred where they fit
    labels: frozenset[str] = frozenset()  # the labels that training met
    labelled: bool = True

    def names(self) -> set[str]:
        return self.named.names() | self.like.names()


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def words_of(name: str) -> list[str]:
    """`reviewText`, `Review Text` and `review_text` all give review, text."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_id_name(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & ID_NAMES) and not words & LABEL_NAMES  # "Class Index" and "label_id" hold labels

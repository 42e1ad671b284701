"""The Stanford Sentiment Treebank, with five classes or two."""

from collections.abc import Iterator

from archscout.data.downloads import Download, locate
from archscout.data.named.trees import read_trees
from archscout.data.textfile import TextFile

LABEL_NAMES = ("very negative", "negative", "neutral", "positive", "very positive")
BINARY_LABEL_NAMES = ("negative", "positive")

ARCHIVE = Download(
    "sst/trainDevTestTrees_PTB.zip",
    "https://nlp.stanford.edu/sentiment",
    "5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc",
)
_FILE_NAMES = {"train": "train.txt", "validation": "dev.txt", "test": "test.txt", "refit": "dev.txt"}
PARTS = tuple(_FILE_NAMES)
_NEUTRAL = LABEL_NAMES.index("neutral")


def locate_part(part: str) -> TextFile:
    name = _FILE_NAMES[part]
    path = locate(ARCHIVE, f"sst/{name}")
    return TextFile(path, f"trees/{name}" if path.suffix == ".zip" else None)


def read(part: str) -> Iterator[tuple[str, int]]:
    """Training uses every phrase; scores are on whole sentences."""
    return read_trees(locate_part(part), phrases=part in ("train", "refit"))


def read_binary(part: str) -> Iterator[tuple[str, int]]:
    """Neutral examples go one by one, so a neutral sentence still gives its polar phrases."""
    return ((text, int(label > _NEUTRAL)) for text, label in read(part) if label != _NEUTRAL)

"""Small made-up texts for tests."""

import numpy as np

from archscout.data.text.corpus import Corpus, EncodedTexts
from archscout.data.text.packing import BatchShape, pack
from archscout.data.text.words import WordRules


def encoded(lists, labels=None):
    lengths = np.array([len(text) for text in lists], np.int32)
    labels = np.arange(len(lists)) if labels is None else labels
    starts = np.cumsum(lengths, dtype=np.int64) - lengths
    return EncodedTexts(np.concatenate(lists).astype(np.int32), starts, lengths, np.array(labels, np.int32))


def random_texts(rng, count, words=30, longest=7):
    return [rng.integers(2, words, rng.integers(1, longest + 1)) for _ in range(count)]


def one_batch(lists, labels=None, rows=8, length=12, texts_per_row=4):
    (batch,) = pack(encoded(lists, labels), np.arange(len(lists)), BatchShape(rows, length, texts_per_row))
    return batch


def padded(lists, length):
    ids = np.array([[*text, *[0] * (length - len(text))] for text in lists], np.int32)
    return [ids, (ids > 0).astype(np.int32)]


def keyword_corpus(words=30, width=12):
    """A text's class is the one of the words 2, 3 and 4 that it holds."""
    rng = np.random.default_rng(0)

    def split(count):
        labels = rng.integers(3, size=count)
        fillers = (rng.integers(5, words, rng.integers(6)) for _ in labels)
        return encoded(
            [rng.permutation([2 + label, *rest]) for label, rest in zip(labels, fillers, strict=True)], labels
        )

    vectors = rng.uniform(-0.25, 0.25, (words, width)).astype(np.float32)
    vectors[0] = 0
    refit = split(750)
    splits = refit.select(slice(600)), refit.select(slice(600, None)), refit
    tokeniser = WordRules().tokeniser([str(word) for word in range(2, words)])
    return Corpus("keywords", *splits, ("a", "b", "c"), tokeniser, vectors, words, False, "none", [])

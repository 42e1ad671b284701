"""Tiny Hugging Face models, and data to use them on."""

import json

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Padding, Regex, Tokenizer, Truncation, models, normalizers, piece_normalizers, pre_tokenizers

from archscout.data.datasets import SearchData
from archscout.data.examples import Examples
from archscout.data.fingerprint import fingerprint
from archscout.data.readers import Columns
from archscout.data.text.pieces import BYTE_OF

KINDS = ("WordPiece", "Unigram", "BPE", "BPE with bytes")
WORDS = ("the", "cat", "sat", "mat", "dog", "ran", "cats", "owl", "пёс")
_SPECIAL = ["[PAD]", "[unused0]", "[UNK]", "[CLS]", "<pad>"]
_CHARACTERS = [*"abcdefghijklmnopqrstuvwxyzPAD<>[]!пёс😀"]


def search_data(train, validation=("the",), labels=None, added=None, pretokenised=False, extract=None):
    def examples(texts, labels=None):
        return Examples.of(texts, labels or [0] * len(texts))

    key = fingerprint(train, validation, labels, added, pretokenised)
    held_out = examples(validation)
    splits = examples(train, labels), held_out, examples(added) if added else held_out
    return SearchData("made-up", key, ("a", "b"), *splits, 0, 0, Columns(), "none", pretokenised, extract, [])


def split(tokeniser, text):
    return [tokeniser.words[token] for token in tokeniser.encode([text])[0]]


def write_model(folder, kind="WordPiece", dtype=np.float32, tensor="embeddings.word_embeddings.weight", shards=False):
    """Row i of the table is (i, -i) / 4. Gives the model's own tokeniser."""
    tokenizer = _tokenizer(kind)
    tokenizer.add_special_tokens([token for token in _SPECIAL if "unused" not in token])
    tokenizer.truncation, tokenizer.padding = Truncation(2), Padding(length=4)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(folder / "tokenizer.json")
    own = tokenizer.compile()
    table = (np.arange(own.get_vocab_size())[:, None] * [0.25, -0.25]).astype(dtype)
    others = {"embeddings.position_embeddings.weight": np.ones((9, 2), dtype)}
    if shards:
        save_file({tensor: table}, folder / "second.safetensors")
        index = {"weight_map": {**dict.fromkeys(others, "first.safetensors"), tensor: "second.safetensors"}}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    else:
        save_file({**others, tensor: table}, folder / "model.safetensors")
    return own


def _tokenizer(kind):
    def numbered(tokens):
        return {token: row for row, token in enumerate(dict.fromkeys([*_SPECIAL, *tokens]))}

    if kind == "WordPiece":
        vocab = numbered([*_CHARACTERS, *WORDS, "##ing", *(f"##{single}" for single in _CHARACTERS)])
        tokenizer = Tokenizer(models.WordPiece(vocab))
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.BertPreTokenizer()
        return tokenizer
    if kind == "BPE":
        merges = _merges([f"Ġ{word}" for word in WORDS[:-1]] + list(WORDS[:-1]))
        tokenizer = Tokenizer(models.BPE(numbered([*BYTE_OF, *map("".join, merges)]), merges, byte_level=True))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r" ?\w+| ?\S"))
        return tokenizer
    marked = [f"▁{word}" for word in WORDS]
    if kind == "Unigram":
        vocab = numbered([*marked, "ing", "▁", *_CHARACTERS])
        model = models.Unigram([(token, -3 - row / 50) for token, row in vocab.items()], vocab["[UNK]"])
    else:
        merges = _merges(marked)
        vocab = numbered([*(f"<0x{byte:02X}>" for byte in range(256)), "▁", *_CHARACTERS, *map("".join, merges)])
        model = models.BPE(vocab, merges, unk_token="[UNK]", byte_fallback=True)
    tokenizer = Tokenizer(model)
    tokenizer.piece_normalizer = piece_normalizers.Metaspace()
    tokenizer.pre_tokenizer = pre_tokenizers.Split("▁", "merged_with_next")
    return tokenizer


def _merges(words):
    return list(dict.fromkeys((word[:end], word[end]) for word in words for end in range(1, len(word))))

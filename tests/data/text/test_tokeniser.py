import subprocess
import sys
from collections import Counter

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from archscout.data.text.corpus import prepare_corpus
from archscout.data.text.tokeniser import PADDING_ID, RESERVED_WORDS, UNKNOWN_ID, Tokeniser
from archscout.data.text.words import WordRules, pretokenised_rules
from vector_files import KINDS, search_data, split, write_model

TRAIN = ["the cat sat", "the cats ran!", "the dog sating é"]
UNKNOWN = RESERVED_WORDS[UNKNOWN_ID]


@pytest.fixture(params=KINDS)
def pruned(request, tmp_path):
    own = write_model(tmp_path / "model", request.param)
    return prepare_corpus(search_data(TRAIN), vectors=str(tmp_path / "model"), max_length=99), own


def test_pruning_does_not_change_how_training_texts_are_split(pruned):
    corpus, own = pruned
    for text in TRAIN:
        ids = own.encode(text, padding=None, truncation=None).ids
        expected = [own.id_to_token(token).replace("[UNK]", UNKNOWN) for token in ids]
        assert split(corpus.tokeniser, text) == split(corpus.tokeniser.first(corpus.seen), text) == expected


def test_each_row_is_the_models_vector_for_that_token(pruned):
    corpus, own = pruned
    assert not corpus.vectors[PADDING_ID].any()
    assert (4 * corpus.vectors[2:, 0]).tolist() == [own.token_to_id(word) for word in corpus.tokeniser.words[2:]]


def test_unseen_words_and_emoji_keep_a_row_but_other_scripts_and_unused_entries_do_not(pruned):
    tokeniser = pruned[0].tokeniser
    assert split(tokeniser, "the owl")[-1].endswith("owl")
    assert UNKNOWN not in split(tokeniser, "😀 quiz")
    assert not [word for word in tokeniser.words if "unused" in word or "п" in word]


def test_special_tokens_are_ordinary_text(pruned):
    for text in "[PAD]", "<pad>":
        tokens = split(pruned[0].tokeniser, text)
        assert "".join(tokens).replace("##", "").strip("▁").lower() == text.lower()
        assert len(tokens) > 2


def test_every_cut_keeps_its_ids_and_still_encodes(pruned):
    whole = pruned[0].tokeniser
    for count in [*range(2, 30), *range(30, whole.size, 40)]:
        cut = whole.first(count)
        ids, _, _ = cut.encode([*TRAIN, "owl 😀 猫"])
        assert cut.words == whole.words[:count]
        assert PADDING_ID < ids.min() <= ids.max() < count
        assert len(cut.definition) < len(whole.definition)


def test_the_saved_file_gives_the_same_ids_without_archscout(pruned, tmp_path):
    text, path = "the owl sat on [CLS] mats 猫", tmp_path / "tokenizer.json"
    pruned[0].tokeniser.save(path)
    plain = tokenizers.Tokenizer.from_file(path).compile().encode(text).ids
    assert plain == Tokeniser.load(path).encode([text])[0].tolist() == pruned[0].tokeniser.encode([text])[0].tolist()


def test_texts_are_cut_and_never_empty():
    tokeniser = WordRules().tokeniser(["a", "b"])
    ids, lengths, lost = tokeniser.encode(["a b a b b", "", " \n", "b \ud83d"], 3)
    assert (ids.tolist(), lengths.tolist(), lost) == ([2, 3, 2, 1, 1, 3, 1], [3, 1, 1, 2], 2)
    assert [len(array) for array in tokeniser.encode([], 3)[:2]] == [0, 0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't!", "do n't !"),
        ("it\u2019s Ann's, o'clock", "it 's ann 's , o'clock"),
        ("U.S. $1,000.50--well-made...", "u.s. $ 1,000.50 -- well-made ..."),
        ("cafe\u0301\xa0<pad>", "café < pad >"),
        ("我爱NLPですね ไทย", "我 爱 nlp で す ね ไ ท ย"),
        ("한국어 हिन्दी", "한국어 हिन्दी"),
    ],
)
def test_words_are_split_as_in_a_treebank(text, words):
    rules = WordRules(lower_case=True)
    assert rules.count([[text]]) == Counter(words.split())
    assert split(rules.tokeniser(sorted(set(words.split()))), text) == words.split()


def test_a_very_long_word_is_no_trouble():
    assert WordRules().tokeniser().encode(["a" * 2_000_000 + " b"])[1].tolist() == [2]


@given(st.lists(st.text("aAnt's-.\\|([^$*\xa0\t猫", min_size=1, max_size=5), min_size=1))
def test_pretokenised_text_is_split_at_ascii_spaces_only(words):
    batches = [[" ".join(words)]]
    rules = pretokenised_rules(batches, lower_case=False)
    assert rules.count(batches) == Counter(words)
    assert split(rules.tokeniser(sorted(set(words))), batches[0][0]) == words


def test_what_prediction_imports_is_light():
    heavy = {"huggingface_hub", "pooch", "pyarrow", "ml_dtypes", "keras"}
    code = f"import sys, archscout.data.text.corpus; assert not sys.modules.keys() & {heavy}"
    subprocess.run([sys.executable, "-c", code], check=True)

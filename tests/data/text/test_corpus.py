import gzip
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from archscout.data.datasets import Source, load_search_data
from archscout.data.text import corpus as corpus_module
from archscout.data.text.corpus import prepare_corpus
from archscout.errors import UserError
from vector_files import search_data, split, write_model

pytestmark = pytest.mark.usefixtures("cache")

VECTORS = "the 1 1\n家 5 5\ndon't 6 6\ndazzles 3 3\nshines 2 2\nmess 4 4\n"
DATA = search_data(["The film sings", "the mess", "the film"], ["the shines", "it flops"])


def prepare(data=DATA, **settings):
    return prepare_corpus(data, **{"vectors": "none", "max_length": 32, **settings})


def decoded(corpus, texts):
    words = [word.replace("<unknown token>", "?") for word in corpus.tokeniser.words]
    spans = zip(texts.starts, texts.lengths, strict=True)
    return [" ".join(words[token] for token in texts.tokens[start : start + length]) for start, length in spans]


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "vectors.txt").write_text(VECTORS)
    return str(tmp_path / "vectors.txt")


def test_the_splits_share_one_compact_array():
    corpus = prepare()
    assert decoded(corpus, corpus.train) == ["the film sings", "the mess", "the film"]
    assert decoded(corpus, corpus.validation) == ["the ?", "? ?"]
    assert decoded(corpus, corpus.refit) == decoded(corpus, corpus.train) + decoded(corpus, corpus.validation)
    assert corpus.train.tokens is corpus.refit.tokens
    assert (corpus.train.tokens.dtype, type(corpus.train.tokens.base)) == (np.uint16, np.memmap)
    assert (corpus.pretrained, corpus.vectors_name) == (False, "none")


def test_ids_beyond_sixteen_bits_are_kept():
    corpus = prepare(search_data([" ".join(f"w{n}" for n in range(65_535))]), vocabulary=70_000, max_length=70_000)
    assert corpus.train.tokens.max() == corpus.tokeniser.size - 1 == 65_536


def test_rows_go_to_training_then_validation_then_other_words_with_a_vector(glove):
    corpus = prepare(vectors=glove)
    assert (corpus.tokeniser.words[2:], corpus.seen) == (("the", "film", "sings", "mess", "shines", "dazzles"), 6)
    assert corpus.vectors[[0, 2, 5, 6, 7], 0].tolist() == [0, 1, 4, 2, 3]
    assert split(corpus.tokeniser, "DAZZLES") == ["dazzles"]
    assert "50.0% of the distinct tokens in training and 57.1% of their occurrences" in corpus.notes[0]


def test_cased_vectors_keep_case(tmp_path):
    (tmp_path / "cased.txt").write_text("the 1\nThe 2\nParis 3\n")
    corpus = prepare(vectors=str(tmp_path / "cased.txt"))
    assert corpus.vectors[corpus.tokeniser.encode(["the The Paris"])[0], 0].tolist() == [1, 2, 3]


def test_each_script_of_the_text_gets_its_share_of_the_unseen_rows(tmp_path):
    words = [*(f"w{n}" for n in range(30)), *"猫狗鸟鱼马"]
    (tmp_path / "mixed.txt").write_text("".join(f"{word} 1\n" for word in words))
    corpus = prepare(search_data(["猫" * 20 + " a"]), vectors=str(tmp_path / "mixed.txt"), vocabulary=10)
    assert corpus.tokeniser.words[corpus.seen :] == (*"狗鸟鱼马", "w0", "w1")


def test_a_full_vocabulary_loses_the_rarest_and_says_so(glove):
    corpus = prepare(vectors=glove, vocabulary=4)
    assert (corpus.tokeniser.words[2:], corpus.seen, len(corpus.vectors)) == (("the", "film"), 4, 4)
    assert "leaves out the 2 rarest training tokens, 28.57% of the text" in corpus.notes[1]


def test_min_count_drops_rare_words_that_have_no_vector(glove):
    assert prepare(min_count=2).tokeniser.words[2:] == ("the", "film")
    assert prepare(min_count=2, vectors=glove).tokeniser.words[2:5] == ("the", "film", "mess")


def test_a_large_set_chooses_its_vocabulary_on_a_sample_but_encodes_all(monkeypatch):
    monkeypatch.setattr(corpus_module, "_SAMPLE_CHARACTERS", 40)
    corpus = prepare(search_data([f"w{n}" for n in range(100, 200)]))
    assert (len(corpus.train), corpus.tokeniser.size) == (100, 12)


def test_random_rows_follow_the_seed_and_the_scale_of_the_table(tmp_path):
    table = prepare(seed=1).vectors
    assert (table.shape, table.dtype, table[0].any()) == ((6, 300), np.float32, False)
    assert -0.25 <= table.min() < -0.24 < 0.24 < table.max() <= 0.25
    assert np.array_equal(table, prepare(seed=1).vectors)
    assert not np.array_equal(table, prepare(seed=2).vectors)
    (tmp_path / "small.txt").write_text("the" + " 0.01 -0.01" * 200)
    assert prepare(vectors=str(tmp_path / "small.txt")).vectors[3:].std() == pytest.approx(0.01, rel=0.1)


def test_long_texts_lose_their_tail_and_the_user_is_told():
    corpus = prepare(max_length=2)
    assert decoded(corpus, corpus.refit)[0] == "the film"
    assert corpus.notes[1:] == ["A maximum length of 2 cuts off 14.29% of training tokens."]
    assert prepare(max_length=3).notes[1:] == []


def test_repeats_of_a_text_with_its_label_can_be_dropped():
    data = search_data(["a", "b", "a", "a", ""], ["a", "a"], labels=[0, 0, 0, 1, 0], added=["b", "a b", "a b"])
    corpus = prepare(data, repeats=False)
    assert (decoded(corpus, corpus.train), corpus.train.labels.tolist()) == (["a", "b", "a", "?"], [0, 0, 1, 0])
    assert decoded(corpus, corpus.refit) == ["a", "b", "a", "?", "a b"]
    assert decoded(corpus, corpus.validation) == ["a", "a"]
    assert len(prepare(data).refit) == 8


def test_shares_keep_a_seeded_part_that_is_never_empty():
    def kept(**settings):
        corpus = prepare(search_data([f"w{n}" for n in range(40)], ["a", "b", "c"]), **settings)
        return decoded(corpus, corpus.train), len(corpus.validation), corpus.tokeniser.size

    train, validation, size = kept(train_share=0.25, validation_share=1e-9)
    assert (len(train), validation, size) == (10, 1, 12)
    assert train == kept(train_share=0.25)[0] != kept(train_share=0.25, seed=1)[0]


@pytest.mark.parametrize("bad", [{"train_share": 0}, {"validation_share": 1.5}, {"max_length": 0}, {"vocabulary": 2}])
def test_settings_out_of_range_are_refused(bad):
    with pytest.raises(UserError, match="must be"):
        prepare(**bad)


def test_a_second_call_reads_no_text(tmp_path):
    write_model(tmp_path / "model")
    first = prepare(vectors=str(tmp_path / "model"))
    unreadable = replace(DATA.train, read_store=None)
    again = prepare(replace(DATA, train=unreadable), vectors=first.vectors_name, seed=5, max_length=99, repeats=False)
    assert (again.tokeniser, again.notes, again.seen) == (first.tokeniser, first.notes, first.seen)
    assert decoded(again, again.refit) == decoded(first, first.refit)


def test_the_cache_is_private_and_follows_the_vector_file(glove, tmp_path, cache):
    prepare(vectors=glove)
    (tmp_path / "vectors.txt").write_text(VECTORS.replace("the 1", "the 9"))
    assert prepare(vectors=glove).vectors[2, 0] == 9
    assert {entry.stat().st_mode & 0o777 for entry in cache.glob("tokens/[!.]*")} == {0o700}


@pytest.mark.parametrize("name", ["tokens.bin", "arrays.npz"])
@pytest.mark.parametrize("kept_bytes", [0, 6])
def test_a_damaged_cache_is_rebuilt(cache, name, kept_bytes):
    expected = prepare().train.tokens.tolist()
    (file,) = cache.glob(f"tokens/*/{name}")
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert prepare().train.tokens.tolist() == expected


def test_callers_at_the_same_time_tokenise_once(monkeypatch):
    calls, write = [], corpus_module.write_tokens
    monkeypatch.setattr(corpus_module, "write_tokens", lambda *given: calls.append(1) or write(*given))
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: prepare().tokeniser, range(3)))) == len(calls) == 1


def test_a_cache_that_cannot_be_written_names_the_cure(cache):
    cache.write_text("a file where the folder should be")
    with pytest.raises(UserError, match="ARCHSCOUT_CACHE"):
        prepare()


def test_raw_text_suits_a_model_of_pretokenised_text():
    cased = prepare(search_data(["Great Mr. Toad movie ! -LRB- do n't"], pretokenised=True)).tokeniser
    assert split(cased, "Great movie! Mr. Toad don't") == ["Great", "movie", "!", "Mr.", "Toad", "do", "n't"]
    uncased = prepare(search_data(["great movie !"], pretokenised=True)).tokeniser
    assert split(uncased, "Great movie!") == ["great", "movie", "!"]


def test_the_test_split_has_no_effect(tiny_data):
    (tiny_data / "glove/glove.840B.300d.sst.txt.gz").write_bytes(gzip.compress(VECTORS.encode()))
    before = prepare(load_search_data(Source("sst")), vectors=None)
    assert before.tokeniser.words.index("dazzles") >= before.seen
    (tiny_data / "sst/test.txt").write_text("(0 (0 other) (0 words))\n")
    after = prepare(load_search_data(Source("sst")), vectors=None)
    assert after.tokeniser == before.tokeniser
    assert np.array_equal(after.vectors, before.vectors)


def test_real_sst_keeps_its_own_tokens_and_is_well_covered_by_glove(real_data):
    data = load_search_data(Source("sst"))
    corpus = prepare(data, vectors=None, max_length=64)
    assert (len(corpus.train), corpus.train.lengths.max(), corpus.seen - 2) == (318_582, 52, 18_280)
    assert decoded(corpus, corpus.train) == data.train.items()
    assert corpus.vectors[corpus.tokeniser.words.index(",")][:2] == pytest.approx([-0.082752, 0.67204])
    assert (np.abs(corpus.vectors).max(axis=1) > 0.25)[corpus.train.tokens].mean() > 0.98

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file

from archscout.data.text.corpus import fetch_vectors, prepare_corpus
from archscout.data.text.vectors import ENGLISH_MODEL, MULTILINGUAL_MODEL, check_vectors, is_vector_path
from archscout.errors import UserError
from vector_files import search_data, split, write_model

pytestmark = [
    pytest.mark.usefixtures("cache"),
    pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning"),
]
DATA = search_data(["the cat sat"])


def prepare(vectors, data=DATA):
    return prepare_corpus(data, vectors=str(vectors), max_length=32)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on the loopback address that serves the models in `hub.folder`, and an empty cache of it."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.asked.append(self.path)
            model, _, name = self.path[1:].partition("/resolve/main/")
            file = server.folder / model / name
            content = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if content else 404)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound" if file.parent.is_dir() else "RepoNotFound")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        def do_GET(self):
            self.do_HEAD()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.asked = tmp_path / "hub", []
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "form",
    [
        {"dtype": np.float16, "tensor": "transformer.wte.weight"},
        {"dtype": ml_dtypes.bfloat16, "tensor": "model.embed_tokens.weight", "shards": True},
        {"tensor": "shared.weight"},
    ],
)
def test_the_table_is_found_in_every_usual_form(tmp_path, monkeypatch, form):
    own = write_model(tmp_path / "model", **form)
    monkeypatch.chdir(tmp_path)
    corpus = prepare("model")
    assert (corpus.vectors_name, corpus.pretrained, corpus.vectors.dtype) == (str(tmp_path / "model"), True, np.float32)
    for word, own_word in ("cat", "cat"), ("<unknown token>", "[UNK]"):
        assert 4 * corpus.vectors[corpus.tokeniser.words.index(word), 0] == own.token_to_id(own_word)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda weights: weights.rename(weights.with_name("pytorch_model.bin")), r"has no model\.safetensors"),
        (lambda weights: weights.with_name("tokenizer.json").unlink(), r"has no tokenizer\.json"),
        (lambda weights: weights.with_name("tokenizer.json").write_text("{}"), r"Cannot read .*tokenizer\.json"),
        (lambda weights: weights.write_bytes(weights.read_bytes()[:-9]), r"Cannot read .*model\.safetensors"),
        (lambda weights: save_file({"conv.weight": np.ones((99, 2))}, weights), "no token table"),
        (lambda weights: save_file({"wte.weight": np.ones((9, 2))}, weights), "more tokens than"),
        (lambda weights: save_file({"wte.weight": np.ones((999, 2), np.int8)}, weights), "floating-point"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_with_the_cure(tmp_path, damage, message):
    write_model(tmp_path / "model")
    damage(tmp_path / "model/model.safetensors")
    with pytest.raises(UserError, match=f"{message}.*--vectors none"):
        prepare(tmp_path / "model")


def test_vectors_that_cover_nothing_are_refused(tmp_path):
    (tmp_path / "vectors.txt").write_text("dog 1 2\n")
    with pytest.raises(UserError, match="none of the data's words"):
        prepare(tmp_path / "vectors.txt")


def test_only_the_needed_shard_is_downloaded_and_only_once(hub):
    write_model(hub.folder / "owner/model", shards=True)
    fetch_vectors(DATA, "owner/model")
    assert not [path for path in hub.asked if "first" in path]
    hub.asked.clear()
    assert prepare("owner/model").vectors_name == "owner/model"
    assert hub.asked == []


@pytest.mark.parametrize(("text", "model"), [("the cat sat", ENGLISH_MODEL), ("пёс", MULTILINGUAL_MODEL)])
def test_auto_follows_the_language_and_says_so(hub, cache, text, model):
    write_model(hub.folder / model)
    corpus = prepare("auto", search_data([text]))
    assert corpus.vectors_name == model
    assert f"English, so the vectors are those of {model}" in corpus.notes[0]
    prepare(model, search_data([text]))
    assert len(list(cache.glob("tokens/*/tokens.bin"))) == 1


def test_a_missing_model_names_the_way_out(hub):
    with pytest.raises(UserError, match=r"owner/absent is neither a path here nor a model.*--vectors none"):
        fetch_vectors(DATA, "owner/absent")


def test_offline_names_the_way_out(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"offline mode.*--vectors none"):
        fetch_vectors(DATA, "auto")
    assert hub.asked == []


@pytest.mark.parametrize("name", ["glvoe", "non", "", "absent.txt", "./absent", "/absent/model", "a/b/c", "~nobody9/x"])
def test_a_bad_name_is_refused_at_once(name):
    with pytest.raises(UserError, match="no vectors named"):
        check_vectors(name)


def test_a_path_is_told_from_a_keyword_and_a_hub_name(tmp_path):
    (tmp_path / "models/mine").mkdir(parents=True)
    (tmp_path / "glove").mkdir()
    assert all(is_vector_path(name, tmp_path) for name in ("models/mine", "v.txt", "data/v.txt.gz", "../x", "~/x"))
    assert not any(is_vector_path(name, tmp_path) for name in ("glove", "None", "gpt2", ENGLISH_MODEL))


def test_the_extract_is_named_as_one_serves_its_own_set_and_gives_way_to_the_full_file(tiny_data):
    (tiny_data / "glove/extract.txt.gz").write_bytes(gzip.compress(b"the 1 1"))
    data = search_data(["the cat"], extract="glove/extract.txt.gz")
    assert "is an extract" in prepare("glove", data).notes[0]
    with pytest.raises(UserError, match=r"(?s)Could not download no-mirror/glove\.840B\.300d\.zip.*--vectors none"):
        fetch_vectors(DATA, "glove")
    (tiny_data / "glove/glove.840B.300d.txt").write_text("the 2 2")
    assert "glove.840B.300d.txt cover" in prepare("GloVe", data).notes[0]


def test_the_real_english_model():
    data = search_data(["The film was wonderful.", "A dull, plodding film."])
    try:
        fetch_vectors(data, "auto")
    except UserError as error:
        pytest.skip(f"needs the Hugging Face hub: {error}")
    corpus = prepare("auto", data)
    assert split(corpus.tokeniser, "Marvelous [PAD] don't") == ["marvelous", "[", "pad", "]", "don", "'", "t"]
    wonderful, marvelous, tractor = corpus.vectors[corpus.tokeniser.encode(["wonderful marvelous tractor"])[0]]
    assert len(wonderful) == 384
    assert wonderful @ marvelous > 2 * abs(wonderful @ tractor)

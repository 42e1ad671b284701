import gzip
import zipfile

import pytest

from archscout.data.text.glove import look_up
from archscout.data.textfile import TextFile
from archscout.errors import UserError

TEXT = "café 0.5 -1\ndog 2 2.5e-1\nunused 7 7\n"
EXPECTED = {"café": [0.5, -1], "dog": [2, 0.25]}


def load(path, words=("café", "dog", "absent")):
    return {word: vector.tolist() for word, vector in look_up(TextFile(path), words).items()}


@pytest.fixture
def write(tmp_path):
    def write(text, name="vectors.txt"):
        path = tmp_path / name
        if path.suffix == ".zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("__MACOSX/._vectors.txt", "")
                archive.writestr("vectors.txt", text)
        else:
            path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
        return path

    return write


@pytest.mark.parametrize("name", ["v.txt", "v.txt.gz", "v.zip"])
@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT,
        "3 2\n" + TEXT,
        "\ufeff3 2 \r\n" + TEXT.replace("\n", " \r\n"),
        "\n" + TEXT.replace("\n", "\n \n").strip(),
        TEXT.replace(" ", "\t"),
        "dog days 9 9\ndog\xa0days 9 9\n" + TEXT,
        TEXT + "dog 9 9\n",
        TEXT + "unread 1 oops 3\n",
    ],
)
def test_every_container_and_form_gives_the_same_vectors(write, name, text):
    assert load(write(text, name)) == EXPECTED


@pytest.mark.parametrize("line", ["dog", "dog 1", "dog 1 2 3", "dog 1 x", "dog 1 nan", "dog -inf 1", "dog 1 1e60"])
def test_a_bad_line_that_is_used_is_named(write, line):
    with pytest.raises(UserError, match=r"vectors\.txt, line 3: "):
        load(write(f"café 1 2\n\n{line}\n"))


@pytest.mark.parametrize(("text", "message"), [("\n", "is empty"), ("dog,1,2\n", "line 1: expected a word")])
def test_a_file_that_gives_no_vectors_is_refused(write, text, message):
    with pytest.raises(UserError, match=message):
        load(write(text))


@pytest.mark.parametrize("name", ["v.txt.gz", "v.zip"])
def test_a_truncated_container_is_refused(write, name):
    path = write(TEXT, name)
    path.write_bytes(path.read_bytes()[:-25])
    with pytest.raises(UserError, match="damaged or incomplete"):
        load(path)


def test_a_zip_of_several_files_is_not_guessed_at(write):
    path = write(TEXT, "v.zip")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("wider.txt", "dog 1 2 3")
    with pytest.raises(UserError, match=r"holds 2 files.*wider\.txt"):
        load(path)


def test_words_are_tried_as_typed_then_unescaped_then_in_another_case(write):
    path = write("it 1\nIt 2\n( 3\n) 4\n-RRB- 5\nand/or 6\nAnd/or 7\nRome 8\n")
    words = ["It", "IT", "-LRB-", "-RRB-", "And\\/or", "AND\\/OR", "rome"]
    assert load(path, words) == dict(zip(words, [[2], [1], [3], [5], [7], [6], [8]], strict=True))

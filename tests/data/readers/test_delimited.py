import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from archscout.data.limits import MOST_TEXT_CHARACTERS
from archscout.data.readers import Columns, read_labelled
from archscout.data.readers.table import CHUNK_CHARACTERS, CHUNK_ROWS
from archscout.errors import UserError

PAIRS = [
    ("Warm, funny; a joy", "pos"),
    ('She said "never again"', "neg"),
    ("One line\nand another", "pos"),
    ("The café was cold", "neg"),
    ("A back\\slash, C:\\new", "pos"),
    ("Dull from the start", "neg"),
]


def spelled(rows, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


HEADER = ("text", "label")
CLEAN = spelled([HEADER, *PAIRS])
SPELLINGS = {
    "clean": CLEAN,
    "no header": spelled(PAIRS),
    "unusual header": spelled([("Meinung", "Urteil"), *PAIRS]),
    "header of numbers": spelled([(0, 1), *PAIRS]),
    "semicolons": spelled([HEADER, *PAIRS], delimiter=";"),
    "semicolons and no header": spelled(PAIRS, delimiter=";"),
    "tabs": spelled([HEADER, *PAIRS], delimiter="\t"),
    "pipes": spelled([HEADER, *PAIRS], delimiter="|"),
    "sep line": "sep=;\n" + spelled([HEADER, *PAIRS], delimiter=";"),
    "all quoted": spelled([HEADER, *PAIRS], quoting=csv.QUOTE_ALL),
    "spaces before quotes": spelled([HEADER, *PAIRS], quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "titles": "Reviews\nExported:,2 May\n\n" + CLEAN,
    "padded title": "Feedback,\n,\n" + CLEAN,
    "title and unusual header": spelled([("Our export",), ("Meinung", "Urteil"), *PAIRS]),
    "long title and unusual header": spelled([("Exported:", "2 May"), ("Meinung", "Urteil"), *PAIRS]),
    "empty rows": spelled([(), HEADER, (), *PAIRS[:3], ("", ""), (" ", "", ""), *PAIRS[3:], ()]),
    "empty columns": spelled([(*row, "", "") for row in (HEADER, *PAIRS)]),
    "delimiter after each row": spelled([HEADER, *[(*pair, "") for pair in PAIRS]]),
    "delimiter after the header": spelled([(*HEADER, ""), *PAIRS]),
    "joined files": spelled([HEADER, *PAIRS[:3]]) + "\ufeff" + spelled([HEADER, *PAIRS[3:]]),
    "untidy names": spelled([(" Text ", "LABEL"), *PAIRS]),
    "index": spelled([("", *HEADER), *[(number, *pair) for number, pair in enumerate(PAIRS)]]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_same_examples(name, write, read):
    assert read(write(SPELLINGS[name])) == PAIRS


def test_gzip_and_upper_case_extensions(write, read):
    assert read(write(gzip.compress(CLEAN.encode()), "DATA.CSV.GZ")) == PAIRS
    with pytest.raises(UserError, match="damaged or incomplete"):
        read(write(gzip.compress(CLEAN.encode())[:-20], "cut.csv.gz"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(encoding, write, read):
    path = write(CLEAN.encode(encoding))
    with pytest.raises(UserError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding) == PAIRS


def test_utf_16_that_is_also_valid_utf_8_is_refused(write, read):
    with pytest.raises(UserError, match="UTF-16"):
        read(write("text,label\ngood film,pos\n".encode("utf-16-le")))


def test_an_unknown_encoding_is_refused(write, read):
    with pytest.raises(UserError, match="--encoding hex is not known"):
        read(write(CLEAN), encoding="hex")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Good, mostly,pos", "has 3 cells and the table has 2.*comma"),
        ("Broken in\ntwo,pos", "has 1 cell and the table has 2.*line break"),
        ('"Never closed,pos', "quote that is not closed"),
        ('"Great" they said,pos', "quote that is not closed"),
        ('"Stray quote,pos\nin between,neg\nit measures 5",pos', "look like 3 rows"),
    ],
)
def test_a_damaged_row_is_named_by_its_line(row, cause, write, read):
    with pytest.raises(UserError, match=f"line 9: .*{cause}"):
        read(write(f"{CLEAN}{row}\nThe last one,neg\n"))


def test_lines_of_prose_are_not_taken_for_swallowed_rows(write, read):
    assert read(write(f'{CLEAN}"Asked,pos\nwell, pos",pos\n'))[-1] == ("Asked,pos\nwell, pos", "pos")
    assert len(read(write('no,"Tea?\nno, thanks"\nno,not now\nyes,of course\nyes,by all means\nno,not ever\n'))) == 5


def test_a_stray_comma_is_not_hidden_by_an_empty_last_column(write, read):
    with pytest.raises(UserError, match="line 4: the row has 4 cells"):
        read(write("text,label,remark\ngood film,pos,\nbad film,neg,\nfine, really,pos,\nso dull,neg,\n"))


@pytest.mark.parametrize("rows_before", [2, CHUNK_ROWS + 1])
@pytest.mark.parametrize("texts", [['"Opened only', "plain"], ['"Wow" he said', "plain"], ['"Opened', 'closed 5"']])
def test_stray_quotes_in_tsv_are_characters(texts, rows_before, write, read):
    pairs = [(text, "a") for text in [f"text {number}" for number in range(rows_before)] + texts]
    assert read(write("".join(f"{label}\t{text}\n" for text, label in [HEADER, *pairs]), "data.tsv")) == pairs


def test_a_quoted_tsv_with_an_open_quote_is_refused(write, read):
    content = spelled([HEADER, *PAIRS], delimiter="\t", quoting=csv.QUOTE_ALL) + '"never closed\tpos\n'
    with pytest.raises(UserError, match="line 9"):
        read(write(content, "data.tsv"))


def test_labels_stay_as_typed_and_what_is_missing_is_counted(write, read):
    labels = ["10", "2", "007", "NA", "None", "true", "1.0"]
    pairs = read(write(spelled([HEADER, *[("some text", f" {label} ") for label in labels], ("lost", ""), ("", "2")])))
    assert pairs == [*[("some text", label) for label in labels], ("", "2")]
    assert "no label: 1." in read.notes
    assert "kept: 1." in read.notes


def test_escaped_line_breaks_of_the_published_sets(write, read):
    pairs = read(write('"1","A title","one\\ntwo \\""three\\"""\n"1","Next title","back\\slash here"\n'))
    assert pairs == [('A title one two \\"three\\"', "1"), ("Next title back\\slash here", "1")]


def test_chunks_are_bounded_and_cells_are_limited(write, read):
    path = write(spelled([HEADER, *[("word " * 200_000, "a")] * 6, *[("short one", "b")] * (CHUNK_ROWS + 5)]))
    chunks = list(read_labelled(path, Columns()).chunks())
    assert max(len(chunk.items) for chunk in chunks) <= CHUNK_ROWS
    assert max(sum(map(len, chunk.items[:-1])) for chunk in chunks) < CHUNK_CHARACTERS
    with pytest.raises(UserError, match="line 2: a cell has more than"):
        read(write(f"text,label\n{'x' * (MOST_TEXT_CHARACTERS + 1)},a\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no examples"),
        ("text,label\n", "no examples"),
        ("text\nall alone\n", "only one column"),
        ("text,label\n,a\n", "no row has a text"),
        ("text,label\na,\n", "no row has a label"),
    ],
)
def test_files_without_examples(content, message, write, read):
    with pytest.raises(UserError, match=message):
        read(write(content))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('ab ,;|"\n\\é字'), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_wrote_comes_back(write, read, texts, delimiter):
    pairs = [(text, f"class {number % 2}") for number, text in enumerate([*texts, "a"])]
    assert read(write(spelled([HEADER, *pairs], delimiter=delimiter))) == pairs

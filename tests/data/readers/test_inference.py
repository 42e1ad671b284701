import pytest

from archscout.data.readers import Columns, read_labelled
from archscout.data.readers.table import CHUNK_ROWS
from archscout.errors import UserError

CELLS = {
    "counter": lambda row: row + 1,
    "user": lambda row: 100 + row % 7,
    "prose": lambda row: f"this is what somebody wrote in row {row}",
    "heading": lambda row: f"a heading for {row}",
    "kind": lambda row: ("red", "green", "blue")[row % 3],
    "stars": lambda row: row % 5 + 1,
    "constant": lambda row: "web",
    "day": lambda row: f"2024-05-0{row % 4 + 1}",
    "word": lambda row: f"name{chr(97 + row % 26)}{chr(97 + row // 26)}",
    "chinese": lambda row: "这部电影很好看" + chr(0x4E00 + row),
    "chinese_kind": lambda row: ("体育新闻报道", "财经新闻报道")[row % 2],
    "template": lambda row: f"one of the few templates {row % 9}",
}


def table(header, kinds, rows=60):
    lines = [",".join(str(CELLS[kind](row)) for kind in kinds.split()) for row in range(rows)]
    return "\n".join([header, *lines] if header else lines)


@pytest.mark.parametrize(
    ("header", "kinds", "text", "label"),
    [
        ("id,Review,Sentiment,stars_given", "counter prose kind stars", ("Review",), "Sentiment"),
        ("user_id,wording,colour", "user prose kind", ("wording",), "colour"),
        ("Class Index,Title,Description", "stars heading prose", ("Title", "Description"), "Class Index"),
        ("reviewText,reviewerName,overall", "prose heading stars", ("reviewText",), "overall"),
        ("sentence,label,label_text", "prose stars kind", ("sentence",), "label"),
        ("source,when,wording,colour", "constant day prose kind", ("wording",), "colour"),
        ("When,What did you think?,How was it?", "day prose kind", ("What did you think?",), "How was it?"),
        ("surname,origin", "word kind", ("surname",), "origin"),
        ("", "counter kind heading prose", ("3", "4"), "2"),
        ("", "chinese_kind chinese", ("2",), "1"),
        ("", "template kind", ("1",), "2"),
    ],
)
def test_columns_are_inferred_and_said(header, kinds, text, label, write, read):
    assert len(read(write(table(header, kinds)))) == 60
    assert read.columns == Columns(text, label)
    assert "The text is column" in read.notes


@pytest.mark.parametrize(
    ("header", "kinds", "message"),
    [
        ("text,topic,sentiment", "prose kind stars", "'topic', 'sentiment' could be the label.*--label"),
        ("first,second,label", "prose heading kind", "'first', 'second' could be the text.*--text"),
        ("", "stars kind prose", r"1, 2 could be the label.*--label.*2 \('red'\)"),
        ("text,user_id", "prose user", "no column looks like the label.*'text', 'user_id'"),
        ("when,label", "day kind", "no column looks like the text"),
        ("", "counter prose", "no column looks like the label"),
        ("text,label,Label", "prose kind stars", "could be the label"),
    ],
)
def test_ambiguity_lists_the_columns_and_names_the_option(header, kinds, message, write, read):
    with pytest.raises(UserError, match=message):
        read(write(table(header, kinds)))


def test_columns_are_named_in_any_case_or_by_number(write, read):
    path = write(table("Who, First ,Second,a,b", "user prose heading kind stars"))
    reader = read_labelled(path, Columns(("SECOND", "2"), " A ", "who"))
    chunk = next(reader.chunks())
    assert reader.columns == Columns(("Second", "First"), "a", "Who")
    assert chunk.items[1] == "a heading for 1 this is what somebody wrote in row 1"
    assert chunk.groups[:2] == ["100", "101"]
    with pytest.raises(UserError, match=r"no column 'c' for --label.*'Who', 'First'"):
        read(path, text=("first",), label="c")
    with pytest.raises(UserError, match="both --text and --label"):
        read(path, text=("first",), label="2")


def test_a_file_sorted_by_class_is_read_past_its_first_class(write, read):
    rows = [f"web,{row // (CHUNK_ROWS + 1)},the text of this row {row}" for row in range(CHUNK_ROWS + 50)]
    read(write("\n".join(rows)))
    assert read.columns == Columns(("3",), "2")


def test_long_intent_names_are_not_taken_for_short_messages(write, read):
    letters = "abcdefghijklmnopqrst"
    intents = [f"card payment was declined because of {first}{second}" for first in letters for second in letters]
    pairs = [(f"hi {intent[-2:]}{turn}", intent) for turn in "xyz" for intent in intents]
    assert read(write("\n".join(map(",".join, pairs)))) == pairs


@pytest.mark.parametrize("first", ["question,what now", "rare,This class comes only once."])
def test_a_first_example_is_not_taken_for_a_header(first, write, read):
    rows = [first, *[f"{label},words of row {row}" for row, label in enumerate(["question", "answer"] * 20)]]
    assert len(read(write("\n".join(rows)))) == 41


@pytest.mark.parametrize("label", ["n/a", ""])
def test_a_first_example_with_an_odd_label_is_not_a_header(label, write, read):
    pairs = read(
        write("\n".join([f"{label},the very first words", *[f"{row % 2},words of row {row}" for row in range(9)]]))
    )
    assert len(pairs) == 9 + bool(label)
    assert "header" not in read.notes


def test_the_training_columns_are_preferred_where_they_fit(write, read):
    like = Columns(("second",), "b")
    read(write(table("first,second,a,b", "prose heading kind stars")), like=like)
    assert read.columns == like
    read(write(table("text,label", "prose kind")), like=like)
    assert read.columns == Columns(("text",), "label")
    read(write(table("", "kind prose")), like=Columns(("1",), "2"))
    assert read.columns == Columns(("2",), "1")


def test_known_labels_find_the_label_column(write, read):
    read(write(table("text,label,name", "prose stars kind")), known_labels=["red", "green", "blue"])
    assert read.columns.label == "name"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "one", "labels": ["a"]}\n{"text": "two", "labels": ["a", "b"]}'),
        ("a.txt", "__label__a one\n__label__a __label__b two"),
        ("a.csv", "text,label\none,a\ntwo,b\nthree,a|b"),
        ("a.csv", "text,label\none,a\ntwo,b|c\nthree,a|b"),
        ("a.csv", 'text,label\none,a\ntwo,b\nthree,"a, b"'),
        ("a.csv", "text,label\none,\"['a', 'b']\"\ntwo,\"['c', 'd']\""),
        ("a.csv", "text,rude,angry\nno 1,1,1\nno 2,0,1\nno 3,0,0\nno 4,1,0"),
    ],
)
def test_multi_label_data_is_refused_by_name(name, content, write, read):
    with pytest.raises(UserError, match="multi-label"):
        read(write(content, name))


def test_labels_may_hold_separators(write, read):
    pairs = read(write('text,label\none,"Food, drink"\ntwo,Food\nthree,sport|golf\nfour,"[0, 5]"'))
    assert [label for _, label in pairs] == ["Food, drink", "Food", "sport|golf", "[0, 5]"]


@pytest.mark.parametrize(
    ("file", "rows", "classes", "text"),
    [
        ("ag_news_csv/train_sample.csv", 4000, 4, "23"),
        ("dbpedia_csv/sample.csv", 7500, 14, "23"),
        ("yelp_review_full_csv/train_sample.csv", 5000, 5, "2"),
        ("amazon_review_full_csv/train_sample.csv", 5000, 5, "23"),
        ("yahoo_answers_csv/train_sample.csv", 5, 4, "234"),
        ("sogou_news_csv/sample.csv", 2, 2, "23"),
    ],
)
def test_the_published_sets_need_no_options(file, rows, classes, text, real_data, read):
    pairs = read(real_data / file)
    assert (len(pairs), len({label for _, label in pairs})) == (rows, classes)
    assert read.columns == Columns(tuple(text), "1")

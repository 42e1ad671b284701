import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archscout.data.named.trees import read_trees
from archscout.data.textfile import TextFile
from archscout.errors import UserError

labels = st.integers(0, 4)
words = st.text(st.sampled_from("aZ4é\\/-\xa0\u2028\x85"), min_size=1, max_size=4)
trees = st.recursive(
    st.tuples(labels, words), lambda nodes: st.tuples(labels, st.lists(nodes, min_size=1, max_size=3)), max_leaves=8
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("trees") / "trees.txt"

    def read(content, phrases=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(label, text.split(" ")) for text, label in read_trees(TextFile(path), phrases=phrases)]

    return read


def bracketed(tree):
    label, content = tree
    return f"({label} {content if isinstance(content, str) else ' '.join(map(bracketed, content))})"


def nodes(tree):
    label, content = tree
    if isinstance(content, str):
        return [(label, [content])]
    children = [nodes(child) for child in content]
    return [(label, [word for child in children for word in child[0][1]]), *(n for child in children for n in child)]


@given(st.lists(trees, min_size=1, max_size=3))
def test_trees_round_trip(read, forest):
    text = "\n".join(map(bracketed, forest))
    assert read(text) == [node for tree in forest for node in nodes(tree)]
    assert read(text, phrases=False) == [nodes(tree)[0] for tree in forest]


@settings(max_examples=300)
@given(trees, st.integers(0, 60), st.integers(0, 3), st.sampled_from([b"(", b")", b" ", b"\n", b"7", b"\xff", b""]))
def test_a_damaged_tree_is_read_whole_or_refused(read, tree, position, removed, inserted):
    text = bracketed(tree).encode()
    damaged = text[:position] + inserted + text[position + removed :]
    try:
        found = read(damaged)
    except UserError:
        return
    assert len(found) == damaged.count(b"(") == damaged.count(b")")
    assert all(all(texts) and 0 <= label <= 4 for label, texts in found)


@pytest.mark.parametrize(
    "line",
    ["(2 a", "(2 a))", "(2)", "(5 a)", "(a)", "a", ")", "(2 a b)", "(2 a) (2 b)", "(2 a (2 b))", "(2 (2 a) b)"],
)
def test_a_malformed_tree_is_refused_by_file_and_line(read, line):
    with pytest.raises(UserError, match=r"trees\.txt, line 3: "):
        read(f"(2 fine)\n\n{line}\n")


def test_depth_is_not_limited_by_recursion(read):
    assert len(read("(2 " * 5000 + "deep" + ")" * 5000)) == 5000


def test_the_way_a_file_was_saved_does_not_matter(read):
    assert read("\ufeff(3 (2 a)  (4 b) ) \r\n\r\n  (1 c)") == [(3, ["a", "b"]), (2, ["a"]), (4, ["b"]), (1, ["c"])]


def test_another_encoding_is_refused(read):
    with pytest.raises(UserError, match="not UTF-8"):
        read("(2 é)".encode("cp1252"))

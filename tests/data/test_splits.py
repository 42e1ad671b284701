import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from archscout.data.splits import hash_groups, hash_texts, split_rows


def split(texts, labels, groups=None, test=True):
    hashes = hash_texts(texts), hash_groups(groups or [""] * len(texts))
    return split_rows(np.arange(len(texts)), np.array(labels, np.int32), *hashes, validation=True, test=test)


def distinct(count):
    return [f"text {number}" for number in range(count)]


def class_counts(labels, splits):
    labels = np.array(labels)
    return {name: np.bincount(labels[rows], minlength=labels.max() + 1).tolist() for name, rows in splits.items()}


tables = st.lists(
    st.tuples(st.text("aAb cd\n", max_size=4), st.integers(0, 4), st.sampled_from(["", "", "", "", *"uvwxyz"])),
    min_size=1,
    max_size=60,
)


@settings(max_examples=150)
@given(tables)
def test_every_row_is_in_one_split_with_its_duplicates_and_its_group(table):
    texts, labels, groups = map(list, zip(*table, strict=True))
    splits = split(texts, labels, groups)
    assert sorted(np.concatenate(list(splits.values()))) == list(range(len(table)))
    assert {labels[row] for row in splits["train"]} == set(labels)
    home = {}
    for name, rows in splits.items():
        for row in rows:
            assert home.setdefault("".join(texts[row].lower().split()), name) == name
            assert not groups[row] or home.setdefault(groups[row], name) == name


@given(tables, st.randoms())
def test_row_order_does_not_matter(table, random):
    def contents(table):
        splits = split(*map(list, zip(*table, strict=True)))
        return {name: sorted(table[row] for row in rows) for name, rows in splits.items()}

    assert contents(table) == contents(random.sample(table, len(table)))


def test_each_class_is_split_in_proportion():
    labels = [0] * 900 + [1] * 75 + [2] * 25
    assert class_counts(labels, split(distinct(1000), labels)) == {
        "train": [576, 48, 16],
        "validation": [144, 12, 4],
        "test": [180, 15, 5],
    }


def test_a_rare_class_goes_first_to_training_then_to_validation_then_to_the_test():
    labels = [0, 1, 1, 2, 2, 2] + [3] * 100
    counts = class_counts(labels, split(distinct(106), labels))
    assert [counts[name][:3] for name in ("train", "validation", "test")] == [[1, 1, 1], [0, 1, 1], [0, 0, 1]]


def test_validation_stops_growing_at_ten_thousand():
    splits = split(distinct(70_000), [0, 1] * 35_000)
    assert (len(splits["validation"]), len(splits["test"])) == (10_000, 14_000)


def test_a_much_repeated_text_stays_in_training_without_draining_its_class():
    labels = [0] * 1100 + [1] * 100
    counts = class_counts(labels, split(["ok"] * 1000 + distinct(200), labels, test=False))
    assert counts["validation"][0] in range(20, 50)
    assert counts["validation"][1] in range(20, 50)


def test_a_few_large_groups_still_fill_every_split():
    groups = [f"author {row % 3}" for row in range(300)]
    assert [len(rows) for rows in split(distinct(300), [0, 1] * 150, groups).values()] == [100, 100, 100]


def test_groups_of_mixed_classes_come_near_the_shares():
    rng = np.random.default_rng(0)
    labels = np.minimum(rng.zipf(1.5, 5000), 30) - 1
    splits = split(distinct(5000), labels, [str(group) for group in rng.integers(200, size=5000)])
    assert abs(len(splits["validation"]) - 800) < 40
    assert abs(len(splits["test"]) - 1000) < 40

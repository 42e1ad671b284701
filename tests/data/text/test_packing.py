from collections import defaultdict

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from archscout.data.datasets import Source, load_search_data
from archscout.data.text import packing
from archscout.data.text.corpus import prepare_corpus
from archscout.data.text.packing import NO_LABEL, BatchShape, Windows, join_windows, pack
from texts import encoded
from window_rule import windows_of

LENGTHS = st.lists(st.integers(1, 9) | st.integers(1, 150), min_size=1, max_size=100)


@st.composite
def shapes(draw):
    length = draw(st.integers(1, 12) | st.integers(1, 70))
    return BatchShape(
        draw(st.integers(1, 5)), length, draw(st.integers(1, 9)), draw(st.none() | st.integers(1, length))
    )


def packed(lengths, shape):
    """No token occurs twice, so a window's first token says where it is from. A text's label is its index."""
    lists = [part.tolist() for part in np.split(1 + np.arange(sum(lengths)), np.cumsum(lengths)[:-1])]
    order = np.random.default_rng(0).permutation(len(lists))
    return lists, order, list(pack(encoded(lists), order, shape))


def windows_in(batch):
    """Each window's tokens, by its place counted over all rows."""
    found = {}
    for row, segments in enumerate(batch.segments):
        for slot in range(segments.max()):
            columns = np.flatnonzero(segments == slot + 1)
            assert len(columns) == columns[-1] - columns[0] + 1
            found[row * batch.labels.shape[1] + slot] = batch.ids[row, columns].tolist()
    return found


@given(LENGTHS, shapes())
def test_windows_are_counted_and_cut_by_the_rule(lengths, shape):
    windows, expected = shape.windows, [windows_of(range(length), shape.windows) for length in lengths]
    assert windows.counts(np.int32(lengths)).tolist() == list(map(len, expected))
    spans = [(text, window[0], len(window)) for text, cut in enumerate(expected) for window in cut]
    assert list(zip(*windows.cut(np.int32(lengths)), strict=True)) == spans
    assert windows.tokens(np.int32(lengths)) == sum(size for *_, size in spans)


@given(LENGTHS, shapes())
@example([4, 5, 7, 8, 10, 11, 13, 14, 19, 20], BatchShape(3, 4, 2, stride=3))  # around the ends of windows and batches
def test_every_window_comes_out_once_with_its_text_and_each_example_with_its_label(lengths, shape):
    lists, order, batches = packed(lengths, shape)
    examples = defaultdict(list)
    for batch in batches:
        assert batch.ids.shape == batch.segments.shape == (shape.rows, shape.length)
        assert {part.shape for part in batch[2:]} == {(shape.rows, shape.texts_per_row)}
        assert ((batch.ids == 0) == (batch.segments == 0)).all()
        windows, places_of = windows_in(batch), defaultdict(list)
        assert batch.sizes.ravel().tolist() == [len(windows.get(place, ())) for place in range(batch.sizes.size)]
        for place in sorted(windows, key=windows.get):
            places_of[batch.firsts.flat[place]].append(place)
        assert np.flatnonzero(batch.labels != NO_LABEL).tolist() == sorted(places_of)
        assert batch.examples == len(places_of) > 0
        for first, places in places_of.items():
            assert first == places[0]
            assert (order[batch.texts.flat[places]] == batch.labels.flat[first]).all()
            examples[batch.labels.flat[first]].append([windows[place] for place in places])

    for label, text in enumerate(lists):
        expected = windows_of(text, shape.windows)
        # One example, unless the text has more windows than a batch has rows.
        assert sorted(examples[label]) == [expected[at : at + shape.rows] for at in range(0, len(expected), shape.rows)]


@given(LENGTHS, shapes())
def test_joining_gives_each_text_the_mean_of_its_windows_weighted_by_their_tokens(lengths, shape):
    def logits_of(window):
        return [np.sin(window[0]), len(window)]

    lists, order, batches = packed(lengths, shape)
    logits = np.full((len(batches), shape.rows * shape.texts_per_row, 2), np.nan)  # Empty places must not count.
    for index, batch in enumerate(batches):
        for place, window in windows_in(batch).items():
            logits[index, place] = logits_of(window)
    joined = join_windows(batches, logits.reshape(len(batches), shape.rows, -1, 2), len(lists))

    cuts = (windows_of(lists[index], shape.windows) for index in order)
    expected = [np.average(list(map(logits_of, cut)), 0, weights=list(map(len, cut))) for cut in cuts]
    np.testing.assert_allclose(joined, expected, atol=1e-4)


def test_how_many_texts_are_cut_at_once_changes_nothing(monkeypatch):
    work = [3, 40, 1, 9] * 5, BatchShape(3, 4, 2, stride=3)
    expected = packed(*work)
    monkeypatch.setattr(packing, "_TEXTS_AT_ONCE", 3)
    np.testing.assert_equal(packed(*work), expected)


def test_the_last_batch_is_never_a_remnant():
    batches = pack(encoded([[5] * 4] * 21), np.arange(21), BatchShape(10, 4, 1))
    assert [batch.examples for batch in batches] == [10, 6, 5]


def test_sst_packs_into_full_batches_of_about_the_asked_size(real_data):
    texts = prepare_corpus(load_search_data(Source("sst")), vectors="none", max_length=64).train
    order = np.random.default_rng(0).permutation(len(texts))
    batches = list(pack(texts, order, BatchShape.holding(128, texts, Windows(32, 32))))
    assert np.mean([batch.ids > 0 for batch in batches]) > 0.99
    assert abs(np.mean([batch.examples for batch in batches]) - 128) < 4

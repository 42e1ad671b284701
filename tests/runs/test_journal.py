import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archscout.errors import UserError
from archscout.files import replacing, write_text
from archscout.runs.candidates import first_architectures
from archscout.runs.record.changes import check_settings
from archscout.runs.record.folder import Run
from archscout.runs.record.journal import Journal
from small_runs import keyword_run, search_without_training

ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)


def test_a_half_written_line_is_passed_over_and_then_replaced(tmp_path):
    writer, reader = Journal(tmp_path / "journal"), Journal(tmp_path / "journal")
    writer.add("one", value=1)
    with writer.path.open("a") as file:
        file.write('{"event": "cra')
    assert reader.read_new() == [{"event": "one", "value": 1}]
    writer.add("two")
    assert reader.read_new() == [{"event": "two"}]


def test_a_changed_digit_is_noticed(tmp_path):
    (journal := Journal(tmp_path / "journal")).add("one", value=0.25)
    journal.path.write_text(journal.path.read_text().replace("0.25", "0.35"))
    with pytest.raises(UserError, match="Line 1"):
        journal.read_new()


def test_damage_further_up_is_named(tmp_path):
    (tmp_path / "journal").write_text('{"event": "one"}\n{"ev\n{"event": "three"}\n')
    with pytest.raises(UserError, match="Line 2"):
        Journal(tmp_path / "journal").read_new()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A run, and the lines that its journal had."""
    run = keyword_run(tmp_path_factory.mktemp("run"), {"rounds": 2, "network.layers": 2, "round.candidates": 2})
    run.journal().add("extension", trials=None, rounds=2, time=None)
    search_without_training(run, lambda genes: genes[1] / 10)
    run.note("A note.")
    run.record_failure(UserError("A failure."))
    return run, run.journal().path.read_bytes().splitlines()


def read_with_only_our_errors(run, lines):
    run.journal().path.write_bytes(b"\n".join([*lines, b""]))
    with suppress(UserError):
        run = Run.named(run.path)
        run.stages_left(), run.findings(), run.latest_entry(), check_settings(run)
        if len(run.entries("round")) == 2:
            first_architectures(run)


@given(st.data(), st.binary(max_size=20) | st.sampled_from([b"[" * 100_000, b"9" * 5000, b"\n", b"{}\n"]))
def test_any_bytes_in_a_journal_give_only_our_errors(stored, data, junk):
    run, lines = stored
    whole = b"\n".join(lines)
    start = data.draw(st.integers(0, len(whole)))
    read_with_only_our_errors(run, [whole[:start] + junk + whole[start + data.draw(st.integers(0, 50)) :]])


@settings(max_examples=150)
@given(st.data(), ANY_JSON)
def test_json_of_the_wrong_shape_gives_only_our_errors(stored, data, value):
    run, lines = stored
    holder = entries = [{name: each for name, each in json.loads(line).items() if name != "crc"} for line in lines]
    key = data.draw(st.sampled_from(range(len(entries))))
    while isinstance(inner := holder[key], dict | list) and inner and data.draw(st.integers(0, 4)):
        holder, key = inner, data.draw(st.sampled_from(list(inner) if isinstance(inner, dict) else range(len(inner))))
    if data.draw(st.booleans()):
        holder[key] = value
    else:
        del holder[key]
    read_with_only_our_errors(run, [json.dumps(entry).encode() for entry in entries])


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_text(tmp_path / "file", "old")
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "file") as draft:
        draft.write_text("half")
        raise OSError("the disk is full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

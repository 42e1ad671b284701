"""Several processes fill the cache, and some are killed while they do."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from archscout.data import own_data
from archscout.data.datasets import Source, load_search_data
from archscout.data.fingerprint import remembered
from archscout.data.text.corpus import prepare_corpus

# It stops in the middle of the store's draft, until it is told to go on.
FILLER = """
import sys
from archscout.data import datasets, store

def add(writer, items, add=store.TextWriter.add):
    print("writing", flush=True)
    sys.stdin.readline()
    return add(writer, items)

store.TextWriter.add = add
print(len(datasets.load_search_data(datasets.Source(sys.argv[1])).train))
"""


def table(path, rows):
    path.write_text("text,label\n" + "".join(f"some words {row},{'ab'[row % 2]}\n" for row in range(rows)))
    return Source(str(path))


def filler(source):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, "-c", FILLER, source.data], **pipes)
    assert process.stdout.readline() == "writing\n"
    return process


def test_the_draft_of_a_killed_process_is_cleared_and_that_of_a_living_one_is_not(cache, tmp_path):
    with filler(table(tmp_path / "killed.csv", 30)) as killed, filler(table(tmp_path / "living.csv", 50)) as living:
        killed.kill()
        killed.wait()
        load_search_data(table(tmp_path / "meanwhile.csv", 20))
        assert living.communicate("\n")[0] == "32\n"
    assert len(list(cache.rglob(".draft-*"))) == 1
    load_search_data(table(tmp_path / "later.csv", 22))
    assert not list(cache.rglob(".draft-*"))
    assert len(load_search_data(Source(str(tmp_path / "killed.csv"))).train.items()) > 0


def test_of_those_that_ask_at_once_one_reads_the_file_and_all_get_the_same(cache, tmp_path, monkeypatch):
    """The locks belong to open files, so threads meet them as processes do."""
    source, fills, fill, start = table(tmp_path / "data.csv", 5000), [], own_data.fill, threading.Barrier(3)
    monkeypatch.setattr(own_data, "fill", lambda *given, **named: fills.append(1) or fill(*given, **named))

    def tokens(_):
        start.wait()
        return prepare_corpus(load_search_data(source), vectors="none", max_length=9).train.tokens.tolist()

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(tokens, range(3))
    assert (len(fills), others) == (1, [first, first])


def test_a_damaged_record_is_worked_out_again(cache):
    assert remembered("notes", "key", lambda: 1) == remembered("notes", "key", lambda: 2) == 1
    (record,) = cache.glob("notes/*.json")
    record.write_text('{"res')
    assert remembered("notes", "key", lambda: 3) == 3

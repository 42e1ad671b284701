import hashlib
import io
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from rich.console import Console

from archscout.data import progress
from archscout.data.datasets import Source, fetch_data, load_search_data
from archscout.data.downloads import Download, locate
from archscout.data.named import sst, zhang
from archscout.errors import UserError
from capped import capped_commands

CONTENT = b"0123456789" * 20_000
FILE = Download("set/file.bin", "publisher/folder", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def server(cache, monkeypatch):
    state = SimpleNamespace(body=CONTENT, status=200, withheld=0, requested=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requested.append(self.path)
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body) + state.withheld))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        state.address = f"http://127.0.0.1:{http.server_port}/mirror"
        monkeypatch.setenv("ARCHSCOUT_MIRROR", state.address + "/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        http.shutdown()


def files_under(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")


def test_a_file_is_downloaded_once_and_only_into_the_cache(server, cache, tiny_data):
    before = files_under(tiny_data)
    assert locate(FILE) == locate(FILE) == cache / "set/file.bin"
    assert [path.read_bytes() for path in files_under(cache)] == [CONTENT]
    assert server.requested == ["/mirror/file.bin"]
    assert files_under(tiny_data) == before


def test_without_a_mirror_the_publishers_address_is_used(server, monkeypatch):
    monkeypatch.delenv("ARCHSCOUT_MIRROR")
    locate(replace(FILE, folder_address=f"{server.address}/publisher"))
    assert server.requested == ["/mirror/publisher/file.bin"]


def test_the_data_folder_comes_before_the_cache(server, tiny_data):
    shutil.copytree(locate(FILE).parent, tiny_data / "set")
    assert locate(FILE) == tiny_data / "set/file.bin"


def test_a_log_gets_occasional_plain_lines(server, cache, monkeypatch, capsys):
    locate(FILE).unlink()
    assert "kB" not in capsys.readouterr().err
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    locate(FILE)
    printed = capsys.readouterr()
    assert "Downloading file.bin: 200.0 kB of 200.0 kB\n" in printed.err
    assert "\x1b" not in printed.err
    assert not printed.out


def test_a_terminal_gets_a_bar(server, monkeypatch):
    screen = io.StringIO()
    terminal = Console(file=screen, force_terminal=True, width=100, _environ={"TERM": "xterm"})
    monkeypatch.setattr(progress, "console", terminal)
    locate(FILE)
    assert "200.0/200.0 kB" in screen.getvalue()


def assert_fails_cleanly(address, cache, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        locate(FILE)
    assert f"{address}/file.bin" in str(refusal.value)
    assert str(refusal.value).endswith(str(cache / "set/file.bin"))
    assert files_under(cache) == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"body": b"other"}, "checksum"), ({"withheld": 1000}, "cut off"), ({"status": 404, "body": b""}, "answered 404")],
)
def test_a_bad_answer_leaves_nothing_and_says_what_to_do(server, cache, fault, cause):
    vars(server).update(fault)
    assert_fails_cleanly(server.address, cache, cause)


def test_a_refused_connection_leaves_nothing_and_says_what_to_do(cache, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    monkeypatch.setenv("ARCHSCOUT_MIRROR", address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert_fails_cleanly(address, cache, "could not be reached")


def test_an_md5_checksum_is_checked_too(server):
    with pytest.raises(UserError, match="expected MD5 checksum"):
        locate(replace(FILE, algorithm="md5", checksum="0" * 32))
    assert locate(replace(FILE, algorithm="md5", checksum=hashlib.md5(CONTENT).hexdigest())).read_bytes() == CONTENT


def test_fetch_checks_options_first_then_downloads_all_that_sst_needs(server, tiny_data, tmp_path, monkeypatch):
    (tiny_data / "sst").rename(tmp_path / "trees")
    server.body = Path(shutil.make_archive(tmp_path / "archive", "zip", tmp_path, "trees")).read_bytes()
    monkeypatch.setattr(sst, "ARCHIVE", replace(sst.ARCHIVE, checksum=hashlib.sha256(server.body).hexdigest()))
    with pytest.raises(UserError, match="--valid"):
        fetch_data(Source("sst", valid="dev.csv"))
    assert server.requested == []
    fetch_data(Source("sst"))
    assert server.requested == ["/mirror/trainDevTestTrees_PTB.zip"]
    assert len(load_search_data(Source("sst")).validation) == 3
    assert len(server.requested) == 1


def test_a_csv_set_is_downloaded_once_for_both_its_files(server, tmp_path):
    (tmp_path / "set").mkdir()
    for name in ("train.csv", "test.csv"):
        (tmp_path / "set" / name).write_text("".join(f'"{row % 2 + 1}","title","{row}"\n' for row in range(10)))
    server.body = Path(shutil.make_archive(tmp_path / "archive", "gztar", tmp_path, "set")).read_bytes()
    news = replace(zhang.SETS["ag"], checksum=hashlib.md5(server.body).hexdigest())
    assert list(news.read("train")) == list(news.read("test")) == [(f"title\n{row}", row % 2) for row in range(10)]
    assert server.requested == ["/mirror/ag_news_csv.tgz"]


def test_those_that_ask_at_once_share_one_download(server, cache):
    with ThreadPoolExecutor(3) as pool:
        assert {path.read_bytes() for path in pool.map(locate, [FILE] * 3)} == {CONTENT}
    assert len(server.requested) == 1


def test_a_download_clears_what_a_killed_one_left(server, cache):
    (cache / "set/.draft-killed").mkdir(parents=True)
    (cache / "set/.draft-killed/file.bin").write_bytes(CONTENT[:100])
    assert [locate(FILE)] == files_under(cache)


def test_a_full_disk_ends_a_download_cleanly(server, cache, tmp_path):
    with capped_commands() as command:
        status, printed = command(tmp_path, "search", "sst", file_bytes=100_000)
    assert (status, "Make room there" in printed) == (2, True), printed
    assert files_under(cache) == []

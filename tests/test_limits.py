"""Each row of docs/limits.md is true to the code, and a command refuses what is beyond it within the caps."""

import gzip
import io
import os
import re
import shutil
import struct
import threading
import zipfile
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from archscout.data import limits
from archscout.spaces.settings import MOST_LAYERS
from capped import capped_commands
from models.bare_model import write_bare_model

ROWS = "".join(f"some words {row},{'ab'[row % 2]}\n" for row in range(40))
DATA = f"text,label\n{ROWS}"
BOMB_BYTES = limits.FREELY_UNPACKED_BYTES + (1 << 24)
BEYOND_MEMORY = 3 << 30
NUMBER = r"(\d[\d,]*\d|\d)( million| MB| GB|)"
DEEP = "[" * (limits.MOST_NESTING + 1) + "]" * (limits.MOST_NESTING + 1)
LAUGHS = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40))


def sparse(start, size=BEYOND_MEMORY):
    """The rest is zeros, which take no room on the disk."""

    def write(path):
        path.write_text(start)
        os.truncate(path, size)

    return write


def claiming_zip(member):
    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(member, bytes(1000))
            archive.getinfo(member).file_size = BOMB_BYTES

    return write


def repeating_parquet(path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    repeated = pa.DictionaryArray.from_arrays(np.zeros(10_000, np.int32), ["word " * 20_000])
    columns = {"text": ["some words"] * 10_000, "label": np.arange(10_000) % 2, "more": repeated}
    pq.write_table(pa.table(columns), path, store_schema=False)


def far_corner(path):
    import openpyxl

    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1048576"] = "text", "label"
    workbook.save(path)


def png_header(side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0))
    return lambda path: path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(b"\0")))


def jpeg_header(side):
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "JPEG")
    before, frame, after = file.getvalue().partition(b"\xff\xc0\x00\x0b\x08")  # The height and the width follow.
    return lambda path: path.write_bytes(before + frame + struct.pack(">HH", side, side) + after[4:])


def claiming_npz(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (10**9, 32, 32)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x.npy", header.getvalue())


def lopsided_tree():
    return "(2 (2 word) " * 100_000 + "(2 end)" + ")" * 100_000


def sst(train):
    return {"cache/sst/train.txt": train, "cache/sst/dev.txt": "(2 a)", "cache/sst/test.txt": "(2 b)"}


def search(name, content, message, *options):
    return {name: content}, ["search", name, "--vectors", "none", *options], message


def predict(name, content, message):
    """Unlike a search, it does not first take the checksum of the whole file."""
    return {"m": lambda path: write_bare_model(path), name: content}, ["predict", "m", name.partition("/")[0]], message


def config(content, message):
    return {"settings.yml": content}, ["search", "demo", "--config", "settings.yml"], message


def vectors(name, content, message):
    return {"data.csv": DATA, name: content}, ["search", "data.csv", "--vectors", name], message


def show(content, message, *options):
    return {"arc": content}, ["show", "arc", *options], message


def labelled(count):
    return lambda: "text,label\n" + "".join(f"some words {row},c{row}\n" for row in range(count))


def long_text():
    return "x " * (limits.MOST_TEXT_CHARACTERS // 2 + 10)


TEXT, LINE, PACKED, NESTED = "than 10,000,000 characters", "20,000,000 characters", "200 times", "limit of 50 levels"
PIXELS, VALUES = "178,000,000 pixels", "100,000 values"

# For each row of the table: the numbers in it, and the attempts to pass it as (files, arguments, message).
LIMITS = {
    "One text": (
        [limits.MOST_TEXT_CHARACTERS],
        search("a.csv", lambda: f"{DATA}{long_text()},a\n", TEXT),
        predict("a/1.txt", sparse("x"), TEXT),
        (sst(lopsided_tree), ["search", "sst", "--vectors", "none"], TEXT),
    ),
    "One line": (
        [limits.MOST_LINE_CHARACTERS],
        predict("a.csv", sparse(DATA), LINE),
        predict("a.jsonl", sparse('{"text": "a", "label": "b"}\n'), LINE),
        predict("a.txt", sparse("__label__a text\n"), LINE),
        vectors("v.txt", sparse("some 1 2\n", 2 * limits.MOST_LINE_CHARACTERS), LINE),
    ),
    "One label": ([limits.MOST_LABEL_CHARACTERS], search("a.csv", f"{DATA}text,{'x' * 1001}\n", "1,000 characters")),
    "Classes": ([limits.MOST_CLASSES], search("a.csv", labelled(limits.MOST_CLASSES + 1), "10,000 classes")),
    "Different labels in a file": (
        [limits.MOST_LABELS],
        (
            {"m": lambda path: write_bare_model(path), "a.csv": labelled(100_001)},
            ["evaluate", "m", "a.csv"],
            "100,000 diff",
        ),
    ),
    "Columns": (
        [limits.MOST_COLUMNS],
        search("a.csv", ("x," * limits.MOST_COLUMNS + "x\n") * 3, "20,000 columns"),
        search("a.jsonl", lambda: "".join(f'{{"a{n}": 1, "b{n}": 2, "c{n}": 3}}\n' for n in range(7000)), "20,000 col"),
    ),
    "A JSON array": ([limits.MOST_JSON_ARRAY_CHARACTERS], predict("a.json", sparse("[\n"), "500,000,000 characters")),
    "A spreadsheet": ([100_000_000], search("a.xlsx", far_corner, "max 100000000")),
    "A JPEG file": (
        [limits.MOST_JPEG_PIXELS],
        ({"a/x/1.jpg": jpeg_header(15_812), "a/y/1.jpg": jpeg_header(15_812)}, ["search", "a"], "250,000,000 pixels"),
    ),
    "Any other image file": (
        [limits.MOST_IMAGE_PIXELS],
        ({"a/x/1.png": png_header(13_350), "a/y/1.png": png_header(13_350)}, ["search", "a"], PIXELS),
        ({"a/x/1.png": png_header(10**6), "a/y/1.png": png_header(10**6)}, ["search", "a"], PIXELS),
    ),
    "`images.size`": ([limits.LARGEST_SIDE], ({}, ["search", "demo-images", "--size", "513"], "equal to 512")),
    "An `.npz` file": ([], ({"a.npz": claiming_npz}, ["search", "a.npz"], "does not fit in memory")),
    "A compressed file": (
        [limits.FREELY_UNPACKED_BYTES, limits.MOST_PACKING_RATIO],
        search("a.csv.gz", lambda path: path.write_bytes(gzip.compress(bytes(1 << 20)) * 500), PACKED),
        search("a.parquet", repeating_parquet, PACKED),
        search("a.xlsx", claiming_zip("xl/worksheets/sheet1.xml"), PACKED),
        ({"a.npz": claiming_zip("x.npy")}, ["search", "a.npz"], PACKED),
        vectors("v.zip", claiming_zip("v.txt"), PACKED),
    ),
    "A download": ([limits.MOST_DOWNLOAD_BYTES], ({}, ["search", "sst"], "limit of 5 GB")),
    "Vectors in a GloVe file": ([limits.MOST_VECTOR_WIDTH], vectors("v.txt", "some" + " 1" * 8193, "8,192 numbers")),
    "Layers": (
        [MOST_LAYERS],
        ({}, ["search", "demo", "--layers", "129"], "equal to 128"),
        show("0 " * 200_000, "limit is 128"),
        show('{"format_version": 1, "space": "text", "layers": 1000000000, "window": 5}', "128 layers"),
    ),
    "Nesting": (
        [limits.MOST_NESTING],
        config(f"seed: {DEEP}", NESTED),
        config("seed: " + "[" * 500_000, NESTED),
        config("a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 100)), NESTED),
        ({}, ["search", "demo", "--set", f"seed={DEEP}"], NESTED),
        search("a.jsonl", f'{{"text": {DEEP}, "label": "a"}}', NESTED),
        search("a.json", "[" * 1_000_000, NESTED),
        show(f'{{"matrix": {DEEP}}}', NESTED),
        ({"a/" * 60 + "1.txt": "x"}, ["search", "a"], NESTED),
    ),
    "Values in YAML": (
        [limits.MOST_YAML_VALUES],
        config(LAUGHS, VALUES),
        config(MERGES, VALUES),
        config("architectures: &self [*self]", VALUES),
        ({}, ["search", "demo", "--set", f"network={LAUGHS}"], VALUES),
    ),
    "A settings file": ([limits.MOST_SETTINGS_BYTES], config(sparse("seed: 1"), "limit of 1 MB")),
    "An architecture file": (
        [limits.MOST_ARCHITECTURE_BYTES],
        show(sparse("0 5"), "limit of 10 MB"),
        # Within the limit, these must not take time in the square of their length.
        show("a=0" + " " * 2_000_000 + "9", "operation 9"),
        show("\n" * 500_000 + "0 5", "--size and --channels are for images", "--size", "8"),
    ),
    "`model.json`": ([limits.MOST_DESCRIPTION_BYTES], ({"m/model.json": sparse("{")}, ["predict", "m"], "of 100 MB")),
    "A benchmark table": ([limits.MOST_TABLE_BYTES], ({"t.json": sparse("{")}, ["compare", "t.json"], "the 200 MB")),
}


class HugeAnswer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(limits.MOST_DOWNLOAD_BYTES + 1))
        self.end_headers()
        self.wfile.write(bytes(1 << 16))

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def command():
    with HTTPServer(("127.0.0.1", 0), HugeAnswer) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        patch.setenv("ARCHSCOUT_MIRROR", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("no_proxy", "127.0.0.1")
        with capped_commands() as run:
            yield run
        server.shutdown()


def write_files(folder, files):
    """A file's content is a text, a function that gives one, or a function that writes to a path."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        elif content.__code__.co_argcount:
            content(path)
        else:
            path.write_text(content())


def test_the_table_states_the_limits_of_the_code():
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text()
    _, _, *rows = re.findall(r"^\| (.*?) \| (.*?) \|", page.partition("\n## ")[0], re.MULTILINE)
    scale = {"": 1, " million": 10**6, " MB": 10**6, " GB": 10**9}
    stated = {
        what: [int(digits.replace(",", "")) * scale[unit] for digits, unit in re.findall(NUMBER, limit)]
        for what, limit in rows
    }
    assert stated == {what: numbers for what, (numbers, *_) in LIMITS.items()}
    in_code = {value for name, value in vars(limits).items() if name.isupper()}
    assert in_code <= {number for numbers in stated.values() for number in numbers}


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        pytest.param(*attempt, id=f"{what} {number}")
        for what, (_, *attempts) in LIMITS.items()
        for number, attempt in enumerate(attempts, 1)
    ],
)
def test_what_is_beyond_a_limit_is_refused_within_the_caps(command, tmp_path, files, arguments, message):
    write_files(tmp_path, files)
    status, printed = command(tmp_path, *arguments)
    assert (status, message in printed) == (2, True), printed[-2000:]
    assert len(printed) < 2000
    assert not (tmp_path / "runs").exists()
    assert not list(tmp_path.rglob(".draft-*"))
    shutil.rmtree(tmp_path)  # A backup of the temporary folder would fill in the sparse files.


def test_lists_within_the_limit_on_nesting_do_not_grow_with_each_level(command, tmp_path):
    nested = "[" * 45 + '"x"' + "]" * 45
    write_files(tmp_path, {"a.jsonl": f'{{"text": "some words", "label": "a", "more": {nested}}}\n' * 30})
    status, printed = command(tmp_path, "search", "a.jsonl")
    assert (status, "at least two classes" in printed) == (2, True), printed


@pytest.mark.parametrize(("data", "file_bytes"), [("data.csv", 500), ("data.csv", 5000), ("demo-images", 50_000)])
def test_a_full_disk_while_the_cache_fills_is_named_and_leaves_nothing_that_is_used(
    command, tmp_path, data, file_bytes
):
    """The room runs out in the texts, in the tokens' table, and in the pixels."""
    write_files(tmp_path, {"data.csv": DATA})
    arguments = "search", data, "--max-size", "1kB", *["--vectors", "none"] * (data == "data.csv")
    status, printed = command(tmp_path, *arguments, file_bytes=file_bytes)
    assert (status, "Make room there, or set ARCHSCOUT_CACHE" in printed) == (2, True), printed
    assert not list(tmp_path.rglob(".draft-*"))
    if data == "data.csv":  # With room, it gets as far as the size limit.
        assert "Raise --max-size" in command(tmp_path, *arguments)[1]

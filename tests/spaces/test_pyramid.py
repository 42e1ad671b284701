import json
import subprocess
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from archscout.errors import UserError
from archscout.spaces.architectures import read_architecture, write_architecture
from archscout.spaces.pyramid import Pyramid, read_pyramid
from archscout.spaces.settings import TextSpaceSettings
from archscout.spaces.text import text_space
from general_controller.decisions import ArchitectureError

ROWS = ((0, 5), (0, 7, 1), (1, 3, 0, 1))


@st.composite
def pyramids(draw):
    window, rows = draw(st.integers(1, 9)), []
    for layer in range(draw(st.integers(1, 12))):
        source = st.integers(0, max(min(layer, window) - 1, 0))
        rows.append(draw(st.tuples(source, st.integers(0, 7), *[st.integers(0, 1)] * layer)))
    return Pyramid(tuple(rows), window)


@given(pyramids(), st.sampled_from([None, "ARC_I"]))
def test_written_pyramids_read_back(pyramid, variable):
    assert read_pyramid(pyramid.text(variable)) == pyramid
    assert Pyramid.from_genes(pyramid.genes, pyramid.window) == pyramid


@given(st.text('017 \n-="$A#,:[é', max_size=40))
def test_any_text_gives_a_pyramid_or_our_own_error(text):
    with suppress(ArchitectureError):
        pyramid = read_pyramid(text)
        assert [len(row) for row in pyramid.rows] == list(range(2, len(pyramid.rows) + 2))


@pytest.mark.parametrize(
    "text",
    [
        "0 5 0 7 1 1 3 0 1",
        "\ufeff0 5\r\n\r\n0\t7\t1 \r\n 1 3 0 1",
        "# mine\n0,5,,\n0,7,1,\n1,3,0,1  # last\n",
        "[[0, 5],\n [0, 7, 1],\n [1, 3, 0, 1]]",
        '#!/bin/sh\nGPU=0\nNAME="my run"\nA="0 5"\nA="$A 0 7 1"\nA="${A} 1 3 0 1"\npython main.py --arc="$A"\n',
        "export fixed_arc='0 5 0 7 1 1 3 0 1'",
    ],
)
def test_spellings_of_one_pyramid(text, tmp_path):
    (tmp_path / "arc").write_bytes(text.encode())
    assert read_architecture(str(tmp_path / "arc")).rows == ROWS


def test_a_shell_reads_our_arcs_sh_as_we_do(tmp_path):
    script = "".join(read_architecture(name).text(name.replace("-", "_")) for name in ("ARC-I", "ARC-II", "ARC-III"))
    (tmp_path / "arcs.sh").write_text(script)
    flat = subprocess.run(["sh", "-c", f"{script}echo $ARC_II"], capture_output=True, text=True, check=True).stdout
    assert len(flat.split()) == 324
    assert read_pyramid(flat) == read_architecture(f"{tmp_path}/arcs.sh:ARC_II") == read_architecture("arc_ii")
    with pytest.raises(UserError, match=":ARC_I, :ARC_II, :ARC_III"):
        read_architecture(str(tmp_path / "arcs.sh"))


def test_an_input_out_of_range_means_the_previous_layer():
    assert read_pyramid("3 5\n1 7 1\n2 3 0 1").genes.tolist() == [0, 5, 0, 7, 1, 0, 3, 0, 1]
    assert read_pyramid("0 5\n0 7 1\n1 3 0 1", window=1).genes[5] == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"0 5\n0 7 1 1", "Layer 1 has 4 numbers but needs 3"),
        (b"0 5 0 7", "Layer 1 has 2 numbers but needs 3"),
        (b"0 8", "operation 8"),
        (b"0 5\n0 7 2", "neither 0 nor 1"),
        (b"0 5\n0 seven 1", "Line 2 has 'seven'"),
        (b"\n", "no architecture"),
        (b"0 " * 9000, "limit is 128"),
        ("0 5".encode("utf-16"), "UTF-8"),
        (b'{"format_version": 2, "space": "text"}', "format_version"),
        (b'{"format_version": 1, "space": "text", "layers": 1000, "window": 5}', '"layers"'),
        (b'{"a":' * 100_000, "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_the_cause(content, message, tmp_path):
    """microsoft/nni#2625"""
    (tmp_path / "arc").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_architecture(str(tmp_path / "arc"))


def test_a_run_folders_two_files_hold_one_architecture(tmp_path):
    """microsoft/nni#2625"""
    settings = TextSpaceSettings(layers=9, width=4, window=8)
    decisions = text_space(settings).decisions
    genes = np.int32(decisions.option_counts - 1)
    write_architecture(tmp_path, Pyramid.from_genes(genes, settings.window), decisions)
    for name in tmp_path, tmp_path / "architecture.txt":
        np.testing.assert_array_equal(read_architecture(str(name)).genes, genes)

    content = json.loads((tmp_path / "architecture.json").read_text())
    content["choices"]["layer_3/op"] = ["gru", "conv1"]
    (tmp_path / "architecture.json").write_text(json.dumps(content))
    with pytest.raises(UserError, match="'layer_3/op' takes 1 choice, but got a list of 2"):
        read_architecture(str(tmp_path))

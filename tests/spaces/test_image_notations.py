import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from archscout.cli.main import main
from archscout.errors import UserError
from archscout.runs.showing import show
from archscout.spaces.architectures import (
    from_genes,
    from_notation,
    published_name,
    read_architecture,
    references,
    write_architecture,
)
from archscout.spaces.images import image_space
from archscout.spaces.settings import IMAGE_SPACES, PUBLISHED_SIZES, NetworkSettings
from general_controller.decisions import ArchitectureError


@pytest.mark.parametrize(
    ("arguments", "parameters"),
    [
        ("nasnet-a", 3_061_738),
        ("genetic-chain", 27_959_754),
        ("genetic-zeros", 23_873_354),
        ("inception", 2_694_282),
        ("ResNet", 20_346_506),
        ("direct", 882_570),
        ("smallest", 227_274),
        ("largest", 49_979_274),
        ("flat-chain", 2_131_530),
        ("chain --space flat --form projected", 3_695_946),
        ("hierarchical", 21_370_442),
        ("hierarchical --form projected", 17_549_898),
    ],
)
def test_show_gives_the_published_counts(arguments, parameters, capsys):
    main(["show", *arguments.split(), "--json"])
    assert json.loads(capsys.readouterr().out)["parameters"] == parameters


def test_show_measures_at_the_sizes_given(capsys):
    main(["show", "01", "--width", "4", "--layers", "1", "--size", "4", "--channels", "1", "--classes", "2"])
    stem, cells, head = 16 * 9 * 4, 16 * 4 * 4 + 4 * 4 * 8 + 8 * 16, 16 * 2
    assert f"One 4x4x1 image takes {stem + cells + head:,} multiply-adds, and about " in capsys.readouterr().out


@pytest.mark.parametrize("name", IMAGE_SPACES)
def test_written_architectures_read_back(name, tmp_path):
    """microsoft/nni#2625"""
    sizes = PUBLISHED_SIZES[name]
    decisions = image_space(name, sizes).decisions
    for genes in decisions.uniform(5, np.random.default_rng(0)):
        architecture = from_genes(name, genes, sizes)
        assert decisions.architecture_id(architecture.genes) == decisions.architecture_id(genes)
        write_architecture(tmp_path, architecture, decisions)
        assert read_architecture(str(tmp_path)) == read_architecture(f"{tmp_path}/architecture.txt") == architecture
        one_line = " ".join(line for line in architecture.text().splitlines() if not line.startswith("#"))
        assert read_architecture(one_line, space=name if name in ("micro", "macro") else None) == architecture


@pytest.mark.parametrize(
    ("name", "decision", "answer"),
    [
        ("NASNet-A", "reduction/block_3/left/input", "3"),
        ("NASNet-A", "reduction/block_0/right/op", "sep7"),
        ("genetic-chain", "stage_2/edge_3_4", "yes"),
        ("genetic-chain", "stage_2/edge_2_4", "no"),
        ("hierarchical", "motif_4/edge_1_3", "max"),
        ("hierarchical", "cell/edge_1_3", "motif_1"),
        ("flat-chain", "cell/edge_8_10", "none"),
        ("inception", "node_5/op", "maxpool3x3"),
    ],
)
def test_a_notation_answers_the_decision_that_it_stands_for(name, decision, answer):
    assert show(name)["choices"][decision] == answer


@pytest.mark.parametrize("name", IMAGE_SPACES)
@given(text=st.text("0126 -\n#scé(+):", max_size=60))
def test_any_text_gives_an_architecture_or_our_own_error(name, text):
    with suppress(ArchitectureError):
        assert from_notation(name, text).space == name


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("chain", {}, "genetic-chain, flat-chain, macro-chain"),
        ("inception", {"space": "nasnet"}, "belongs to the nasbench space"),
        ("inception", {"space": "resnet"}, "no space 'resnet'"),
        ("x" * 300, {"space": "nasnet"}, "Give one of NASNet-A, a run folder"),
        ("inception", {"window": 3}, "--window is for text"),
        ("inception", {"form": "projected"}, "--form has no meaning"),
        ("inception", {"width": 6}, "multiple of 4"),
        ("inception", {"size": 0}, "--size must be"),
        ("inception", {"channels": 2}, "1 or 3"),
        ("ARC-I", {"size": 8}, "for images"),
        ("macro-chain", {"layers": 3}, "12 layers of its own"),
        ("01 02 13 conv3x3 conv3x3", {}, "Node 2 has an edge, but lies on no path"),
        ("01 12 23 conv3x3", {}, "node 2 the output"),
        ("01 12 conv5x5", {}, "'conv5x5' is neither"),
        ("01 02 03 04 12 13 14 23 24 34" + " conv1x1" * 3, {}, "10 edges"),
        ("1-01 1-01-001", {}, "19 bits"),
        ("id(0)+id(1)", {}, "2 terms but needs 20"),
        ("id(0)+id(1); " * 9 + "dil3(0)+id(1)", {}, "Block 4 of the reduction cell has 'dil3"),
        ("id(0)+id(2); " * 10, {}, "a state from 0 to 1"),
        ("mcsdcm " * 6 + "-111111111", {}, "Character 37 is '-'"),
        ("0 6 0", {"space": "macro"}, "Layer 1 has operation 6"),
        ("0 1", {"space": "macro"}, "Layer 1 has 1 numbers but needs 2"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_mistakes_name_their_cause(name, options, message):
    with pytest.raises(UserError, match=message):
        show(name, **options)


def test_references_fit_the_settings():
    sizes = NetworkSettings(layers=5)
    (plain,) = references("macro", sizes).values()
    assert plain.within(NetworkSettings()).layers == 5
    assert next(iter(references("nasbench", sizes))) == "resnet"
    assert references("text", sizes) == {}
    assert [published_name("nasnet_a"), published_name("CHAIN", "flat")] == ["NASNet-A", "flat-chain"]

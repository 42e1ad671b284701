import gzip
import json
import os
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from archscout.errors import UserError
from archscout.spaces.architectures import from_notation, read_architecture
from archscout.spaces.images import image_space
from archscout.spaces.nasbench_cell import MOST_EDGES, OPERATIONS, POSSIBLE_EDGES, Cell, broken_rule
from archscout.spaces.notations.nasbench import cell_of, read_matrix
from archscout.spaces.settings import PUBLISHED_SIZES, ImageSpaceSettings
from general_controller.strategies import STRATEGIES, make_strategy

INCEPTION_HASH = "28cfc7874f6d200472e1a9dcd8650aa0"
SPACE = image_space("nasbench", PUBLISHED_SIZES["nasbench"])
NARROWEST = image_space("nasbench", ImageSpaceSettings(layers=1, width=4))


@pytest.fixture
def records(real_data):
    if not (real_data / "nas_bench_101").is_dir():
        pytest.skip("needs the nas_bench_101 folder in ARCHSCOUT_DATA")
    return real_data / "nas_bench_101"


def valid_edge_sets():
    subsets = (edges for count in range(MOST_EDGES + 2) for edges in combinations(POSSIBLE_EDGES, count))
    return [edges for edges in subsets if broken_rule(edges) is None]


def test_every_recorded_count_and_its_hash(records):
    lines = gzip.decompress((records / "cells_with_parameter_counts.jsonl.gz").read_bytes()).splitlines()
    cells = [json.loads(line) for line in lines + (records / "reference_cells.jsonl").read_bytes().splitlines()]
    assert len(cells) == 4312
    for cell in cells:
        genes = read_matrix(cell["matrix"], cell["ops"])
        assert cell_of(genes).hash() == cell["hash"]
        assert SPACE.parameters(np.array(genes)) == cell["trainable_parameters"]


def test_every_hash_up_to_five_nodes(records):
    graphs = json.loads((records / "graphs_up_to_5_vertices.json").read_text())
    assert len(graphs) == 2532
    for expected, (matrix, labels) in graphs.items():
        operations = ["input", *(OPERATIONS[label] for label in labels[1:-1]), "output"]
        assert cell_of(read_matrix(matrix, operations)).hash() == expected


@pytest.mark.skipif(os.environ.get("ARCHSCOUT_SLOW") != "1", reason="takes about a minute: set ARCHSCOUT_SLOW=1")
def test_there_are_423624_distinct_cells():
    edge_sets = valid_edge_sets()
    assert len(edge_sets) == 13_839
    # Graphs that are the same but for their numbering give the same cells, so one of each is enough.
    graphs = {(cell := Cell(edges, OPERATIONS[:1] * 5)).hash(): cell for edges in edge_sets}
    hashes = [set() for _ in range(6)]
    for graph in graphs.values():
        offered = [OPERATIONS if node in graph.inner_nodes else OPERATIONS[:1] for node in range(1, 6)]
        hashes[len(graph.inner_nodes)].update(Cell(graph.edges, each).hash() for each in product(*offered))
    assert list(map(len, hashes)) == [1, 6, 84, 2441, 62_010, 359_082]
    assert len(set().union(*hashes)) == 423_624


@pytest.mark.parametrize("kind", [int, float, bool])
def test_a_matrix_has_one_hash_whatever_its_type(kind):
    """google-research/nasbench#32"""
    matrix = np.zeros((7, 7), kind)
    matrix[[0, 0, 0, 0, 3, 1, 2, 4, 5], [1, 2, 3, 5, 4, 6, 6, 6, 6]] = 1
    operations = ["input", "conv1x1-bn-relu", *["conv3x3-bn-relu"] * 3, "maxpool3x3", "output"]
    architecture = read_architecture(json.dumps({"matrix": matrix.tolist(), "ops": operations}))
    assert architecture == read_architecture("inception")
    assert cell_of(architecture.genes.tolist()).hash() == INCEPTION_HASH


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, 0.5], [0, 0]], "neither 0 nor 1"),
        ([[0, "1"], [0, 0]], "neither 0 nor 1"),
        ([[0, 1], [1, 0]], "from a lower node"),
        ([[0, 1], [0]], "2 rows of 2"),
        ([[0, 0], [0, 0]], "0 edges"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, message):
    with pytest.raises(UserError, match=message):
        read_architecture(json.dumps({"matrix": matrix, "ops": ["input", "output"]}))


def test_numbering_and_unused_nodes_leave_the_id_alone():
    def identity(text):
        return SPACE.decisions.architecture_id(from_notation("nasbench", text).genes)

    assert identity("01 02 13 23 conv3x3 maxpool3x3") == identity("01 03 14 34 maxpool3x3 conv1x1 conv3x3")
    assert identity("01 12 23 conv3x3 maxpool3x3") != identity("01 12 23 maxpool3x3 conv3x3")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_thousand_proposals_are_all_valid(strategy):
    proposals = make_strategy(strategy, SPACE.decisions, 0).ask(1000)
    for proposal in proposals:
        matrix = np.zeros((7, 7), int)
        matrix[np.triu_indices(7, 1)] = proposal.genes[:21]
        reaches = np.linalg.matrix_power(matrix + np.eye(7, dtype=int), 6) > 0
        has_an_edge = (matrix + matrix.T).any(0)
        assert reaches[0, 6]
        assert matrix.sum() <= 9
        assert (reaches[0] & reaches[:, 6] == has_an_edge).all()
    assert len({SPACE.decisions.architecture_id(proposal.genes) for proposal in proposals}) > 900


def test_four_branches_get_a_channel_each_at_the_least_width():
    genes = from_notation("nasbench", "01 02 03 04 15 25 35 45" + " conv3x3" * 4).genes
    weights = image_space("nasbench", ImageSpaceSettings(layers=1, width=4)).program(genes).weights
    kernels = [weights[f"stack_0.cell_0.node_{node}.conv3x3.conv_0/kernel"].shape for node in range(1, 5)]
    assert kernels == [(3, 3, 1, 1)] * 4


@given(
    st.sets(st.sampled_from(POSSIBLE_EDGES), max_size=7), st.lists(st.sampled_from(OPERATIONS), min_size=5, max_size=5)
)
@settings(max_examples=200)
def test_every_accepted_cell_builds(edges, operations):
    """google-research/nasbench#32"""
    edges = set(edges)
    for node in range(1, 6):  # Few sets of edges are a cell as drawn, so loose ends are tied.
        sources, targets = {source for source, _ in edges}, {target for _, target in edges}
        if (node in sources) != (node in targets):
            edges.add((0, node) if node in sources else (node, 6))
    matrix = [[float((source, target) in edges) for target in range(7)] for source in range(7)]
    assume(1 <= len(edges) <= MOST_EDGES)
    cell = read_architecture(json.dumps({"matrix": matrix, "ops": ["input", *operations, "output"]}))
    assert NARROWEST.program(cell.genes).heads[0][0].shape == (10,)

"""A random architecture of the larger image spaces has all their operations. One of these spaces does not."""

import numpy as np
import pytest

from archscout.spaces.architectures import read_architecture, write_architecture
from archscout.spaces.nasbench_cell import OPERATIONS as NASBENCH_OPERATIONS
from archscout.spaces.notations import macro
from made_up_images import shared_and_fixed_logits, small_bench

ALL_OF_MACRO = macro.write([number for layer in range(6) for number in (layer, *[layer % 2] * layer)])


@pytest.mark.parametrize(
    ("space", "name", "layers", "operations"),
    [("macro", ALL_OF_MACRO, 6, macro.OPERATIONS), ("nasbench", "inception", 1, NASBENCH_OPERATIONS)],
    ids=["macro", "nasbench"],
)
def test_every_operation_agrees_alone_and_shared(space, name, layers, operations, tmp_path):
    """melodyguan/enas#41"""
    bench = small_bench(space, network={"layers": layers})
    write_architecture(tmp_path, read_architecture(name, space=space), bench.space.decisions)
    genes = read_architecture(str(tmp_path)).genes
    assert all(operation in bench.space.decisions.choices(genes).values() for operation in operations)
    shared, fixed = shared_and_fixed_logits(bench, genes)
    assert np.abs(shared).max() > 0.01
    assert shared == pytest.approx(fixed, rel=1e-3, abs=1e-4)

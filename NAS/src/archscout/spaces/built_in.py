"""The architectures that are known by name."""

from pathlib import Path
from typing import NamedTuple

from archscout.spaces.notations import macro
from archscout.spaces.pyramid import same_name
from archscout.spaces.settings import PUBLISHED_SIZES

_PYRAMIDS = sorted(Path(__file__).with_name("published").glob("*.txt"), key=lambda path: path.stem)


class BuiltIn(NamedTuple):
    name: str
    space: str
    notation: str


# In each image space, the best all-rounder comes first.
BUILT_IN = (
    *(BuiltIn(path.stem, "text", path.read_text()) for path in _PYRAMIDS),
    BuiltIn("resnet", "nasbench", "01 03 12 23 conv3x3 conv3x3"),
    BuiltIn("inception", "nasbench", "01 02 03 05 16 26 34 46 56 conv1x1 conv3x3 conv3x3 conv3x3 maxpool3x3"),
    BuiltIn("largest", "nasbench", "01 02 03 04 12 23 34 45 56" + " conv3x3" * 5),
    BuiltIn("direct", "nasbench", "01"),
    BuiltIn("smallest", "nasbench", "01 12 13 14 15 25 35 45" + " maxpool3x3" * 4),
    BuiltIn(
        "NASNet-A",
        "nasnet",
        "normal: sep5(0)+sep3(1); sep5(1)+sep3(1); avg(0)+id(1); avg(1)+avg(1); sep3(0)+id(0) "
        "reduction: sep5(0)+sep7(1); max(0)+sep7(1); avg(0)+sep5(1); id(3)+avg(2); sep3(2)+max(0)",
    ),
    BuiltIn("genetic-chain", "genetic", "1-01 1-01-001 1-01-001-0001"),
    BuiltIn("genetic-zeros", "genetic", "0-00 0-00-000 0-00-000-0000"),
    BuiltIn("flat-chain", "flat", " ".join("s" + "-" * skipped for skipped in range(9, -1, -1))),
    BuiltIn("hierarchical", "hierarchical", "mcsdcm mdcdss sdssia asisma issiis dmsmia 5334315355"),
    BuiltIn("macro-chain", "macro", macro.plain(PUBLISHED_SIZES["macro"].layers)),
    BuiltIn(
        "ENAS",
        "micro",
        "normal: avg(1)+sep3(1); id(1)+sep5(1); id(1)+sep5(0); sep3(0)+sep5(1); avg(1)+sep5(0) "
        "reduction: sep3(0)+sep3(0); max(1)+avg(1); sep5(0)+sep5(3); sep3(0)+id(1); max(1)+sep5(0)",
    ),
)


def named(name: str, space: str | None = None) -> list[BuiltIn]:
    """Those that `name` may mean, as `chain` does `flat-chain`. If some are of `space`, only those."""
    found = [
        each
        for each in BUILT_IN
        if same_name(each.name, name) or same_name(each.name.removeprefix(f"{each.space}-"), name)
    ]
    return [each for each in found if each.space == space] or found

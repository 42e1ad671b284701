"""Stratified splits that keep related rows together. They follow from the content alone: no seed, no row order."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from archscout.errors import UserError

TEST_SHARE = VALIDATION_SHARE = 0.2
MOST_VALIDATION_ROWS = 10_000
NO_GROUP = 0

Hashes = NDArray[np.uint64]
Rows = NDArray[np.int64]


def hash_texts(texts: Iterable[str]) -> Hashes:
    """Equal for texts that differ only in letter case and whitespace."""
    return _hash("".join(text.casefold().split()) for text in texts)


def hash_groups(groups: list[str]) -> Hashes:
    """A row with an empty cell is in no group."""
    hashes = _hash(groups)
    return np.where(hashes == _hash([""]), np.uint64(NO_GROUP), hashes)


def split_rows(
    rows: Rows,
    labels: NDArray[np.int32],
    items: Hashes,
    groups: Hashes,
    *,
    validation: bool,
    test: bool,
    most_validation: int = MOST_VALIDATION_ROWS,
) -> dict[str, Rows]:
    """Divide `rows` into "train" and the splits asked for. The other arrays are indexed by `rows`.

    Validation is drawn first, so that a class with one example to spare gives it to validation.
    """
    test_size = len(rows) * TEST_SHARE if test else 0
    validation_size = min((len(rows) - test_size) * VALIDATION_SHARE, most_validation) if validation else 0
    clusters = _clusters(items[rows], groups[rows])
    splits = {}
    for split, size in (("validation", validation_size), ("test", test_size)):
        if size:
            held = _hold_out(clusters, labels[rows], size)
            splits[split], rows, clusters = rows[held], rows[~held], clusters[~held]
    return {"train": rows, **splits}


def share_of(count: int, share: float, rng: np.random.Generator) -> Rows:
    """Random rows, ascending, and at least one."""
    if not 0 < share <= 1:
        raise UserError(f"A share of the examples must be above 0 and at most 1, not {share}.")
    return np.arange(count) if share == 1 else np.sort(rng.permutation(count)[: max(1, round(share * count))])


def _hash(strings: Iterable[str]) -> Hashes:
    digests = [hashlib.blake2b(string.encode(errors="replace"), digest_size=8).digest() for string in strings]
    return np.frombuffer(b"".join(digests), "<u8")


def _clusters(items: Hashes, groups: Hashes) -> Hashes:
    """Rows that share an item or a group, directly or through other rows, all get the least of their items' hashes."""
    grouped = groups != NO_GROUP
    if not grouped.any():
        return items
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    distinct_items, item_node = np.unique(items, return_inverse=True)
    group_node = len(distinct_items) + np.unique(groups[grouped], return_inverse=True)[1]
    nodes = group_node.max() + 1
    links = coo_array((np.ones(len(group_node), bool), (item_node[grouped], group_node)), (nodes, nodes))
    component = connected_components(links, directed=False)[1]
    least_node = np.unique(component, return_index=True)[1]
    return distinct_items[least_node[component[item_node]]]


def _hold_out(clusters: Hashes, labels: NDArray[np.int32], size: float) -> NDArray[np.bool_]:
    """Whole clusters that come to about `size` rows, with each class in proportion and none taken entirely."""
    # Clusters are numbered in the order of their hashes, which is the shuffle.
    _, cluster, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    class_sizes = np.bincount(labels)
    rarity = np.argsort(np.argsort(class_sizes, kind="stable"))[labels]
    # A cluster that has several classes counts for the rarest.
    stratum = _least(rarity, cluster, len(sizes))
    one_class = stratum == -_least(-rarity, cluster, len(sizes))

    # The largest cluster that has a class stays, so the class keeps a training example.
    by_size = np.argsort(-sizes, kind="stable")
    staying = by_size[_least(np.argsort(by_size)[cluster], labels, len(class_sizes))[class_sizes > 0]]
    free = np.delete(np.arange(len(sizes)), staying)

    # Clusters queue by how far through their stratum they are, so any head of the queue is stratified.
    # One that would fill the split alone goes to the back.
    oversized = sizes > max(size, 1)
    free = free[np.lexsort((oversized[free], stratum[free]))]
    place = np.arange(len(free)) - np.searchsorted(stratum[free], stratum[free])
    progress = (place + 0.5) / np.bincount(stratum)[stratum[free]]
    queue = free[np.lexsort((free, progress, np.where(oversized, sizes, 0)[free]))]

    # Much-repeated items and huge groups would otherwise be made up for with most of the other rows.
    size *= np.minimum(sizes, max(size, 1)).sum() / len(labels)
    held = np.zeros(len(sizes), bool)
    held[queue[np.cumsum(sizes[queue]) - sizes[queue] / 2 <= size]] = True
    held[queue[:1]] = True
    held[free[(place == 0) & one_class[free] & ~oversized[free]]] = True
    return held[cluster]


def _least(values: NDArray[np.integer], keys: NDArray[np.integer], count: int) -> NDArray[np.int64]:
    """The least value for each key below `count`."""
    least = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(least, keys, values)
    return least

"""Which settings mean something in which space."""

from archscout.spaces.own import is_own
from archscout.spaces.settings import ImageSpaceSettings, NetworkSettings, TextSpaceSettings

_FOR_CELLS_OF_BLOCKS = {"drop_path", "auxiliary_weight"}
_IGNORED = {
    "nasbench": _FOR_CELLS_OF_BLOCKS | {"form"},
    "genetic": _FOR_CELLS_OF_BLOCKS | {"form", "layers"},
    "flat": _FOR_CELLS_OF_BLOCKS,
    "hierarchical": _FOR_CELLS_OF_BLOCKS,
    "macro": _FOR_CELLS_OF_BLOCKS,
}
_DECIDING = {"text": ("layers", "window"), "macro": ("layers",)}


def unused_settings(space: str) -> set[str]:
    """The fields of `NetworkSettings` that the space ignores."""
    if is_own(space):
        return set(NetworkSettings.model_fields)
    used = TextSpaceSettings if space == "text" else ImageSpaceSettings
    return (NetworkSettings.model_fields.keys() - used.model_fields.keys()) | _IGNORED.get(space, set())


def deciding_settings(space: str) -> tuple[str, ...]:
    """Those on which the space's decisions depend, and so are part of an architecture."""
    return _DECIDING.get(space, ())

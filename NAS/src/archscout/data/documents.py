"""JSON and YAML from anywhere, as plain data of bounded size and depth. Every fault is a ValueError."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from archscout.data.limits import MOST_NESTING, MOST_YAML_VALUES, LimitError

_LONGEST_INTEGER = 100  # characters


def read_at_most(path: Path, most_bytes: int) -> bytes:
    """Counted as it arrives, because a pipe or a device states no size."""
    with path.open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise LimitError(f"It is larger than the limit of {most_bytes // 10**6} MB.")
    return content


def parse_json(text: str) -> Any:
    try:
        content = json.loads(text)
    except RecursionError:
        raise _too_deep() from None
    if text.count("[") + text.count("{") > MOST_NESTING:  # This spares the walk for nearly every line of JSON Lines.
        _check_nesting(content)
    return content


def parse_yaml(text: str | bytes, *, only_text: bool = False) -> Any:
    """With `only_text`, no value is taken for a number, a date or a truth value. No tag builds an object."""
    try:
        _check_extent(text)
        content = yaml.load(text, yaml.BaseLoader if only_text else _Loader)
    except LimitError:
        raise
    except RecursionError:  # Merge keys can chain.
        raise _too_deep() from None
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(re.sub(r'"<\w+ string>", ', "", str(error))[:1000]) from error
    except (ArithmeticError, AttributeError, LookupError, TypeError) as error:  # PyYAML's, as for `!!bool maybe`
        raise ValueError("A value does not fit its type. Put it in quotes, without a tag.") from error
    _check_nesting(content)
    return content


def _check_extent(text: str | bytes) -> None:
    """Before anything is built: a few lines of aliases can stand for billions of values."""
    values = 0
    size_of_anchor: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []  # each collection's anchor, and the number of values before it
    for event in yaml.parse(text, yaml.BaseLoader):
        match event:
            case yaml.CollectionStartEvent():
                unclosed.append((event.anchor, values))
                size_of_anchor[event.anchor] = MOST_YAML_VALUES  # What holds itself has no end.
                values += 1
            case yaml.CollectionEndEvent():
                anchor, before = unclosed.pop()
                size_of_anchor[anchor] = values - before
            case yaml.AliasEvent():
                values += size_of_anchor.get(event.anchor, 1)
            case yaml.ScalarEvent():
                values += 1
        if len(unclosed) > MOST_NESTING:
            raise _too_deep()
        if values > MOST_YAML_VALUES:
            raise LimitError(f"With its aliases written out, it is over the limit of {MOST_YAML_VALUES:,} values.")


def _check_nesting(content: Any) -> None:
    level = [content]
    for _ in range(MOST_NESTING + 1):
        if not (level := [each for each in level if isinstance(each, dict | list | tuple)]):
            return
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    raise _too_deep()


def _too_deep() -> LimitError:
    return LimitError(f"It is nested deeper than the limit of {MOST_NESTING} levels.")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would silently drop the first of two sections with one name."""
        names = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if repeated := [name for name, count in names.items() if count > 1]:
            raise yaml.YAMLError(f"{repeated[0]!r} is given twice. Keep one.")
        return super().construct_mapping(node, deep)

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        """A long one stays text, as a notation of bits should. As a number it could not even be printed."""
        return self.construct_scalar(node) if len(node.value) > _LONGEST_INTEGER else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)

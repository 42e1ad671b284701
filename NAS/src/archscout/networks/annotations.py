"""The marks that turn a Keras function into a search space.

Every annotation comes down to one step: given the choices made, select some branches and merge them. A `Builder`
carries that step out, either for one architecture or by recording every branch (see `graph.py`).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

from keras import Layer, ops

from general_controller.decisions import Choices, Decision

Tensor = Any
Merge = Callable[[list[Tensor]], Tensor]
Candidates = Mapping[Any, Any] | Sequence[Any]  # by label, or labelled by position
Value = TypeVar("Value")


class AnnotationError(ValueError):
    """A mistake in how the annotations are used, whatever the architecture."""


def add(tensors: list[Tensor]) -> Tensor:
    return reduce(ops.add, tensors)


@dataclass(frozen=True)
class Selection:
    """Which branches an architecture takes, and how several become one tensor."""

    taken: Callable[[Choices], list[int]]
    decision: str | None = None
    merge: Merge | None = None  # None when exactly one branch is taken

    def merged(self, tensors: list[Tensor]) -> Tensor:
        return self.merge(tensors) if self.merge and len(tensors) > 1 else tensors[0]


class Builder:
    """What the annotations talk to while a space's function runs."""

    def __init__(self) -> None:
        # (tensor, decision, label): the tensor is read if the decision takes that label.
        self.offers: list[tuple[Tensor, str, str]] = []

    def decide(self, decision: Decision, candidates: Sequence[Tensor] = ()) -> None:
        """Take note of a decision, and of the tensors it chooses among."""
        self.offers += [(tensor, decision.name, decision.options[index]) for index, tensor in enumerate(candidates)]

    def select(self, selection: Selection, branches: Sequence[Callable[[], Tensor]]) -> Tensor:
        raise NotImplementedError

    def value(self, decision: Decision) -> int:
        """The index of the option to build with."""
        raise NotImplementedError

    @contextmanager
    def listening(self) -> Iterator[None]:
        token = _builder.set(self)
        try:
            yield
        finally:
            _builder.reset(token)


_builder: ContextVar[Builder] = ContextVar("builder")


def layer_choice(name: str, candidates: Candidates, *inputs: Tensor) -> Tensor:
    """Apply one of `candidates` to `inputs`. A candidate is a layer, or a function that may hold further choices.

    Calls that give the same name make the same choice, each with weights of its own: this is how a cell repeats.
    """
    labels, functions = _labelled(name, candidates)
    if not all(callable(each) and not isinstance(each, type) for each in functions):
        raise AnnotationError(
            f"The candidates of {name!r} must be functions or layers, such as ReLU(). For tensors, use input_choice."
        )
    if not inputs and any(isinstance(each, Layer) for each in functions):
        raise AnnotationError(f"The layers of {name!r} have no input. Write layer_choice(name, candidates, x).")
    decision = Decision(name, "layer", labels)
    _current().decide(decision)
    return _current().select(_one_of(decision), [partial(function, *inputs) for function in functions])


def input_choice(name: str, candidates: Candidates) -> Tensor:
    """One of the tensors in `candidates`."""
    labels, tensors = _labelled(name, candidates)
    decision = Decision(name, "input", labels)
    _current().decide(decision, tensors)
    return _current().select(_one_of(decision), _as_branches(tensors))


def skip_choice(
    name: str,
    candidates: Candidates,
    *,
    onto: Tensor = None,
    otherwise: Tensor = None,
    merge: Merge = add,
    then: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """Merge any subset of `candidates`, and pass the result through `then`.

    Give `onto`, a tensor that is always part of the merge, or `otherwise`, a tensor that never is. When no skip is
    taken, that tensor is the result, unchanged.
    """
    if (onto is None) == (otherwise is None):
        raise AnnotationError(f"skip_choice {name!r} takes exactly one of `onto` and `otherwise`.")
    labels, tensors = _labelled(name, candidates)
    builder = _current()
    builder.decide(Decision(name, "skip", labels), tensors)
    always = [] if onto is None else [onto]

    def terms(choices: Choices) -> list[int]:
        return [*range(len(always)), *(len(always) + labels.index(label) for label in choices[name])]

    def joined() -> Tensor:
        merged = builder.select(Selection(terms, name, merge), _as_branches(always + tensors))
        return then(merged) if then else merged

    branches = _as_branches(always or [otherwise]) + ([joined] if tensors else [])
    return builder.select(Selection(lambda choices: [1 if choices[name] else 0], name), branches)


def value_choice(name: str, options: Sequence[Value]) -> Value:
    """One of some plain values, such as a width, a drop rate or a depth."""
    decision = Decision(name, "value", _labels(name, options))
    _current().decide(decision)
    return options[_current().value(decision)]


def merge_unused(
    states: Sequence[Tensor], merge: Merge = add, through: Sequence[Callable[[Tensor], Tensor]] | None = None
) -> Tensor:
    """Merge the `states` that no input or skip choice so far has taken, each after its own function in `through`.

    This adds no decision. The last state must be one that nothing could have taken.
    """
    if through and len(through) != len(states):
        raise ValueError(f"merge_unused has {len(states)} states, but {len(through)} functions in `through`.")
    builder = _current()
    readers = [[(name, label) for tensor, name, label in builder.offers if tensor is state] for state in states]
    if readers[-1]:
        raise ValueError("merge_unused needs a last state that no choice can take, or there may be nothing to merge.")

    def unused(choices: Choices) -> list[int]:
        return [index for index, offers in enumerate(readers) if not any(_takes(choices, *offer) for offer in offers)]

    branches = list(map(partial, through, states)) if through else _as_branches(states)
    return builder.select(Selection(unused, merge=merge), branches)


def _takes(choices: Choices, name: str, label: str) -> bool:
    answer = choices.get(name)
    return label in answer if isinstance(answer, list) else label == answer


def _one_of(decision: Decision) -> Selection:
    return Selection(lambda choices: [decision.options.index(choices[decision.name])], decision.name)


def _labelled(name: str, candidates: Candidates) -> tuple[tuple[str, ...], list[Any]]:
    if isinstance(candidates, Mapping):
        return _labels(name, list(candidates)), list(candidates.values())
    return tuple(map(str, range(len(candidates)))), list(candidates)


def _labels(name: str, options: Sequence[Any]) -> tuple[str, ...]:
    """Different for each option, even for 1 and "1", and the same in every process."""
    for spell in str, repr:
        labels = tuple(getattr(option, "__name__", None) or spell(option) for option in options)
        if len(set(labels)) == len(labels) and " at 0x" not in "".join(labels):
            return labels
    raise AnnotationError(
        f"The options of {name!r} must differ, and be plain values such as numbers, strings or tuples. "
        "For other objects, choose among the keys of a dict."
    )


def _as_branches(tensors: Sequence[Tensor]) -> list[Callable[[], Tensor]]:
    return [partial(lambda same: same, tensor) for tensor in tensors]


def _current() -> Builder:
    if (builder := _builder.get(None)) is None:
        raise RuntimeError("Annotations work only inside a function that is being searched, and not in a layer's call.")
    return builder

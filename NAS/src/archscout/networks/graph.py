"""The graph that annotations record: every branch of every choice, in Keras tensors or in symbols."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import keras

from archscout.networks.annotations import AnnotationError, Builder, Selection, Tensor
from archscout.networks.symbols import Symbol
from general_controller.decisions import Choices, Decision

# Builds a network from fresh `keras.Input`s or a fresh `Symbol`, and returns those inputs and its output.
Declaration = Callable[[], tuple[Any, Tensor]]


@dataclass(frozen=True)
class Step:
    """How a tensor is made: by a layer or a Keras operation, or by selecting among `inputs`."""

    operation: Any
    inputs: list[Tensor]
    node: Any

    @classmethod
    def making(cls, tensor: Tensor) -> "Step":
        if isinstance(tensor, Symbol):
            return cls(tensor.made_by, list(tensor.inputs), None)
        # Keras has no public way to walk a graph. This class is the only place that relies on its private one.
        operation, node_index, _ = tensor._keras_history
        node = operation._inbound_nodes[node_index]
        return cls(operation, list(node.input_tensors), node)

    @property
    def selection(self) -> Selection | None:
        if isinstance(self.operation, _Select):
            return self.operation.selection
        return self.operation if isinstance(self.operation, Selection) else None

    def repeat(self, values: dict[int, Tensor], training: bool | None = None) -> None:
        """Call the operation again on what `values` holds for its inputs, and add its outputs to `values`."""
        args, kwargs = self.node.arguments.fill_in(values)
        if training is not None and isinstance(self.operation, keras.Layer):
            kwargs = {"training": training, **kwargs}
        outputs = keras.tree.flatten(self.operation(*args, **kwargs))
        values.update(zip(map(id, self.node.outputs), outputs, strict=True))


@dataclass(frozen=True)
class Graph:
    inputs: Any
    output: Tensor
    decisions: tuple[Decision, ...]
    # Why one set of weights cannot serve every architecture, if it cannot.
    unshareable: str | None

    @classmethod
    def record(cls, declare: Declaration) -> "Graph":
        recorder = Recorder()
        with recorder.listening():
            inputs, output = declare()
        return cls(inputs, output, tuple(recorder.decisions.values()), recorder.unshareable)

    @cached_property
    def steps(self) -> list[tuple[Tensor, Step]]:
        """Every tensor with the step that makes it, each after its inputs."""
        tensors = in_running_order([self.output], lambda tensor: Step.making(tensor).inputs)
        return [(tensor, Step.making(tensor)) for tensor in tensors]

    def live_steps(self, choices: Choices) -> list[tuple[Tensor, Step]]:
        """The steps that reach the output under `choices`. A selection keeps only the inputs it takes."""
        live, needed = [], {id(self.output)}
        for tensor, step in reversed(self.steps):
            if id(tensor) in needed:
                if step.selection:
                    step = replace(step, inputs=[step.inputs[index] for index in step.selection.taken(choices)])
                needed.update(map(id, step.inputs))
                live.append((tensor, step))
        return live[::-1]

    def effective(self, choices: Choices) -> Choices:
        """`choices` without those that have no effect, because they lie on a branch that nothing reads."""
        selections = [step.selection for _, step in self.live_steps(choices) if step.selection]
        # A value can change the wiring, and `merge_unused` depends on choices that do not reach the output.
        if any(decision.kind == "value" for decision in self.decisions) or not all(s.decision for s in selections):
            return choices
        live = {selection.decision for selection in selections}
        return {name: answer for name, answer in choices.items() if name in live}


def in_running_order(outputs: list[Tensor], inputs_of: Callable[[Tensor], Sequence[Tensor]]) -> list[Tensor]:
    """All that `outputs` are made from, each after its inputs. Networks are too deep for recursion."""
    ordered, seen = [], set()
    stack = [(output, False) for output in reversed(outputs)]
    while stack:
        tensor, inputs_done = stack.pop()
        if inputs_done:
            ordered.append(tensor)
        elif id(tensor) not in seen:
            seen.add(id(tensor))
            stack += [(tensor, True), *((source, False) for source in reversed(inputs_of(tensor)))]
    return ordered


class _Select(keras.Operation):
    """Stands in the graph for a choice that has not been made."""

    def __init__(self, selection: Selection) -> None:
        super().__init__()
        self.selection = selection

    def compute_output_spec(self, branches: list[Tensor], like: tuple[Any, str]) -> Tensor:
        return keras.KerasTensor(*like)


def stand_in(selection: Selection, branches: list[Tensor], like: Tensor) -> Tensor:
    """The result of a selection among Keras tensors that has yet to be made."""
    return _Select(selection).symbolic_call(branches, like=(like.shape, like.dtype))


class Recorder(Builder):
    def __init__(self) -> None:
        super().__init__()
        self.decisions: dict[str, Decision] = {}
        self.unshareable: str | None = None
        self._condition: tuple[tuple[str, int], ...] = ()

    def decide(self, decision: Decision, candidates: Sequence[Tensor] = ()) -> None:
        super().decide(decision, candidates)
        if not decision.options and decision.kind != "skip":
            raise AnnotationError(f"Choice {decision.name!r} has nothing to choose from.")
        first = self.decisions.get(decision.name)
        if first is None:
            anchors = self._anchors(candidates) if decision.kind == "skip" else ()
            self.decisions[decision.name] = replace(decision, anchors=anchors, when=self._condition)
        elif (first.kind, first.options) != (decision.kind, decision.options):
            raise AnnotationError(
                f"Choice {decision.name!r} is made twice, from {first.options} and {decision.options}. "
                "Give the two different names."
            )
        else:
            self.decisions[decision.name] = replace(first, when=self._widened(first))

    def select(self, selection: Selection, branches: Sequence[Callable[[], Tensor]]) -> Tensor:
        name = selection.decision
        tensors = [self.through(selection, index, branch) for index, branch in enumerate(branches)]
        # A candidate may give None, for "no edge".
        present = [tensor for tensor in tensors if tensor is not None]
        example = selection.merged(present)
        if any(tensor is None or tensor.shape != example.shape for tensor in tensors):
            self._cannot_share(f"the shape of the result of {name or 'merge_unused'!r} depends on the choice")
        tensors = [present[0] if tensor is None else tensor for tensor in tensors]
        if isinstance(example, Symbol):
            return Symbol(example.shape, selection, tuple(tensors))
        return stand_in(selection, tensors, example)

    def through(self, selection: Selection, index: int, branch: Callable[[], Tensor]) -> Tensor:
        """Run a branch. Decisions inside a candidate of a layer choice are conditional on it."""
        outer, name = self._condition, selection.decision
        if name and self.decisions[name].kind == "layer":
            self._condition = ((name, index),)
        try:
            return branch()
        finally:
            self._condition = outer

    def value(self, decision: Decision) -> int:
        self._cannot_share(f"{decision.name!r} is a value choice")
        return 0

    def _cannot_share(self, reason: str) -> None:
        self.unshareable = self.unshareable or reason

    def _widened(self, decision: Decision) -> tuple[tuple[str, int], ...]:
        """The conditions of a decision that is met again. One that depends on a later decision always counts."""
        order = list(self.decisions)
        if decision.when and self._condition and order.index(self._condition[0][0]) < order.index(decision.name):
            return tuple(dict.fromkeys(decision.when + self._condition))
        return ()

    def _anchors(self, candidates: Sequence[Tensor]) -> tuple[str | None, ...]:
        """The controller tells skips apart by their anchors, so no anchor is given twice."""
        names = [self._latest_decision(tensor) for tensor in candidates]
        return tuple(None if name in names[:index] else name for index, name in enumerate(names))

    def _latest_decision(self, tensor: Tensor) -> str | None:
        """The decision of the nearest selection that `tensor` is made from."""
        frontier, seen = [tensor], {id(tensor)}
        for current in frontier:
            step = Step.making(current)
            if step.selection and step.selection.decision:
                return step.selection.decision
            frontier += [source for source in step.inputs if id(source) not in seen]
            seen.update(map(id, step.inputs))
        return None

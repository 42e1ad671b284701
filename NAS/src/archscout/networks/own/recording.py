"""One run of a declaration in which choices may change shapes, decide what else is chosen, or fail.

A choice whose branches all fit stays open in the graph, as in `graph.py`. Any other, and every value, is settled on
the spot. So one recording serves all the architectures that agree on what it settled.
"""

import random
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import keras

from archscout.networks.annotations import AnnotationError, Selection, Tensor, add
from archscout.networks.graph import Declaration, Graph, Recorder, stand_in
from general_controller.decisions import Choices, Decision

Answer = str | list[str]
Pick = Callable[[Decision], Answer]

_MOST_CHOICES = 1000


@dataclass(frozen=True, eq=False)
class Recording:
    decisions: dict[str, Decision]  # all that were met, in order
    settled: Choices
    graph: Graph | None  # None if the declaration failed

    def serves(self, pick: Pick) -> bool:
        return all(pick(self.decisions[name]) == answer for name, answer in self.settled.items())


def record(declare: Declaration, pick: Pick, seed: int = 0) -> tuple[Recording, list[Exception]]:
    """Also gives what went wrong in any branch. If the whole failed, the reason comes last.

    The path of each weight begins with a code for where its layer stands among the choices.
    """
    recorder, graph = _SettlingRecorder(pick), None
    try:
        with _seeded(seed), recorder.listening(), recorder.scope, losing_masks_quietly():
            recorder.move_to("")
            graph = Graph(*declare(), tuple(recorder.decisions.values()), None)
    except Exception as error:
        recorder.errors.append(error)
    return Recording(recorder.decisions, recorder.settled, graph), recorder.errors


def among(decision: Decision, answer: Answer) -> Answer:
    """What is on offer may depend on earlier choices. A skip that is not on offer is not taken."""
    if isinstance(answer, list):
        return [label for label in answer if label in decision.options]
    if answer not in decision.options:
        raise ValueError(f"After the choices before it, {decision.name!r} does not offer {answer!r}.")
    return answer


@contextmanager
def losing_masks_quietly() -> Iterator[None]:
    """Keras warns at every call of a layer that drops a mask. Texts have one fixed length, so that does no harm."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*does not support masking")
        yield


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras seeds its layers from `random`."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


class _SettlingRecorder(Recorder):
    def __init__(self, pick: Pick) -> None:
        super().__init__()
        self.settled: Choices = {}
        self.errors: list[Exception] = []
        self.scope = ExitStack()
        self._pick, self._branch, self._place = pick, "", ""
        self._met: Counter[str] = Counter()

    def move_to(self, place: str) -> None:
        self._place = place
        self.scope.close()
        self.scope.enter_context(keras.name_scope(f"{zlib.crc32(place.encode()):08x}"))

    def decide(self, decision: Decision, candidates: Sequence[Tensor] = ()) -> None:
        if not all(isinstance(each, keras.KerasTensor) for each in candidates):
            raise AnnotationError(f"{decision.name!r} chooses among tensors. For layers, use layer_choice.")
        super().decide(decision)
        if len(self.decisions) > _MOST_CHOICES:
            raise AnnotationError(f"There are more choices than the limit of {_MOST_CHOICES:,}.")
        self._met[name := f"{self._branch}/{decision.name}"] += 1
        self.move_to(f"{name}#{self._met[name]}")

    def value(self, decision: Decision) -> int:
        return decision.options.index(self._settle(decision.name)[decision.name])

    def select(self, selection: Selection, branches: Sequence[Callable[[], Tensor]]) -> Tensor:
        if selection.decision is None:
            raise AnnotationError("merge_unused is for the built-in spaces.")
        outer, place, results = self._branch, self._place, []
        for index, branch in enumerate(branches):
            self._branch = f"{place}={index}"
            self.move_to(self._branch)
            results.append(self._result_of(selection, index, branch))
        self._branch = outer
        self.move_to(f"{place}.")
        # A merge of the user's may change the shape or hold weights.
        summed = selection.merge in (None, add)
        if summed and all(_alike(result, results[0]) for result in results):
            return stand_in(selection, results, results[0])
        # The merge of a skip that takes nothing is recorded, but never read.
        taken = [results[index] for index in selection.taken(self._settle(selection.decision)) or [0]]
        for result in taken:
            if isinstance(result, Exception):
                raise result
        merged = selection.merged(taken)
        if summed and len(taken) > 1:
            return stand_in(replace(selection, taken=lambda _: list(range(len(taken)))), taken, merged)
        return merged

    def _result_of(self, selection: Selection, index: int, branch: Callable[[], Tensor]) -> Tensor | Exception:
        try:
            return self.through(selection, index, branch)
        except Exception as error:
            self.errors.append(error)
            return error

    def _settle(self, name: str) -> Choices:
        decision = self.decisions[name]
        self.settled[name] = self._pick(decision)
        return {name: among(decision, self.settled[name])}


def _alike(*results: Tensor | Exception) -> bool:
    tensors = [result for result in results if isinstance(result, keras.KerasTensor)]
    return len(tensors) == len(results) and len({(tensor.shape, tensor.dtype) for tensor in tensors}) == 1

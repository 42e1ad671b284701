"""A user's function as a search space."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import astuple
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import keras
import numpy as np

from archscout.data.fingerprint import fingerprint
from archscout.errors import UserError
from archscout.networks.annotations import AnnotationError, Tensor
from archscout.networks.backend import Work
from archscout.networks.own.calls import Call, calls_of
from archscout.networks.own.checks import LayerError, try_out
from archscout.networks.own.network import Network, count_values
from archscout.networks.own.recording import Pick, Recording, among, record
from archscout.spaces.own.discovery import Discovery, answering
from archscout.spaces.own.function import Function, explain
from archscout.spaces.space import Space
from general_controller.decisions import ArchitectureError, Choices, DecisionSpace, Genes

# Of the recordings that are kept, each of which holds starting weights for all its branches.
_MOST_RECORDINGS, _MOST_WEIGHTS = 256, 100_000_000
_REMEMBERED_DIGESTS, _EXAMPLES = 16_384, 5


class _Kept(NamedTuple):
    calls: dict[Any, Call]  # empty if no network can be made of the recording
    weights: int


class OwnSpace(Space):
    """`shape` is an image's, or a text's length and the width of its vectors. Making one checks the function.

    An architecture is valid if it builds. `notes` say why some do not.
    """

    def __init__(self, function: Function, shape: tuple[int, ...], classes: int) -> None:
        super().__init__(self._declaration)
        self.function, self.shape, self.classes = function, shape, classes
        self.notes: list[str] = []
        self._kept: dict[Recording, _Kept] = {}  # the least recently used first
        self.work: dict[str, Work] = {}  # by a call's description
        self._digest = lru_cache(_REMEMBERED_DIGESTS)(self._digest_of)
        try:
            self._discover()
        except LayerError as error:
            raise UserError(f"{function}: {error}{self._cause_of(error)}") from error
        except AnnotationError as error:
            raise UserError(f"{function}: {error}") from error

    @cached_property
    def decisions(self) -> DecisionSpace:
        return DecisionSpace(
            self._found,
            valid=lambda choices: bool(self._digest(json.dumps(choices))),
            canonical=lambda choices: {"network": self._digest(json.dumps(choices))},
        )

    @cached_property
    def examples(self) -> Genes:
        """A few random architectures, the same in every process."""
        return self.decisions.uniform(_EXAMPLES, np.random.default_rng(0))

    @cached_property
    def fingerprint(self) -> str:
        """It changes with the decisions, and with the layers of the examples."""
        return fingerprint(list(map(astuple, self._found)), [self.network(genes).digest for genes in self.examples])

    @property
    def reads_text(self) -> bool:
        return len(self.shape) == 2

    def network(self, genes: Genes) -> Network:
        """With the starting weights that every process gives it."""
        return self._network(self.decisions.choices(genes))

    def starting_weights(self, network: Network, seed: int) -> dict[str, keras.Variable]:
        """Other trainable weights for it, from the function's own initialisers."""
        recording, _ = record(self._declare, answering(network.choices), seed)
        assert recording.graph
        calls = calls_of(recording.graph, recording.settled).values()
        return {name: weight for call in calls for name, weight in call.trainable.items()}

    def parameters(self, genes: Genes) -> int:
        return self.network(genes).parameters

    def _declaration(self) -> tuple[Tensor, Tensor]:
        x = keras.Input(self.shape)
        with redirect_stdout(sys.stderr):  # Stdout is for results.
            # The vector of padding is zero, and no token's is.
            logits = self.function.build(keras.layers.Masking()(x) if self.reads_text else x, self.classes)
        if not isinstance(logits, keras.KerasTensor):
            raise AnnotationError(
                f"It returns a {type(logits).__name__}. Return the tensor of logits that the layers make of x."
            )
        if logits.shape != (None, self.classes):
            raise ValueError(
                f"It returns the shape {logits.shape}, but logits have the shape (None, {self.classes}). "
                "Pool or flatten, and end in Dense(classes)."
            )
        return x, logits

    def _discover(self) -> None:
        failures: list[str] = []

        def record_checking(pick: Pick) -> Recording:
            recording, errors = record(self._declare, pick)
            for error in errors:
                failures.append(explain(error, self.function.path))
                # Keras raises a ValueError for shapes that do not fit. Anything else is a slip in the code.
                if isinstance(error, AnnotationError) or not isinstance(error, ValueError):
                    raise UserError(f"{self.function} failed. {failures[-1]}") from error
            return recording

        discovery = Discovery(record_checking)
        if not discovery.built:
            x = "a text's word vectors, so it needs no Embedding" if self.reads_text else "an image"
            raise UserError(
                f"No architecture of {self.function} builds on x of shape {(None, *self.shape)}, where each example "
                f"is {x}. {failures[-1]}"
            )
        if failures:
            self.notes.append(f"Architectures of {self.function} that do not build are left out. One: {failures[0]}")
        self._found = discovery.decisions
        if not self._found:
            raise UserError(
                f"{self.function} makes no choices. Mark some with layer_choice, input_choice, skip_choice or "
                "value_choice, which archscout exports."
            )
        self._require_repeatable(discovery.built[0])
        kinds: dict[str, Call] = {}
        for recording in discovery.built:
            self._keep(recording, calls := self._checked_calls(recording))
            kinds |= {call.kind: call for call in calls.values()}
        self.calls = list(kinds.values())  # one of each kind
        if not any(call.trainable for call in self.calls):
            raise UserError(f"{self.function} has no weights to train. End it in Dense(classes).")

    def _require_repeatable(self, first: Recording) -> None:
        """Every training and every process runs the function anew, and must get the same layers."""
        second, _ = record(self._declare, answering(first.settled), seed=1)
        if _descriptions(first) != _descriptions(second):
            raise UserError(
                f"{self.function} builds other layers each time that it is called. "
                "Make them depend only on x, classes and the choices."
            )

    def _checked_calls(self, recording: Recording) -> dict[Any, Call]:
        if recording.graph is None:
            return {}
        calls = calls_of(recording.graph, recording.settled)
        if any(call.description not in self.work for call in calls.values()):
            self.work |= try_out(recording.graph, calls)
        return calls

    def _keep(self, recording: Recording, calls: dict[Any, Call]) -> None:
        kept = self._kept
        kept[recording] = _Kept(calls, sum(count_values(call.weights) for call in calls.values()))
        while len(kept) > 1 and (len(kept) > _MOST_RECORDINGS or sum(k.weights for k in kept.values()) > _MOST_WEIGHTS):
            del kept[next(iter(kept))]

    def _network(self, choices: Choices) -> Network:
        pick = answering(choices)
        if recording := next((each for each in reversed(self._kept) if each.serves(pick)), None):
            self._kept[recording] = self._kept.pop(recording)
        else:
            recording, _ = record(self._declare, pick)
            try:
                self._keep(recording, self._checked_calls(recording))
            except LayerError:
                self._keep(recording, {})
        if not (calls := self._kept[recording].calls) or recording.graph is None:
            raise ArchitectureError("The architecture does not build.")
        offered = {name: among(each, pick(each)) for name, each in recording.decisions.items()}
        return Network(recording.graph, calls, offered, self.work)

    def _digest_of(self, choices_as_json: str) -> str:
        """Empty if the architecture does not build, or has nothing to train."""
        try:
            network = self._network(json.loads(choices_as_json))
        except ValueError:
            return ""
        return network.digest if network.trainable else ""

    def _cause_of(self, error: LayerError) -> str:
        return f" {explain(error.__cause__, self.function.path)}" if error.__cause__ else ""


def _descriptions(recording: Recording) -> list[str]:
    calls = calls_of(recording.graph, recording.settled) if recording.graph else {}
    return [call.description for call in calls.values()]

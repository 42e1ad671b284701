"""Finds the decisions of a function in which one choice may decide whether others are made, as a depth does.

The function is run with the last options, the first, and a few random ones. From each run that shows a new decision,
every settled choice is varied by itself. A decision that only some values of an earlier one show is conditional on it.
"""

import random
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from archscout.networks.annotations import AnnotationError
from archscout.networks.own.recording import Answer, Pick, Recording
from general_controller.decisions import Choices, Decision

_RANDOM_STARTS = 4

Conditions = list[tuple[str, str]]  # as `Decision.when`, but by label


def _first_answer(decision: Decision) -> Answer:
    return [] if decision.kind == "skip" else decision.options[0]


def answering(choices: Choices, otherwise: Pick = _first_answer) -> Pick:
    return lambda decision: choices[decision.name] if decision.name in choices else otherwise(decision)


class Discovery:
    """`built` are the runs in which the function did not fail."""

    def __init__(self, record: Callable[[Pick], Recording]) -> None:
        self._record = record
        self._runs: list[Recording] = []
        self._homes: dict[str, Recording] = {}  # for each decision, the first run that showed it and built
        self._varied: dict[tuple[Recording, str, str], Recording] = {}
        met: set[str] = set()
        starts: list[Pick] = [_last_answer, _first_answer, *(partial(_random_answer, n) for n in range(_RANDOM_STARTS))]
        for start in starts:
            waiting = deque([self._run(start)])
            while waiting:
                run = waiting.popleft()
                if run.decisions.keys() - (self._homes if run.graph else met):
                    met.update(run.decisions)
                    self._homes |= {name: run for name in run.decisions if run.graph and name not in self._homes}
                    waiting.extend(self._variations(run, start))
        self.built = [run for run in self._runs if run.graph]

    @property
    def decisions(self) -> list[Decision]:
        found: dict[str, Decision] = {}
        for name in self._homes:
            sightings = [run.decisions[name] for run in self.built if name in run.decisions]
            if len(kinds := {each.kind for each in sightings}) > 1:
                raise AnnotationError(f"The name {name!r} is given to {' and '.join(sorted(kinds))} choices.")
            # The options may depend on earlier choices, as where an input is chosen among all the layers so far.
            options = tuple(dict.fromkeys(label for each in sightings for label in each.options))
            order = list(found)
            usable = (
                conditions
                for conditions in (self._candidates_around(name), self._values_that_show(name))
                if conditions and all(parent in found for parent, _ in conditions)
            )
            nearest = max(usable, key=lambda conditions: order.index(conditions[0][0]), default=[])
            when = tuple((parent, found[parent].options.index(label)) for parent, label in nearest)
            found[name] = replace(sightings[0], options=options, anchors=(), when=when)
        return list(found.values())

    def _run(self, pick: Pick) -> Recording:
        if (run := next((run for run in self._runs if run.serves(pick)), None)) is None:
            self._runs.append(run := self._record(pick))
        return run

    def _variations(self, run: Recording, otherwise: Pick) -> Iterator[Recording]:
        for name in run.settled:
            decision = run.decisions[name]
            options = list(decision.options)
            answers: list[Answer] = [[], options] if decision.kind == "skip" else [*options]
            for answer in answers:
                varied = self._run(answering({**run.settled, name: answer}, otherwise))
                self._varied[run, name, str(answer)] = varied
                yield varied

    def _candidates_around(self, name: str) -> Conditions:
        """Those of layer choices that the decision stands in, unless it is also made outside of any."""
        conditions = [
            [(parent, run.decisions[parent].options[option]) for parent, option in run.decisions[name].when]
            for run in self.built
            if name in run.decisions
        ]
        return list(dict.fromkeys(pair for each in conditions for pair in each)) if all(conditions) else []

    def _values_that_show(self, name: str) -> Conditions:
        """Of the nearest earlier choice with an option under which the decision is not made."""
        home, showing = self._homes[name], [run for run in self.built if name in run.decisions]
        earlier = list(home.decisions)[: list(home.decisions).index(name)]
        for parent in (home.decisions[each] for each in reversed(earlier)):
            if parent.kind == "skip" or not all(parent.name in run.settled for run in showing):
                continue
            hiding = [
                label
                for label in parent.options
                if self._varied[home, parent.name, label].graph
                and all(run.settled[parent.name] != label for run in showing)
            ]
            if hiding:
                runs = (run for run in self.built if parent.name in run.decisions)
                labels = dict.fromkeys(label for run in runs for label in run.decisions[parent.name].options)
                return [(parent.name, label) for label in labels if label not in hiding]
        return []


def _last_answer(decision: Decision) -> Answer:
    return list(decision.options) if decision.kind == "skip" else decision.options[-1]


def _random_answer(seed: int, decision: Decision) -> Answer:
    rng = random.Random(f"{seed} {decision.name}")
    if decision.kind == "skip":
        return [label for label in decision.options if rng.random() < 0.5]
    return rng.choice(decision.options)

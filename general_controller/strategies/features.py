"""An architecture as numbers for a model of its reward."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from general_controller.decisions import Decision, DecisionSpace, Genes
from general_controller.strategies.history import Numbers

_MOST_OPTIONS = 1000
_NUMBER = re.compile(r"-?\d+\.?\d*(e[-+]?\d+)?")


class TooManyOptionsError(ValueError):
    """The space is sound, but needs another strategy. The message is meant for the user."""


class _Test(NamedTuple):
    """Whether a gene holds one of some options."""

    place: int
    passes: tuple[bool, ...]  # For each option.
    family: tuple[str, ...]
    owner: Hashable
    tally: Hashable  # Tests of different genes with the same tally are also counted together.


class Features:
    """Three sorts of column, all 0 for inactive genes:

    - whether a gene holds an option;
    - where options are numbers, whether it holds that one or a larger, so that near values look alike;
    - how many decisions with the same options pass such a test, and how many skips a decision takes, so that what is
      learned of an operation in one layer carries over to the others.

    Each column has a family, for its sort and its kind of decision, and an owner within it. Every family adds the same
    to the squared distance between two uniform draws, which averages 1.
    """

    def __init__(self, space: DecisionSpace) -> None:
        self._space = space
        tests = [test for each in space.decisions for test in _tests(each, space.slices[each.name].start)]
        self._places = np.array([test.place for test in tests], int)
        # Each test's answers follow a False, which the -1 of an inactive gene finds.
        self._answers = np.array([answer for test in tests for answer in (False, *test.passes)], float)
        self._starts = np.cumsum([1, *(len(test.passes) + 1 for test in tests)])[:-1]

        members = defaultdict(list)
        for column, test in enumerate(tests):
            members[test.tally].append(column)
        tallies = [columns for columns in members.values() if len(columns) > 1]
        self._tallies = np.zeros((len(tests), len(tallies)))
        for tally, columns in enumerate(tallies):
            self._tallies[columns, tally] = 1

        counted = [tests[columns[0]] for columns in tallies]
        self.families = _numbered([test.family for test in tests] + [("count", *test.family) for test in counted])
        self.owners = _numbered([test.owner for test in tests] + [test.tally for test in counted])
        chances = np.array([np.mean(test.passes) for test in tests])
        distances = np.bincount(self.families, self._with_tallies(2 * chances * (1 - chances)))
        self._scales = (len(distances) * distances[self.families]) ** -0.5

    def __call__(self, rows: Genes) -> Numbers:
        passed = self._answers.take(self._space.masked(rows).take(self._places, axis=1) + self._starts)
        return self._with_tallies(passed) * self._scales

    def _with_tallies(self, passed: Numbers) -> Numbers:
        return np.concatenate([passed, passed @ self._tallies], axis=-1)


def _tests(decision: Decision, start: int) -> Iterator[_Test]:
    name, kind, options = decision.name, decision.kind, decision.options
    if kind == "skip":
        yield from (_Test(start + bit, (False, True), (kind,), name, (name,)) for bit in range(decision.size))
        return
    if len(options) > _MOST_OPTIONS:
        raise TooManyOptionsError(
            f"Decision {name!r} has {len(options):,} options, but bayes and smbo model at most {_MOST_OPTIONS:,}. "
            "Offer fewer, or search with evolution."
        )
    # Of two options, one column says all.
    for option in options if len(options) > 2 else options[1:]:
        yield _Test(start, tuple(each == option for each in options), (kind,), name, (options, option))
    if len(options) > 2 and all(map(_NUMBER.fullmatch, options)):
        values = [float(each) for each in options]
        for least in sorted(set(values))[1:]:
            yield _Test(start, tuple(each >= least for each in values), ("order", kind), name, (options, least))


def _numbered(keys: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)

"""A benchmark table: the recorded accuracies of a space's architectures, looked up in place of training."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from archscout.errors import UserError, listed
from general_controller.decisions import Choices, Decision, DecisionSpace, Genes

# What a strategy may be told. It is judged on the mean test accuracy, whichever it sees.
SIGHTS = {
    "validation": "the validation accuracy",
    "run": "the test accuracy of one run",
    "test": "the test accuracy that it is judged on",
}

# Accuracies in percent, with a row for each architecture and a column for each time that it was trained.
Runs = NDArray[np.float64]
Offer = TypeVar("Offer", str, int)


class Benchmark(NamedTuple):
    """`key` gives the name under which a table keeps an architecture, or None for choices that make none."""

    name: str
    architectures: int
    decisions: Callable[[], Sequence[Decision]]
    key: Callable[[Choices], str | None]


class Task(NamedTuple):
    """Which of a file's trainings to take. None leaves the choice to the file."""

    dataset: str | None = None
    epochs: int | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """One benchmark on one data set and schedule. `keys` are sorted, and name the rows of the accuracies."""

    benchmark: Benchmark
    title: str
    keys: NDArray[np.bytes_]
    test: Runs
    validation: Runs | None = None

    @classmethod
    def of(
        cls,
        benchmark: Benchmark,
        details: str,
        keys: Sequence[str] | NDArray[np.bytes_],
        test: Runs,
        validation: Runs | None = None,
    ) -> "Table":
        """From rows in any order. Those that would give a wrong regret raise ValueError."""
        names = np.array(keys, np.bytes_)
        ordered, rows, counts = np.unique(names, return_index=True, return_counts=True)
        if counts.max() > 1:
            raise ValueError(f"{ordered[counts.argmax()].decode()} is listed more than once")
        for runs in [test] if validation is None else [test, validation]:
            if (wrong := np.argwhere(~((runs >= 0) & (runs <= 100)))).size:
                row, run = wrong[0]
                raise ValueError(f"{names[row].decode()} has an accuracy of {runs[row, run]:g}, which is no percentage")
            if runs.max() <= 1:
                raise ValueError("no accuracy is above 1, but they must be in percent")
        title = f"{benchmark.name} ({details})"
        return cls(benchmark, title, ordered, test[rows], None if validation is None else validation[rows])

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def space(self) -> DecisionSpace:
        """Its valid architectures are the table's entries, and each entry has one id."""
        decisions = self.benchmark.decisions()
        if len(self) == math.prod(len(decision.options) for decision in decisions):
            return DecisionSpace(decisions)
        return DecisionSpace(
            decisions,
            valid=lambda choices: self._find(choices) is not None,
            canonical=lambda choices: {"key": str(self.benchmark.key(choices))},
        )

    @cached_property
    def accuracies(self) -> NDArray[np.float64]:
        """Each entry's test accuracy, as the mean of its runs."""
        return np.asarray(self.test).mean(axis=1)

    def entry(self, genes: Genes) -> int:
        """The architecture's row."""
        choices = self.space.choices(np.asarray(genes))
        if (row := self._find(choices)) is None:
            raise UserError(
                f"{self.benchmark.key(choices) or 'That invalid architecture'} is not in this table, which holds "
                f"{len(self):,} of the {self.benchmark.architectures:,} architectures of {self.benchmark.name}."
            )
        return row

    def accuracy(self, genes: Genes) -> float:
        return float(self.accuracies[self.entry(genes)])

    def regret(self, genes: Genes) -> float:
        """The points of test accuracy by which the architecture falls short of the table's best."""
        return float(self.accuracies.max()) - self.accuracy(genes)

    def sight(self, wanted: str | None) -> str:
        """One of SIGHTS that the table can give. The default is validation, where there is any."""
        held = {"validation": self.validation is not None, "test": True, "run": self.test.shape[1] > 1}
        offered = [name for name, is_held in held.items() if is_held]
        return choose(self.title, "--sees", wanted, offered, offered[0])

    def rewards(self, sees: str, seed: int) -> NDArray[np.float64]:
        """What a query of each entry gives, as a fraction. The seed fixes its run, so all searches meet one noise."""
        if self.sight(sees) == "test":
            return self.accuracies / 100
        runs = self.test if sees == "run" else self.validation
        assert runs is not None
        # Not the bare seed, which is the strategy's.
        drawn = np.random.default_rng([seed, 1]).integers(runs.shape[1], size=len(self))
        return np.asarray(runs)[np.arange(len(self)), drawn] / 100

    def _find(self, choices: Choices) -> int | None:
        if (key := self.benchmark.key(choices)) is None:
            return None
        row = int(self.keys.searchsorted(key.encode()))
        return row if row < len(self) and self.keys[row] == key.encode() else None


def choose(holder: str, option: str, wanted: Offer | None, offered: Collection[Offer], default: Offer) -> Offer:
    if wanted is None:
        return default
    if wanted not in offered:
        raise UserError(
            f"{holder} has nothing for {option} {wanted}. It has {listed([str(each) for each in offered])}."
        )
    return wanted


def check_dataset(holder: str, task: Task) -> None:
    """For the benchmarks that were trained on CIFAR-10 alone."""
    choose(holder, "--dataset", task.dataset, ["cifar10"], "cifar10")

"""When each stage after the search has to end, going by this machine's speed so far."""

import math
import time
from collections.abc import Sequence

from archscout.evaluators.baseline import Baseline
from archscout.runs.budget import Budget, TrainingPlan, plan_training
from archscout.runs.candidates import Candidate
from archscout.runs.settings import Stage
from archscout.runs.stages.trainers import Trainers
from archscout.runs.workshop import Workshop

_GRID_SHARE = 0.45  # of the time for selection, at most
# Members that are each this short of time still gain more from one another than they lose.
_SQUEEZE = 0.8
_FOLDING_SECONDS = 1.0
# Selection shortens its trainings rather than make fewer than this many, or than the comparison with random needs.
_FEWEST_TRAININGS = 4
_MOST_OVERHEAD_SHARE = 0.15  # of the time that is left. A run that short does without the comparison.


class Schedule:
    """For the `stages` that are left.

    `linear_seconds` is the time to refit any linear member, and `built_in` counts such architectures on the shortlist.
    """

    def __init__(
        self,
        shop: Workshop,
        trainers: Trainers,
        stages: Sequence[Stage],
        budget: Budget,
        *,
        baseline: Baseline | None,
        linear_seconds: float,
        built_in: int,
    ) -> None:
        self._shop, self._settings, self._trainers = shop, shop.settings, trainers
        self._stages, self._budget, self._given = stages, budget, len(shop.settings.architectures or ())
        self._baseline, self._linear_seconds, self._built_in = baseline, linear_seconds, built_in

    def shortlist(self, typical: Candidate) -> tuple[float, float]:
        """Its passes and its deadline. The grid gets its time only from what the trainings that are needed leave."""
        plan, deadline = self._plan(typical)
        passes = self._settings.retrain.passes * plan.selection_share_of_passes
        if "grid" not in self._stages or math.isinf(deadline):
            return passes, deadline
        left, compiling = deadline - time.time(), self._trainers.compiling_seconds(typical)
        each = self._trainers.seconds_for(typical, passes)
        whole_grid = self._turns(self._settings.grid.points - 1) * max(self._given, 1) * each
        needed = compiling + self._turns(self.trainings(typical)) * (each - compiling)
        spare = math.inf if self._given else left - needed
        return passes, deadline - max(0.0, min(whole_grid, _GRID_SHARE * left, spare))

    def grid_deadline(self, typical: Candidate) -> float:
        return self._plan(typical)[1]

    def refit_deadline(self, members: Sequence[Candidate]) -> float:
        return self._budget.end - self._test_seconds(members[0], len(members))

    def has_time_for(self, members: Sequence[Candidate]) -> bool:
        """To refit, deliver and test them together."""
        return _SQUEEZE * sum(map(self._refit_seconds, members)) + self._closing_seconds(members) <= self._budget.left

    def trainings(self, typical: Candidate) -> int:
        """How many the shortlist should have time for."""
        if self._given:
            return self._given
        retrain = self._settings.retrain
        for_evidence = 2 * retrain.controls + self._built_in
        overheads = self._turns(for_evidence) * self._trainers.scoring_seconds(typical)
        affordable = overheads <= _MOST_OVERHEAD_SHARE * self._budget.left
        return min(max(_FEWEST_TRAININGS, for_evidence if affordable else 0), retrain.shortlist + retrain.controls)

    def _turns(self, trainings: int) -> int:
        """How many of them each trainer has to make."""
        return math.ceil(trainings / self._trainers.at_once)

    def _plan(self, typical: Candidate) -> tuple[TrainingPlan, float]:
        """How to split the time for training, and when selection has to end."""
        retrain, share = self._settings.retrain, self._settings.shares.refit
        counts = range(self._given or 1, (self._given or retrain.joint) + 1)
        one_training = self._trainers.training_seconds(typical, retrain.passes)
        one_refit = self._refit_seconds(typical) if "refit" in self._stages else 0.0
        compiling, trainings = self._trainers.compiling_seconds(typical), self._turns(self.trainings(typical))
        overheads = trainings * self._trainers.scoring_seconds(typical)
        seconds = self._budget.left - compiling - overheads
        members = plan_training(seconds, one_training, one_refit, counts, trainings, share).members
        closing = self._closing_seconds([typical] * members)
        plan = plan_training(seconds - closing, one_training, one_refit, counts, trainings, share)
        return plan, self._budget.end - closing - plan.refit_seconds

    def _refit_seconds(self, candidate: Candidate) -> float:
        """In all runs. Without a refit, the first run delivers the network that was validated."""
        retrain, prepared, runs = self._settings.retrain, self._shop.prepared, self._settings.runs
        examples, trainings = (prepared.refit, runs) if retrain.refit else (prepared.train, runs - 1)
        return trainings * (self._shop.training_seconds(candidate, examples, retrain.passes) + _FOLDING_SECONDS)

    def _closing_seconds(self, members: Sequence[Candidate]) -> float:
        """All that the last stages take besides the networks' training."""
        if "refit" not in self._stages:
            return 0.0
        delivery = self._settings.runs * self._shop.delivery_seconds(members)
        compiles = self._trainers.elsewhere and self._settings.retrain.refit
        compiling = self._shop.compiling_seconds(members[0]) if compiles else 0.0
        return compiling + delivery + self._linear_seconds + self._test_seconds(members[0], len(members))

    def _test_seconds(self, typical: Candidate, members: int) -> float:
        if self._baseline is None:
            return 0.0
        data = self._shop.data
        ours = self._settings.runs * members * self._shop.scoring_seconds(typical, data.test_examples)
        return min(ours + self._baseline.seconds_per_size * data.test_size, self._budget.for_the_test)

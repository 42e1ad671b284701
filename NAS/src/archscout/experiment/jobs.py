"""What a worker does for each kind of job."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

from archscout.experiment.crew_trainers import Hands, TheLeadAlone
from archscout.experiment.mailbox import FINISHING_SECONDS, Job, Mailbox
from archscout.experiment.orders import Done, played, round_from_json, rounded
from archscout.runs.searching.player import Player, open_player
from archscout.runs.searching.rounds import Progress
from archscout.runs.stages.pipeline import run_later_stages
from archscout.runs.stages.trainers import Task, carry_out
from archscout.runs.workshop import Workshop


class Jobs:
    """A method for each kind."""

    _job: Job

    def __init__(self, shop: Workshop, mailbox: Mailbox) -> None:
        self._shop, self._mailbox = shop, mailbox

    def carry_out(self, job: Job, order: dict[str, Any]) -> Done:
        self._job = job
        kinds = {"round": self._round, "training": self._training, "stages": self._stages}
        return kinds[order["kind"]](order["content"])

    def _round(self, content: dict[str, Any]) -> Done:
        reports = []

        def report(progress: Progress) -> None:
            reports.append(asdict(progress))
            self._job.report(reports)

        return played(self._player.play(round_from_json(content), report))

    def _training(self, content: dict[str, Any]) -> Done:
        """It has no intermediate results, so no assessor can cancel it. Nor have the stages."""
        result = carry_out(self._shop, Task(**content))
        if result.scores is None:
            return Done({}, *result.stored(), result.failure)
        score = result.scores.of(self._shop.settings.metric)
        return Done(rounded(default=score, loss=result.scores.loss, passes=result.passes), *result.stored())

    def _stages(self, content: dict[str, Any]) -> Done:
        shop, mailbox = self._shop, self._mailbox
        trainers = Hands(shop, mailbox, **content["hands"]) if content["hands"] else TheLeadAlone(shop, mailbox)
        run_later_stages(shop, content["started"], FINISHING_SECONDS, trainers)
        return Done(rounded(default=shop.run.findings()["validation_accuracy"]))

    @cached_property
    def _player(self) -> Player:
        return open_player(self._shop, given_up=lambda _: not self._job.is_wanted)

"""The tuner's side of `crew_trainers.Hands`: makes a job of each training that the lead asks for, and answers."""

from functools import partial
from pathlib import Path
from typing import Any

from archscout.experiment.dispatch import Dispatch, Errand
from archscout.experiment.mailbox import Mailbox
from archscout.files import read_json
from archscout.runs.record.stored import save_arrays
from archscout.runs.settings import Settings
from archscout.training.recipe import GridPoint


class Relay:
    def __init__(self, settings: Settings, mailbox: Mailbox, dispatch: Dispatch) -> None:
        self._settings, self._mailbox, self._dispatch = settings, mailbox, dispatch
        self._out: dict[Path, Errand] = {}

    def pass_on_requests(self) -> str | None:
        """Gives NNI's own limit, if that stands in the way."""
        for request in [path for path in self._out if not path.exists()]:  # Its lead has died.
            self._dispatch.drop(self._out.pop(request))
        for request in self._mailbox.requests.glob("*.json"):
            if request in self._out or (task := read_json(request)) is None:
                continue
            if limit := self._dispatch.limit_reached():
                return limit
            candidate = task["candidate"]
            point = self._settings.without_unused({name: candidate[name] for name in GridPoint._fields})
            shown = {"stage": task["stage"], "id": candidate["name"], **point}
            failed = partial(self._answer_with_failure, request, candidate["name"])
            self._out[request] = Errand("hand", "training", task, shown, partial(self._answer, request), failed)
            self._dispatch.add(self._out[request])
        return None

    def _answer(self, request: Path, facts: dict[str, Any], arrays: dict[str, Any]) -> None:
        del self._out[request]
        request.unlink(missing_ok=True)
        save_arrays(self._mailbox.answers / f"{request.stem}.npz", facts, arrays)

    def _answer_with_failure(self, request: Path, name: str, cause: str) -> None:
        self._answer(request, {"failure": f"Training {name} failed. {cause}"}, {})

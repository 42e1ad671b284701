"""Live progress of a run: a line for each round and each training, and between them the speed and the time left."""

import threading
import time
from typing import Self

from rich.live import Live
from rich.text import Text

from archscout.console import console
from archscout.runs.record.folder import Run
from archscout.runs.record.journal import Entry
from archscout.runs.searching.rounds import Progress
from archscout.runs.settings.quantities import format_duration
from archscout.training.recipe import GridPoint

_SECONDS_BETWEEN_LOG_LINES = 10
_POLL_SECONDS = 0.25
_DOING = {
    "search": "Starting to train",
    "shortlist": "Training the shortlist from scratch",
    "grid": "Trying the grid",
    "refit": "Training and delivering the final model",
    "test": "Scoring on the test split",
}
_STOPS = {"rule": "stopped early", "nni": "stopped early by NNI", "time": "ran out of time and is not compared"}


def _on_device(entry: Entry) -> str:
    return f"Training on: {entry['device']}"


class Display:
    """It follows the journal, so a run in other processes looks the same as one in this."""

    def __init__(self, run: Run, started: float) -> None:
        self._settings, self._journal, self._started = run.settings, run.journal(), started
        self._stages = run.stages_left()
        self._training: Progress | None = None
        self._latest_round: Entry = {}
        self._latest_line = time.monotonic()
        self._live = Live(
            get_renderable=lambda: Text(self._status()), console=console, transient=True, redirect_stdout=False
        )
        self._ended = threading.Event()
        self._follower = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> Self:
        lines = [*self._journal.first()["notes"], f"The run is kept in {self._journal.path.parent}"]
        # The lines so far are from earlier commands, and a device is named only once.
        lines += [_on_device(entry) for entry in self._journal.follow() if entry["event"] == "device"][-1:]
        self._print("\n".join(lines))
        self._live.start(refresh=True)
        self._follower.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._follower.join()
        self._live.stop()

    def show_training(self, progress: Progress) -> None:
        self._training = progress
        if not console.is_terminal and time.monotonic() - self._latest_line >= _SECONDS_BETWEEN_LOG_LINES:
            self._print(self._status())

    def _follow(self) -> None:
        ended = False
        while not ended:
            ended = self._ended.wait(_POLL_SECONDS)
            for entry in self._journal.read_new():
                if line := self._line_for(entry):
                    self._print(line)

    def _line_for(self, entry: Entry) -> str | None:
        match entry["event"]:
            case "round" if self._settings.evaluator == "stand-alone":
                self._latest_round = entry
                outlook = self._outlook(entry["examples_per_second"])
                return f"Round {entry['round']}: {entry['id']} {self._fate(entry)}, {outlook}"
            case "round" if entry["failure"]:
                return f"Round {entry['round']} {self._fate(entry)}. The weights go back to the last checkpoint."
            case "device":
                return _on_device(entry)
            case "failed":
                return f"{entry['stage'].capitalize()}: {entry['cause']}"
            case "round" if entry["steps"]:
                self._latest_round = entry
                return (
                    f"Round {entry['round']}{' (warm-up)' if entry['warm_up'] else ''}: loss {entry['loss']:.3f}, "
                    f"favourite {entry['favourite']['score']:.3f}, {self._outlook(entry['examples_per_second'])}"
                )
            case "stage":
                self._stages = [stage for stage in self._stages if stage != entry["stage"]]
            case "training":
                return f"  {entry['name']}: {entry['progress']:.0%}, loss {entry['loss']:.3f}, {self._time_left()}"
            case "trained":
                values = self._settings.without_unused({name: entry[name] for name in GridPoint._fields})
                point = ", ".join(f"{name} {value:g}" for name, value in values.items())
                return (
                    f"{entry['stage'].capitalize()}: {'random ' * (entry['origin'] == 'random')}{entry['name']} "
                    f"({point}){' dropped early' * entry['dropped']}: "
                    f"validation accuracy {entry['accuracy']:.3f}, log loss {entry['loss']:.3f}, {self._time_left()}"
                )
            case "refitted":
                run = f", run {entry['run']}" if self._settings.runs > 1 else ""
                return f"Final training{run}: {entry['name']}, {entry['passes']:.2g} passes, {self._time_left()}"
        return None

    def _fate(self, entry: Entry) -> str:
        """What became of a stand-alone candidate, or of a round that failed."""
        if entry["failure"]:
            return f"failed ({entry['failure'].rstrip('.')})"
        score = [f"validation {self._settings.metric} {each['score']:.3f}" for each in entry["candidates"]]
        return ", ".join([_STOPS[entry["stopped"]], *score] if entry["stopped"] else score)

    def _status(self) -> str:
        if (training := self._training) is None or "search" not in self._stages:
            return f"{_DOING[self._stages[0]] if self._stages else 'Finishing'}, {self._time_left()}"
        doing = "scoring" if training.done == 1 else f"{training.done:.0%} trained"
        return f"  round {training.round}, {doing}, {self._outlook(training.examples_per_second)}"

    def _outlook(self, examples_per_second: float | None) -> str:
        latest = self._latest_round
        best = f"best so far {latest['best']['score']:.3f} of {latest['evaluated']:,}, " if latest.get("best") else ""
        speed = f"{examples_per_second:,.0f} examples/s, " if examples_per_second else ""
        return f"{best}{speed}{self._time_left()}"

    def _time_left(self) -> str:
        settings, latest, spent = self._settings, self._latest_round, time.time() - self._started
        ends = [settings.seconds] if settings.seconds else []
        for done, budget in (latest.get("round"), settings.rounds), (latest.get("evaluated"), settings.trials):
            if done and budget and settings.until == "search":
                ends.append(latest["seconds"] * budget / done)
        return f"{format_duration(min(ends) - spent)} left" if ends else f"{format_duration(spent)} so far"

    def _print(self, text: str) -> None:
        console.print(text)
        self._latest_line = time.monotonic()

"""A whole run in this process."""

from typing import Any

from archscout.networks.backend import describe_device
from archscout.runs.display import Display
from archscout.runs.modalities import open_workshop, search_space
from archscout.runs.modality import Inputs
from archscout.runs.record.folder import Run
from archscout.runs.searching.player import open_player
from archscout.runs.searching.search import Search
from archscout.runs.stages.pipeline import run_later_stages
from archscout.runs.workshop import Workshop

_FINISHING_SECONDS = 3.5  # to write the report and to exit


def run_in_process(run: Run, inputs: Inputs, started: float) -> dict[str, Any]:
    """The stages that the run has yet to finish."""
    shop = open_workshop(run, inputs)
    with Display(run, started) as display:
        run.add_once("device", device=describe_device())
        if "search" in run.stages_left():
            started = _search(shop, started, display)
        run_later_stages(shop, started, _FINISHING_SECONDS)
        return run.conclude(started)


def _search(shop: Workshop, started: float, display: Display) -> float:
    """Gives when the clock started, which for a search that was broken off counts the time it had used."""
    player = open_player(shop)
    search = Search(shop.run, search_space(shop.run), started, _FINISHING_SECONDS)
    while plan := next(iter(search.in_flight), None) or search.plan_round():
        search.record(plan, player.play(plan, display.show_training))
    limit = search.spent_budget()
    assert limit
    search.finish(limit)
    return search.started

"""The evaluator's side of a search. The same player runs in-process and inside NNI's worker."""

from collections.abc import Callable
from typing import Protocol

from archscout.runs.searching.rounds import Outcome, Progress, Round
from archscout.runs.searching.shared_rounds import SharedPlayer
from archscout.runs.searching.stand_alone_rounds import StandAlonePlayer
from archscout.runs.workshop import Workshop


class Player(Protocol):
    def play(self, plan: Round, report: Callable[[Progress], None]) -> Outcome: ...


def open_player(shop: Workshop, given_up: Callable[[int], bool] = lambda _: False) -> Player:
    """`given_up(number)` says whether the search has gone on without that round, which only a stand-alone one does."""
    return SharedPlayer(shop) if shop.settings.evaluator == "shared" else StandAlonePlayer(shop, given_up)

"""The page's plots, as `<svg>` elements. None holds a word of the user's: names and labels go in the templates."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from archscout.reports.wording import SCORES
from archscout.runs.front import front_of
from archscout.runs.record.journal import Entry
from archscout.runs.settings import Settings

_BLUE, _ORANGE, _GREEN, _GREY, _INK = "#2563c9", "#d9730d", "#18835a", "#98a2b0", "#4a5565"
_ORIGINS = {"search": (_BLUE, "o"), "random": (_GREY, "s"), "built-in": (_GREEN, "D"), "given": (_BLUE, "o")}
_COSTS = {"multiply_adds": "Multiply-adds", "parameters": "Parameters", "latency_ms": "Estimated ms"}


class Front(NamedTuple):
    plot: Markup
    score: str  # the key of a point's score
    points: list[dict[str, Any]]


def progress(rounds: Sequence[Entry], settings: Settings) -> list[Markup]:
    """`rounds` are those that scored a candidate."""
    if not rounds:
        return []
    return [_shared_scores(rounds), _shared_loss(rounds)] if settings.evaluator == "shared" else [_own_scores(rounds)]


def fronts(
    rounds: Sequence[Entry], trained: Sequence[Entry], result: Mapping[str, Any], settings: Settings
) -> dict[str, Front]:
    """Of the `trained` networks and of the `search`, where there are any. A stage that is not over has no front yet."""
    found, cost = {}, settings.cost.key
    if "trained_front" in result:
        metric = settings.metric.replace("-", "_")
        axes = _axes(_COSTS[cost], f"Validation {settings.metric}")
        for origin, (colour, marker) in _ORIGINS.items():
            if points := [(e[cost], e[metric]) for e in trained if e["origin"] == origin and not e["dropped"]]:
                axes.plot(*zip(*points, strict=True), marker, color=colour, markersize=5, label=origin)
        if settings.metric == "accuracy":
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
        found["trained"] = _front(axes, result["trained_front"], cost, f"validation_{metric}")
    if rounds:
        shared = settings.evaluator == "shared"
        score = "shared_weight_score" if shared else "stand_alone_score"
        # Shared-weight scores compare only within a round.
        scored = rounds[-1]["candidates"] if shared else [e["candidates"][0] for e in rounds if not e["stopped"]]
        if front := result.get("front") or [each | {score: each["score"]} for each in front_of(scored, cost)]:
            axes = _axes(_COSTS[cost], SCORES[score].capitalize())
            costs, scores = ([each[key] for each in scored] for key in (cost, "score"))
            axes.plot(costs, scores, ".", color=_GREY, label="last round's candidates" if shared else "candidates")
            found["search"] = _front(axes, front, cost, score)
    return found


def _shared_scores(rounds: Sequence[Entry]) -> Markup:
    axes, numbers = _by_round("Shared-weight score", rounds)
    scores = ([each["score"] for each in entry["candidates"]] for entry in rounds)
    low, median, high = np.transpose([np.percentile(each, [10, 50, 90]) for each in scores])
    axes.fill_between(numbers, low, high, color=_GREY, alpha=0.25, linewidth=0)
    axes.plot(numbers, median, ".-", color=_GREY, label="median candidate")
    for name, colour in ("favourite", _ORANGE), ("best", _BLUE):
        axes.plot(numbers, [entry[name]["score"] for entry in rounds], ".-", color=colour, label=name)
    return _element(axes)


def _shared_loss(rounds: Sequence[Entry]) -> Markup:
    axes, numbers = _by_round("Training loss", rounds)
    axes.plot(numbers, [entry["loss"] for entry in rounds], ".-", color=_GREEN, label="shared weights")
    return _element(axes)


def _own_scores(rounds: Sequence[Entry]) -> Markup:
    axes, numbers = _by_round("Stand-alone score, on validation", rounds)
    axes.step(numbers, [entry["best"]["score"] for entry in rounds], where="post", color=_BLUE, label="best")
    for stopped, marker, label in (False, "o", "candidate"), (True, "x", "stopped early"):
        if points := [(e["round"], e["candidates"][0]["score"]) for e in rounds if bool(e["stopped"]) == stopped]:
            axes.plot(*zip(*points, strict=True), marker, color=_GREY, markersize=5, label=label)
    return _element(axes)


def _front(axes: Axes, points: list[dict[str, Any]], cost: str, score: str) -> Front:
    costs, scores = ([point[key] for point in points] for key in (cost, score))
    axes.step(costs, scores, "o-", where="post", color=_ORANGE, markerfacecolor="none", markersize=9, label="front")
    least, most = axes.dataLim.intervalx
    if least > 0 and most > 10 * least:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if most < 1000 * least else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter("{x:g}" if cost == "latency_ms" else EngFormatter(sep=""))
    return Front(_element(axes), score, points)


def _by_round(name: str, rounds: Sequence[Entry]) -> tuple[Axes, list[int]]:
    axes = _axes("Round", name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    return axes, [entry["round"] for entry in rounds]


def _axes(across: str, up: str) -> Axes:
    """With fixed margins, as measuring the labels would take as long as all the rest."""
    axes = Figure(figsize=(5, 3.3)).add_axes((0.16, 0.15, 0.81, 0.74))
    axes.set_xlabel(across, color=_INK)
    axes.set_ylabel(up, color=_INK)
    axes.tick_params(length=0, labelcolor=_INK)
    axes.grid(color="#e6e9ee")
    axes.spines[:].set_visible(False)
    return axes


def _element(axes: Axes) -> Markup:
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, labelcolor=_INK, columnspacing=1)
    figure, drawn = axes.get_figure(root=True), io.StringIO()
    assert figure
    # Words stay text, and the same run gives the same page.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "archscout"}):
        figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    element = drawn.getvalue()[drawn.getvalue().index("<svg") :]
    # Its style sheet would apply to the whole page, and its groups' ids are the same in every plot.
    return Markup(re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", element, flags=re.DOTALL))

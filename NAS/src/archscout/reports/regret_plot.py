"""Mean regret against queries, with a band of one standard error for each strategy."""

import io
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from archscout.data.paths import expanded
from archscout.errors import UserError
from archscout.files import check_writable, replacing
from archscout.runs.comparing import Curve
from general_controller.strategies import STRATEGIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Regret spans orders of magnitude and can reach 0, so the axis is logarithmic only above this many points.
_LINEAR_BELOW = 0.01
_MARKERS = "osD^vPX"
_NAME = "regret.png"  # in a folder


def plot_place(plot: str | PathLike[str]) -> Path:
    """Checked before the comparison, so that a mistake costs no time."""
    place = expanded(plot)
    try:
        if not (place.is_dir() or place.suffix.lower() in (".png", ".svg")):
            raise UserError(f"--plot takes a .png or .svg file, or a folder that exists, but got {place}.")
        check_writable(place / _NAME if place.is_dir() else place)
    except OSError as error:
        raise UserError(f"Cannot write the plot: {error.strerror}. Give --plot another place.") from error
    return place


def save_plot(figure: "Figure", place: Path) -> Path:
    """To a file, or to a folder under a name that it does not hold yet."""
    if not place.is_dir():
        with replacing(place) as draft:
            figure.savefig(draft)
        return place
    figure.savefig(image := io.BytesIO(), format="png")
    path, number = place / _NAME, 1
    while True:
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(image.getvalue())
            return path
        number += 1
        path = place / f"regret-{number}.png"


def regret_figure(curves: Mapping[str, Curve], title: str, caption: str) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(8, 5), dpi=150, layout="constrained")
    axes = figure.subplots()
    # In the order in which the lines end, so that the legend reads as they do.
    for name, curve in sorted(curves.items(), key=lambda item: -item[1].regret[-1]):
        mean, error = np.array(curve.regret), np.array(curve.regret_se)
        # A strategy looks the same in every plot.
        index = list(STRATEGIES).index(name)
        colour, line = ("0.3", "--") if name == "random" else (f"C{index}", "-")
        marker, label = _MARKERS[index % len(_MARKERS)], f"{name}  {mean[-1]:.3f}"
        axes.plot(curve.queries, mean, line, color=colour, marker=marker, markevery=[-1], label=label, clip_on=False)
        axes.fill_between(curve.queries, np.maximum(mean - error, 0), mean + error, color=colour, alpha=0.15, lw=0)
    axes.set_yscale("symlog", linthresh=_LINEAR_BELOW, linscale=0.3, subs=range(2, 10))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlabel="Queries", ylabel="Mean regret (points of test accuracy)", xlim=(0, None))
    # The axis begins at a labelled tick: the power of ten under the lowest band, or 0.
    lowest = min(np.subtract(curve.regret, curve.regret_se).min() for curve in curves.values())
    axes.set_ylim(bottom=10 ** np.floor(np.log10(lowest)) if lowest >= _LINEAR_BELOW else 0)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(f"{caption} Bands are one standard error.", fontsize="small")
    figure.suptitle(title, parse_math=False)
    axes.legend(title="Final regret", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure

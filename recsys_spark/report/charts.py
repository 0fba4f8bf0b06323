"""The report's charts, as inline SVG. Titles and ids never pass through here: the template escapes those."""

import io
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from recsys_spark.report.distributions import Figures, is_long_tailed

# Mid tones on no background read well on both the light and the dark page.
ACCENT, MUTED, RULE = "#d4602f", "#8c8375", "#8c837540"
WIDTH = 5.6  # inches: half of the page
STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": RULE,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": MUTED,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 12,
    "grid.color": RULE,
    "svg.fonttype": "none",
    "svg.hashsalt": "report",  # the same data gives the same file
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
}
NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def chart(draw: Callable[..., Figure]) -> Callable[..., Markup]:
    @wraps(draw)
    def as_svg(*arguments: Any) -> Markup:
        file = io.StringIO()
        with matplotlib.rc_context(STYLE):
            draw(*arguments).savefig(file, format="svg", dpi=144, transparent=True, metadata=NO_METADATA)
        svg = file.getvalue()
        return Markup(svg[svg.index("<svg") :])

    return as_svg


@chart
def counts_chart(histogram: Figures, x_label: str, y_label: str) -> Figure:
    figure, axes = _bar_figure(x_label, y_label)
    edges = histogram["edges"]
    if edges[-1] - edges[0] == len(histogram["counts"]):  # so few counts that each has its own bin
        _labelled_bars(axes, [f"{count:,}" for count in edges[:-1]], histogram["counts"], n_labels=10)
    else:
        _log_scale(axes, "x", edges)
        _bins(axes, histogram | {"edges": _around_whole_numbers(edges)})
    return figure


@chart
def values_chart(histogram: Figures, x_label: str, y_label: str) -> Figure:
    figure, axes = _bar_figure(x_label, y_label)
    positions = histogram.get("values") or histogram["edges"]
    if is_long_tailed(positions[0], positions[-1]) and "edges" in histogram:
        _log_scale(axes, "x", positions)
    if "edges" in histogram:
        _bins(axes, histogram)
    else:
        _labelled_bars(axes, [f"{value:g}" for value in positions], histogram["counts"], n_labels=10)
    return figure


@chart
def timeline_chart(timeline: Figures, y_label: str) -> Figure:
    figure, axes = _bar_figure(timeline["period"], y_label)
    _labelled_bars(
        axes,
        timeline["periods"],
        timeline["counts"],
        n_labels={"day": 3, "month": 4, "year": 7}[timeline["period"]],
    )
    return figure


@chart
def mean_against_count_chart(
    counts: np.ndarray, means: np.ndarray, by_count: Figures, by_mean: Figures
) -> Figure:
    figure = Figure(figsize=(WIDTH, 4), layout="constrained")
    grid = figure.add_gridspec(2, 2, width_ratios=(8, 1), height_ratios=(1, 6))
    axes = figure.add_subplot(grid[1, 0], xlabel="ratings of the item", ylabel="its mean rating")
    top, right = figure.add_subplot(grid[0, 0], sharex=axes), figure.add_subplot(grid[1, 1], sharey=axes)
    _log_scale(axes, "x", by_count["edges"])
    if is_long_tailed(by_mean["edges"][0], by_mean["edges"][-1]):
        _log_scale(axes, "y", by_mean["edges"])
    # The dots are rasterized, so that the file's size does not grow with the items.
    opacity = float(np.clip(25 / np.sqrt(len(counts)), 0.05, 0.7))
    axes.plot(
        counts, means, "o", markersize=3, markeredgewidth=0, color=ACCENT, alpha=opacity, rasterized=True
    )
    top.stairs(
        by_count["counts"], _around_whole_numbers(by_count["edges"]), fill=True, color=MUTED, alpha=0.5
    )
    right.stairs(
        by_mean["counts"], by_mean["edges"], fill=True, color=MUTED, alpha=0.5, orientation="horizontal"
    )
    top.set_axis_off()
    right.set_axis_off()
    return figure


@chart
def scores_chart(results: Sequence[Figures], metric: str, x_label: str) -> Figure:
    """A bar for each algorithm, in the order given, with its bootstrap interval."""
    figure = Figure(figsize=(WIDTH, 0.9 + 0.36 * len(results)), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label)
    names = [result["algorithm"] for result in results]
    axes.barh(names, [result[metric] for result in results], height=0.62, color=ACCENT)
    lows, highs = ([result[f"{metric}_{end}"] for result in results] for end in ("low", "high"))
    axes.hlines(names, lows, highs, color=MUTED, linewidth=2, gid="intervals")
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.grid(False)
    axes.xaxis.grid(True)
    return figure


def _bar_figure(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, 2.9), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    return figure, axes


def _around_whole_numbers(edges: Sequence[int]) -> np.ndarray:
    """The bin from 1 up to 2 holds only 1, so it is drawn over the 1, and not between the two."""
    edge = np.array(edges)
    return np.sqrt(edge * np.maximum(edge - 1, 0.5))


def _bins(axes: Axes, histogram: Figures) -> None:
    edges = histogram["edges"]
    axes.hist(edges[:-1], edges, weights=histogram["counts"], rwidth=0.9, color=ACCENT)


def _labelled_bars(axes: Axes, labels: Sequence[str], counts: Sequence[int], n_labels: int) -> None:
    axes.bar(range(len(labels)), counts, width=0.85, color=ACCENT)
    step = -(-len(labels) // n_labels)
    axes.set_xlim(-1, len(labels))
    axes.set_xticks(range(0, len(labels), step), labels[::step])


def _log_scale(axes: Axes, name: str, edges: Sequence[float]) -> None:
    axes.set(**{f"{name}scale": "log"})
    axis: Axis = getattr(axes, f"{name}axis")
    decades = np.log10(edges[-1] / edges[0])
    axis.set_major_locator(
        LogLocator(subs=range(1, 10) if decades < 1 else (1, 2, 5) if decades < 2.3 else (1,))
    )
    axis.set_major_formatter("{x:,.12g}")
    axis.set_minor_locator(NullLocator())

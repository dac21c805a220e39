"""Figures of a model's answers on rows that it had not seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from spectrate.acting.outcomes import Outcomes
from spectrate.arrays import Mask, Matrix, Vector
from spectrate.report.acting_figures import plain_ticks, tick
from spectrate.report.drawing import BLUE, GREY, LITERAL, ORANGE, legend
from spectrate.report.labels import shown

_MOST_DOTS, _MOST_CLASSES = 1500, 8
_BINS, _ROWS_PER_BIN = 10, 20


def plot_predicted(outcomes: Outcomes, ax: Axes) -> None:
    """A dot for each of some rows, which come in a random order."""
    predicted, actual = outcomes.predicted[:_MOST_DOTS], outcomes.actual[:_MOST_DOTS]
    ax.plot(predicted, actual, ".", color=BLUE, alpha=0.35, markersize=5, markeredgewidth=0)
    _diagonal(ax, np.append(predicted, actual), logarithmic=outcomes.kind == "log")
    ax.set(xlabel="predicted", ylabel="actual")


def plot_binned(predicted: Vector, actual: Vector, weights: Vector, ax: Axes) -> None:
    """The mean outcome among rows with a like prediction, with two standard errors."""
    count = int(np.clip(len(actual) // _ROWS_PER_BIN, 1, _BINS))
    order = np.argsort(predicted, kind="stable")
    # Even steps show the few high predictions, and equal shares the many low ones.
    cuts = np.searchsorted(predicted[order], np.linspace(predicted.min(), predicted.max(), count))
    cuts = np.union1d(cuts, np.linspace(0, len(order), count // 2 + 1, dtype=int))
    kept = [0]
    for cut in cuts.tolist():
        kept += [cut] if min(cut - kept[-1], len(order) - cut) >= _ROWS_PER_BIN else []
    bins = np.split(order, kept[1:])
    x, y = ([np.average(v[b], weights=weights[b]) for b in bins] for v in (predicted, actual))
    errors = [2 * actual[rows].std() / np.sqrt(len(rows)) for rows in bins]
    ax.errorbar(x, y, errors, fmt="o", color=BLUE, markersize=4)
    _diagonal(ax, np.append(x, y))
    ax.set(xlabel="mean predicted", ylabel="mean actual")


def plot_reliability(outcomes: Outcomes, ax: Axes) -> None:
    """Of two classes, the second's probability. Of more, that of each row's likeliest."""
    probabilities = outcomes.predicted
    chosen = probabilities.argmax(axis=1)
    chosen = np.ones_like(chosen) if probabilities.shape[1] == 2 else chosen
    stated = probabilities[np.arange(len(chosen)), chosen]
    plot_binned(stated, (outcomes.actual == chosen).astype(float), outcomes.weights, ax)
    ax.set(xlabel="stated probability", ylabel="how often it was so")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda share, _: f"{100 * share:z.6g}%")


def plot_coverage(levels: Vector, covered: Mask, outcomes: Outcomes, ax: Axes) -> None:
    """`covered` has a row for each level. Over all rows the two agree by construction."""
    thirds = np.array_split(np.argsort(outcomes.predicted, kind="stable"), 3)
    looks = (
        ("lowest third", BLUE, "v-"),
        ("middle third", GREY, "o-"),
        ("highest third", ORANGE, "^-"),
    )
    for rows, (label, colour, line) in zip(thirds, looks, strict=True):
        ax.plot(levels, covered[:, rows].mean(axis=1), line, color=colour, ms=4, label=label)
    _diagonal(ax, np.array([0.0, 1.0]))
    ax.set(xlabel="share that an interval should hold", ylabel="share that it held")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(xmax=1))
    legend(ax)


def plot_confusion(confusion: Matrix, labels: Sequence[object], ax: Axes) -> None:
    """For each of the commonest classes, what its rows were taken for."""
    totals = confusion.sum(axis=1)
    kept = np.sort(
        np.argsort(-totals, kind="stable")[: min(_MOST_CLASSES, np.count_nonzero(totals))]
    )
    shares = confusion[np.ix_(kept, kept)] / totals[kept, None]
    ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, place), share in np.ndenumerate(shares):
        colour = "white" if share > 0.55 else "black"
        ax.text(place + 0.5, row + 0.5, f"{share:.0%}", ha="center", va="center", color=colour)
    names, middles = [shown(labels[place], 14) for place in kept], np.arange(len(kept)) + 0.5
    is_crowded = len(kept) * max(map(len, names)) > 30
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    )
    ax.set_xticks(middles, names, **slant, **LITERAL)
    ax.set_yticks(middles, names, **LITERAL)
    ax.set(xlabel="predicted", ylabel="actual", ylim=(len(kept), 0))


def _diagonal(ax: Axes, values: Vector, logarithmic: bool = False) -> None:
    ends = [values.min(), values.max()]
    ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0)
    is_wide = logarithmic and ends[1] > 10 * ends[0]
    if is_wide:
        ax.set(xscale="log", yscale="log")
    for axis in ax.xaxis, ax.yaxis:
        if is_wide:
            steps = (1.0, 3.0) if ends[1] < 300 * ends[0] else (1.0,)
            axis.set(major_formatter=FuncFormatter(tick), minor_formatter=NullFormatter())
            axis.set_major_locator(LogLocator(subs=steps, numticks=5))
        else:
            plain_ticks(axis)

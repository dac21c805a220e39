"""Figures of what a model has learned: contributions, effects and importances."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from spectrate.acting.results import Effect
from spectrate.arrays import Vector
from spectrate.report.drawing import BLUE, GREY, LITERAL, ORANGE, axes_or_new, legend, name_rows
from spectrate.report.labels import amount, shown

_MOST_BARS = 10
_CURVES = ((BLUE, "-", "o"), (ORANGE, "--", "s"), ("#2e7d4f", "-.", "^"), (GREY, ":", "D"))


def plot_steps(
    names: Sequence[str],
    cells: Sequence[str],
    values: Vector,
    baseline: float,
    quantity: str,
    ax: Axes | None,
) -> Axes:
    """A bar for each column, from where the one before ended."""
    ax, order = axes_or_new(ax), np.argsort(-np.abs(values), kind="stable")
    leading, rest = np.split(order[values[order] != 0], [_MOST_BARS])
    labels = [" = ".join(filter(None, [shown(names[i], 28), shown(cells[i], 18)])) for i in leading]
    steps = list(values[leading])
    if len(rest):
        labels.append(f"{len(rest):,} more")
        steps.append(values[rest].sum())
    ends = baseline + np.cumsum([0, *steps])
    colours = [BLUE if step > 0 else ORANGE for step in steps]
    ax.use_sticky_edges = False
    ax.barh(range(len(steps)), steps, left=ends[:-1], height=0.25, color=colours)
    sizes = (amount(step, signed=True) for step in steps)
    name_rows(ax, [f"{label}: {size}" for label, size in zip(labels, sizes, strict=True)])
    ax.axvline(baseline, color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    ax.set_xlabel(shown(quantity), **LITERAL)
    ax.set_title(f"from a baseline of {amount(baseline)} to {amount(ends[-1])}", size="medium")
    plain_ticks(ax.xaxis)
    return ax


def plot_effect(effect: Effect, ax: Axes | None = None, output: int | None = None) -> Axes:
    ax, count = axes_or_new(ax), len(effect.values)
    middle, low, high = (
        v.reshape(count, -1).T for v in (effect.predictions, effect.low, effect.high)
    )
    liveliest = np.sort(np.argsort(-np.ptp(middle, axis=1))[: len(_CURVES)])
    drawn = liveliest if output is None else [output]
    is_labels = effect.values.dtype.kind in "OU"
    along = np.arange(count) if is_labels else _positions(effect, ax)
    for turn, (place, (colour, line, mark)) in enumerate(zip(drawn, cycle(_CURVES))):
        # A legend would hide a name that starts with an underscore.
        label = f" {shown(effect.outputs[place], 18)}" if effect.outputs else None
        if is_labels:
            reach = middle[place] - low[place], high[place] - middle[place]
            heights = along + 0.08 * turn
            ax.errorbar(
                middle[place], heights, xerr=reach, fmt=mark, ms=4, color=colour, label=label
            )
        else:
            ax.fill_between(along, low[place], high[place], color=colour, alpha=0.15, linewidth=0)
            marker = mark if count <= 12 else None
            ax.plot(along, middle[place], line, color=colour, marker=marker, ms=4, label=label)
    if is_labels:
        ax.set_yticks(along, [shown(value, 18) for value in effect.values], **LITERAL)
        ax.set_ylim(count - 0.4, -0.6)
    answers = ax.xaxis if is_labels else ax.yaxis
    answers.set_label_text(shown(f"mean {effect.quantity}", 30), **LITERAL)
    plain_ticks(answers)
    ax.set_title(shown(effect.column, 34 if is_labels else 40), size="medium", **LITERAL)
    if effect.outputs:
        legend(ax)
    return ax


def _positions(effect: Effect, ax: Axes) -> Vector:
    """The values as numbers along the x axis, which is given ticks of their kind."""
    values = effect.values
    if values.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        return np.asarray(dates.date2num(values))  # type: ignore[no-untyped-call]
    plain_ticks(ax.xaxis)
    if values.dtype.kind == "m":
        ax.set_xlabel("hours")
        return np.asarray(values / np.timedelta64(1, "h"))
    return values


def plot_shares(names: Sequence[str], shares: Vector, errors: Vector, ax: Axes) -> None:
    """The columns that move the predictions most, with two standard errors."""
    leading = np.argsort(-shares, kind="stable")[: min(_MOST_BARS, np.count_nonzero(shares))]
    ax.barh(range(len(leading)), shares[leading], 0.25, xerr=2 * errors[leading], color=BLUE)
    name_rows(ax, [shown(names[place]) for place in leading])
    ax.set(xlim=(0, None), xlabel="share of the variation in the predictions")
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(xmax=1))


def plain_ticks(axis: Axis) -> None:
    """Few enough to be written in full, with no offset in a corner."""
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3))
    axis.set_major_formatter(FuncFormatter(tick))


def tick(value: float, _place: object = None) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 and not value % 1 else f"{value:z.10g}"

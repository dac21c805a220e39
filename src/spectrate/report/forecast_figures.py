"""Figures of a forecast. Each draws on the axes that it is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from spectrate.curves.answers import Answers
from spectrate.curves.metrics import METRICS
from spectrate.curves.trials import Comparison
from spectrate.report.drawing import BLUE, GREY, LITERAL, ORANGE, axes_or_new, legend, name_rows
from spectrate.report.labels import shown
from spectrate.report.words import Questions, number, quantity, shown_as
from spectrate.theory.sampled import observed_dimension


def plot_curve(
    forecast: Answers, ax: Axes | None = None, metric: str | None = None, others: Sequence[int] = ()
) -> Axes:
    """The error against the rows, with its 90% band. It is dashed where it is unchecked."""
    ax, metric = axes_or_new(ax), metric or Questions().metrics(forecast)[0]
    marks, last_checked = forecast.sizes(*others), forecast.sizes()[-1]
    sizes = np.union1d(np.geomspace(marks[0], marks[-1], 49), marks)
    value, low, high = np.array([forecast.at(n, metric) for n in sizes]).T
    ax.fill_between(sizes, low, high, color=BLUE, alpha=0.15, linewidth=0, label="90% interval")
    ax.plot(sizes[sizes <= last_checked], value[sizes <= last_checked], BLUE, label="forecast")
    if marks[-1] > last_checked:
        far = sizes >= last_checked
        ax.plot(sizes[far], value[far], BLUE, linestyle="--", label="not checked this far")
    ax.plot(forecast.n_rows, forecast.at(forecast.n_rows, metric).value, "ko", label="measured")
    floor = forecast.floor(metric).value
    if floor > 0.75 * low.min():
        ax.axhline(floor, color=GREY, linestyle=":", label="noise floor, best guess")
    ax.set(xscale="log", xlabel="rows in all", ylabel=METRICS[metric].name)
    if shown_as(forecast, metric) is not number:
        _tick_percentages(ax, are_logarithms=metric != "error")
    ticks = forecast.n_rows * 2 ** np.arange(0, np.log2(marks[-1] / forecast.n_rows) + 0.01)
    ticks = ticks[:: 1 + (len(ticks) - 1) // 5]
    ax.set_xticks(ticks, [f"{n:,.0f}" for n in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_title(shown(quantity(forecast)), size="medium", **LITERAL)
    legend(ax)
    return ax


class _RoundPercentages(MaxNLocator):
    """Ticks at the errors e of a logarithm where exp(e) − 1 is round."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        shares = np.array(super().tick_values(*np.expm1(np.minimum([vmin, vmax], 20))))
        return np.log1p(shares[shares > -1])


def _tick_percentages(ax: Axes, are_logarithms: bool) -> None:
    locator, share = (_RoundPercentages, np.expm1) if are_logarithms else (MaxNLocator, float)
    ax.yaxis.set_major_locator(locator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(lambda error, _: f"{round(100 * share(error), 9):z,g}%")


def plot_backtest(backtest: Comparison, ax: Axes | None, metric: str | None) -> Axes:
    """The pilot's forecast, under the errors that real fits had."""
    metric = metric or Questions().metrics(backtest.forecast)[0]
    sizes, _, actual = zip(*backtest.compared(metric), strict=True)
    ax = plot_curve(backtest.forecast, ax, metric, others=sizes)
    value, low, high = np.array(actual).T
    reach = value - low, high - value
    ax.errorbar(sizes, value, reach, fmt="s", color=ORANGE, capsize=3, label="real fits")
    legend(ax)
    return ax


def plot_spectrum(forecast: Answers, ax: Axes) -> None:
    """The sample's eigenvalues, and the operator's as fitted. The last ones differ by nature."""
    fitted = forecast.spectrum
    seen = fitted.sample_eigenvalues
    ranks = np.unique(np.geomspace(1, fitted.sample_rank, 120).astype(int))
    ax.loglog(ranks, seen[ranks - 1], ".", color=GREY, markersize=4, label="of the sample")
    count = int(min(4 * fitted.sample_rank, fitted.rank))
    ranks = np.unique(np.geomspace(1, count, 120).astype(int))
    end = f"q = {fitted.q:.2f}" if fitted.tail else f"rank {fitted.rank}"
    ax.loglog(ranks, fitted.eigenvalues(count)[ranks - 1], BLUE, label=f"fitted, ending in {end}")
    ax.set(xlabel="rank, j", ylabel="eigenvalue")
    legend(ax)


def plot_dimension(forecast: Answers, ax: Axes) -> None:
    """N(λ) as the sample shows it, and as the fitted spectrum continues it."""
    fitted = forecast.spectrum
    kappa, dimension = observed_dimension(fitted.sample_eigenvalues, 1, fitted.sample_rank / 2)
    lam = np.geomspace(kappa.min() / 30, kappa.max(), 60)
    ax.loglog(kappa, dimension, ".", color=GREY, label="measured")
    ax.loglog(lam, forecast.spectrum.effective_dimension(lam), BLUE, label="fitted")
    ax.set(xlabel="λ", ylabel="effective dimension, N(λ)")
    legend(ax)


def plot_trade_off(forecast: Answers, ax: Axes) -> None:
    """Bias and variance against λ, on today's rows, in the target's units."""
    best = forecast.risk()
    lam = best.kappa * np.geomspace(1e-3, 1e3, 60)
    risk = forecast.risk(lam)
    ax.plot(lam, np.sqrt(risk.squared_bias), BLUE, linestyle="--", label="bias")
    ax.plot(lam, np.sqrt(risk.variance), ORANGE, linestyle=":", label="√variance")
    ax.plot(lam, np.sqrt(risk.risk), "black", label="both together")
    ax.set(
        xscale="log", xlabel="λ", ylabel="RMSE without the noise", ylim=(0, 2 * best.risk**0.5 or 1)
    )
    legend(ax)


def plot_importances(forecast: Answers, ax: Axes, most: int = 10) -> None:
    """The features that move the predictions most."""
    names, shares = zip(*list(forecast.importances.items())[:most], strict=True)
    ax.barh(range(len(names)), shares, height=0.25, color=BLUE)
    name_rows(ax, [shown(name) for name in names])
    ax.set(xlim=(0, None))
    ax.set_xlabel("share of the variation in the predictions")
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(xmax=1))

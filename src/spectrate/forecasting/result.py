"""A forecast and a backtest as users hold them: their numbers, and the ways to show those."""

import os
from typing import TYPE_CHECKING

from spectrate.curves.answers import Answers
from spectrate.curves.trials import Comparison
from spectrate.report.words import comparison, summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Forecast(Answers):
    """The test error to expect from more rows like the pilot's."""

    def plot(self, ax: "Axes | None" = None, metric: str | None = None) -> "Axes":
        """Draw the learning curve with its 90% band."""
        from spectrate.report.forecast_figures import plot_curve  # Matplotlib is slow to load.

        return plot_curve(self, ax, metric)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from spectrate.report.page import write_page

        write_page(self, path)

    def __repr__(self) -> str:
        return summary(self).text()

    def _repr_html_(self) -> str:
        return summary(self).html()


class Backtest(Comparison):
    """A pilot's forecast, and the fits that check it."""

    def plot(self, ax: "Axes | None" = None, metric: str | None = None) -> "Axes":
        """Draw the forecast's curve, and over it the errors of the real fits."""
        from spectrate.report.forecast_figures import plot_backtest  # Matplotlib is slow to load.

        return plot_backtest(self, ax, metric)

    def __repr__(self) -> str:
        return comparison(self).text()

    def _repr_html_(self) -> str:
        return comparison(self).html()

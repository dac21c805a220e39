"""What `explain` and `effect` return: plain arrays, which can draw themselves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectrate.arrays import Matrix, Vector
from spectrate.errors import InputError
from spectrate.spelling import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each column's signed contribution to each row's prediction.

    Attributes
    ----------
    values : ndarray
        Rows by `columns`, and by `outputs` if there are any.
    baseline : float or ndarray
        The mean prediction over the background. Add a row's values for the row's own.
    columns : tuple of str
        Those of the table that was explained. One that the model does not use has zeros.
    outputs : tuple
        The targets, or more than two classes. Empty if there is one number for each row.
    quantity : str
        What the values add up to, such as "prediction" or "log-odds of yes".
    error : float
        The estimated sampling error of the values, over their root mean square.
    """

    values: Matrix
    baseline: float | Vector
    columns: tuple[str, ...]
    outputs: tuple[Any, ...]
    quantity: str
    error: float
    _cells: Callable[[int], list[str]] = field(repr=False)

    def plot(self, row: int = 0, output: Any = None, ax: "Axes | None" = None) -> "Axes":
        """The steps from the baseline to the prediction for the row at this position.

        `output` is one of `outputs`. It defaults to the likeliest class, or the first target.
        """
        from spectrate.report.acting_figures import plot_steps

        n_rows = len(self.values)
        if not (isinstance(row, Integral) and -n_rows <= row < n_rows):
            raise InputError(f"row must be a position among the {n_rows:,} rows, not {row!r}")
        values, baseline, title = self.values[row], np.asarray(self.baseline), self.quantity
        if self.outputs:
            likeliest = (baseline + values.sum(axis=0)).argmax() if "prediction" not in title else 0
            place = int(likeliest) if output is None else _place(self.outputs, output)
            values, baseline = values[:, place], baseline[place]
            title = f"{title} of {self.outputs[place]}"
        return plot_steps(self.columns, self._cells(row), values, float(baseline), title, ax)


@dataclass(frozen=True, eq=False)
class Effect:
    """The mean prediction over the training rows, as one column takes each of `values`.

    Attributes
    ----------
    column : str
    values : ndarray
        Numbers, labels, dates or lengths of time.
    predictions, low, high : ndarray
        For each value, and each of `outputs` if there are any. The band is the model's doubt
        about this mean at the `level`, and is far narrower than an interval for one new row.
    """

    column: str
    values: NDArray[Any]
    predictions: Matrix
    low: Matrix
    high: Matrix
    level: float
    quantity: str
    outputs: tuple[Any, ...]

    def plot(self, output: Any = None, ax: "Axes | None" = None) -> "Axes":
        """The curve and its band: for one of `outputs`, or else for those that change most."""
        from spectrate.report.acting_figures import plot_effect

        return plot_effect(self, ax, None if output is None else _place(self.outputs, output))


def _place(outputs: tuple[Any, ...], output: Any) -> int:
    if output not in outputs:
        known = f"one of {listed(list(map(str, outputs)))}" if outputs else "left out"
        raise InputError(f"output must be {known}, not {output!r}")
    return outputs.index(output)

"""The error that a user's mistake raises, and warnings."""

import sys
import warnings
from numbers import Real
from types import FrameType
from typing import Any


class InputError(ValueError):
    """Input that spectrate cannot use. The message names the cause and, if any, the way out.

    It is a `ValueError`. The command line prints its message and exits with status 2.

    Examples
    --------
    >>> import spectrate as sr
    >>> try:
    ...     sr.rates(q=1, r=0.5)
    ... except sr.InputError as error:
    ...     print(error)
    q must be above 1, or the eigenvalues have an infinite sum; got 1
    """


class IgnoredColumnWarning(UserWarning):
    """A frame's column was left out of the fit, because it is empty or an identifier.

    To silence it, drop the column yourself. The command line says the same in a note.

    Examples
    --------
    >>> import warnings
    >>> import polars as pl
    >>> import spectrate as sr
    >>> X = pl.DataFrame({"id": range(20), "x": range(20)})
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     model = sr.AutoKernelRidge("rbf", 1, 0.1).fit(X, X["x"])
    >>> print(caught[0].message)
    ignored the column 'id': it only numbers the rows
    """


def checked_share(name: str, value: Any) -> float:
    """A level or a tolerance."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}")
    return float(value)


def warn_user(message: str, category: type[Warning]) -> None:
    """Warn at the line of the nearest caller outside this package."""
    caller: FrameType | None = sys._getframe()
    depth = 1
    while caller and caller.f_globals.get("__name__", "").startswith("spectrate."):
        caller, depth = caller.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)

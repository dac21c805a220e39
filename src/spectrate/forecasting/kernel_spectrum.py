"""The spectrum of a kernel on a user's rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from spectrate.backends import backend_for
from spectrate.errors import InputError
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.fitting.inputs import read_inputs
from spectrate.fitting.training import train
from spectrate.forecasting.forecaster import FEWEST_ROWS, collected, row_count
from spectrate.forecasting.task import settings_of
from spectrate.kernels.families import Polynomial
from spectrate.theory.sampled import SampledSpectrum, measure_spectrum

_MOST_ROWS = 2000


def spectrum(X: Any, kernel: Any = "matern32", length_scale: Any = 1) -> SampledSpectrum:
    """Measure the eigenvalues of a kernel's operator on rows like those of X.

    A kernel matrix distorts its small eigenvalues, so the operator's are fitted to the effective
    dimension that the matrix shows. Up to 2,000 random rows are used.

    Parameters
    ----------
    X : array-like or data frame
        At least 20 rows, encoded as for a fit. For "precomputed", the square kernel matrix.
    kernel : str, Polynomial, callable or a fitted `kernel_`, default "matern32"
        As for `AutoKernelRidge`, less "auto", which needs a target to learn from.
    length_scale : float or array-like, default 1
        As for `AutoKernelRidge`. A fitted or precomputed kernel takes none.

    Returns
    -------
    Spectrum
        For `RiskBound` and `expected_risk`. Its `q` is the slope of the last eigenvalues that
        the rows show. For a kernel of finite rank it ends, and `rank` says where.

    References
    ----------
    Jacot, Şimşek, Spadaro, Hongler and Gabriel (2020), Kernel alignment risk estimator: risk
    prediction from training data.

    Examples
    --------
    >>> import numpy as np, spectrate as sr
    >>> X = np.random.default_rng(0).random((400, 2))
    >>> measured = sr.spectrum(X, "matern12")
    >>> abs(measured.q - sr.kernel_decay("matern12", 2)) < 0.1
    True
    >>> sr.RiskBound(measured, r=0.5, sigma=0.1).minimize(10_000).bound < 0.001
    True
    >>> sr.spectrum(X, "linear").rank
    2
    """
    is_unit = np.isscalar(length_scale) and length_scale == 1
    has_scale = isinstance(kernel, str | Polynomial) and kernel != "precomputed"
    scale = "auto" if is_unit and not has_scale else length_scale
    settings = settings_of(AutoKernelRidge(kernel, scale, 1.0, fit_intercept=False))
    if settings.chooses_kernel:
        raise InputError(
            "a kernel or length scale of 'auto' is learned from a target: "
            "state both, or pass a fitted estimator's kernel_"
        )
    settings, backend = replace(settings, validate=False), backend_for("cpu")
    X = collected(X, _MOST_ROWS)
    inputs = read_inputs(settings, X, np.zeros(row_count(X)))
    if len(inputs.sample) < FEWEST_ROWS:
        raise InputError(f"a spectrum needs {FEWEST_ROWS} rows or more, not {len(inputs.sample)}")
    rows = inputs.sample.at_most(_MOST_ROWS, np.random.default_rng(0))
    # With no target the fit finds nothing, but it builds and checks the kernel as any fit does.
    training = train(settings, replace(inputs, sample=rows), backend)
    points = training.sample.X
    matrix = backend.block(training.system.form, points, points)
    if not matrix.any():
        raise InputError("the kernel is zero on these rows, so it has no spectrum")
    distinct = len(np.unique(matrix, axis=0))
    return measure_spectrum(np.linalg.eigvalsh(matrix) / len(matrix), distinct)

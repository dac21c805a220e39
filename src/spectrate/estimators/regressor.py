"""Kernel ridge regression that tunes itself."""

from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from spectrate.arrays import Matrix
from spectrate.errors import InputError
from spectrate.estimators.base import KernelEstimator, feature_names
from spectrate.estimators.fitted import NOT_VALIDATED, Fitted
from spectrate.estimators.scoring import score
from spectrate.fitting.inputs import finite_floats, is_dask, is_lazy
from spectrate.fitting.settings import Settings
from spectrate.rows.batch import Batch, are_names


class AutoKernelRidge(MultiOutputMixin, RegressorMixin, KernelEstimator):  # type: ignore[misc]
    """Solves (K + αW⁻¹)c = y. Whatever is stated is used as stated; whatever is "auto" is learned.

    Parameters
    ----------
    kernel
        "rbf", "matern12", "matern32", "matern52", "matern72", "laplacian" (L1), "linear",
        "polynomial", "precomputed", a `Polynomial`, a fitted `kernel_`, or a function of two
        blocks of rows.
    length_scale
        A number, one for each feature, or a matrix L, for the distance ‖L⁻¹(x - z)‖.
    alpha
        The penalty nλ, with n the total sample weight: one number, or one for each target.
    solver
        "direct", "iterative" or "nystrom".
    n_centers
        Given a number, the fit is plain Nyström on that many centres.
    fit_intercept
        Whether to fit an unpenalised constant.
    log_target
        Fit ln y. Predictions are then medians, intervals positive, and errors those of ln y.
    validate
        Whether to estimate errors and calibrate intervals. "auto" does when anything is tuned.
    max_memory
        A bound on working memory, such as "2GB". "auto" respects a container's limit.
    device
        "cpu", or through PyTorch "cuda", "cuda:N" or "torch:cpu".
    random_state
        The seed of all subsampling.
    """

    def __init__(
        self,
        kernel: Any = "auto",
        length_scale: Any = "auto",
        alpha: Any = "auto",
        solver: str = "auto",
        n_centers: int | str = "auto",
        fit_intercept: bool = True,
        log_target: bool = False,
        validate: bool | str = "auto",
        max_memory: int | str = "auto",
        device: str = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.length_scale = length_scale
        self.alpha = alpha
        self.solver = solver
        self.n_centers = n_centers
        self.fit_intercept = fit_intercept
        self.log_target = log_target
        self.validate = validate
        self.max_memory = max_memory
        self.device = device
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit an array, sparse matrix or frame to one target or many.

        Rows with the same value of `groups` are held out together. With `time`, each row's date,
        tuning, errors and intervals come from the latest rows. With a Polars LazyFrame, which is
        streamed if it is large, the other arguments are names of its columns. With a Dask array or
        frame, whose rows stay on the workers, they are such names or else values.
        """
        settings = Settings.of(vars(self))
        model = self._train(settings, X, y, sample_weight, groups, time).model
        named = is_lazy(X) and are_names(y)
        flat = isinstance(y, str) if named else (y if is_dask(y) else np.asarray(y)).ndim == 1
        return self._adopt(Fitted(settings, model, flat, feature_names(X, model)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions. The arguments take every form that they take in `fit`."""
        checked = partial(finite_floats, "the target y")
        return score(r2_score, checked, self.predict, Batch(X, y, sample_weight))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Matrix, Matrix]:
        """Bounds that hold the target of a share `level` of new rows."""
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"level must lie between 0 and 1, not {level!r}")
        if (fitted := self._calibrated()).intervals is None:
            raise NotFittedError(NOT_VALIDATED)
        bounded = self._on_rows(partial(fitted.bounded, level, self._backend), X)
        return bounded[:, 1], bounded[:, 2]

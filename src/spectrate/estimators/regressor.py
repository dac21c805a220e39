"""Kernel ridge regression that tunes itself."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils.validation import column_or_1d

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.errors import InputError, checked_share
from spectrate.estimators.base import KernelEstimator, feature_names, headings_of, validation_in
from spectrate.estimators.fitted import NOT_VALIDATED, Fitted
from spectrate.estimators.scoring import score
from spectrate.fitting.inputs import Inputs, finite_floats, read_inputs
from spectrate.fitting.outputs import train_outputs
from spectrate.fitting.settings import Settings
from spectrate.losses import LOSSES
from spectrate.rows.batch import Batch, are_names
from spectrate.rows.features import is_dask, is_lazy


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
    drop_wild_rows
        Whether a fit that tunes anything leaves out rows whose target looks like a slip.
    loss
        "squared", or "poisson" for counts and amounts, which fits the logarithm of their mean. If
        anything is tuned, "auto" takes "poisson" for a target that reaches zero and has a long
        tail, and predicts no other target below a pile of zeros. For exposure, fit the rate, with
        the exposure as `sample_weight`.

    Attributes
    ----------
    kernel_, length_scale_, alpha_, lam_, loss_
        As stated, or learned. With many targets, the numbers are arrays.
    validation_mse_, validation_mae_, validation_deviance_, effective_dimension_
        The errors to expect on new rows, and N(λ).
    feature_importances_
        Each column's share of the variation in the predictions.
    solver_, solver_reason_
        What ran, and why.
    encoding_, notes_, wild_rows_
        What was done to the columns and the rows.

    References
    ----------
    Rasmussen and Williams, Gaussian Processes for Machine Learning, MIT Press, 2006.

    Caponnetto and De Vito, Optimal rates for the regularized least-squares algorithm, Foundations
    of Computational Mathematics 7, 2007.

    Examples
    --------
    >>> import numpy as np
    >>> import spectrate as sr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 6, (200, 1))
    >>> model = sr.AutoKernelRidge().fit(X, np.sin(X[:, 0]) + rng.normal(0, 0.1, 200))
    >>> mean, std = model.predict([[np.pi / 2]], return_std=True)
    >>> print(f"{mean[0]:.1f} ± {std[0]:.1f}")
    1.0 ± 0.1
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
        drop_wild_rows: bool = True,
        loss: str = "auto",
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
        self.drop_wild_rows = drop_wild_rows
        self.loss = loss

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn cannot say "many targets, none negative", so this declares only one.
        tags.target_tags.positive_only = self._is_for_amounts
        tags.target_tags.multi_output = not self._is_for_amounts
        return tags

    @property
    def _is_for_amounts(self) -> bool:
        return any(name == self.loss and loss.least_target >= 0 for name, loss in LOSSES.items())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit an array, sparse matrix or frame to one target or many.

        Rows with the same value of `groups` are held out together. With `time`, each row's date,
        errors and intervals are those of predicting the latest rows from the earlier ones. With a
        Polars LazyFrame, which is streamed if it is large, the other arguments are names of its
        columns. With a Dask array or frame, whose rows stay on the workers, they are such names or
        else values.
        """
        settings = Settings.of(vars(self))
        if self._is_for_amounts and not is_lazy(X) and getattr(y, "shape", ())[1:] == (1,):
            y = column_or_1d(y, warn=True)
        inputs = read_numbers(settings, X, y, sample_weight, groups, time)
        models, owners = train_outputs(settings, inputs, self._backend)
        named = is_lazy(X) and are_names(y)
        flat = isinstance(y, str) if named else (y if is_dask(y) else np.asarray(y)).ndim == 1
        names, headings = feature_names(X, models[0]), headings_of(X, y)
        return self._adopt(Fitted(settings, models, owners, flat, names, headings=headings))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions. The arguments take every form that they take in `fit`."""
        checked = partial(finite_floats, "the target y")
        return score(r2_score, checked, self.predict, Batch(X, y, sample_weight))

    @property
    def validation_deviance_(self) -> float | Vector:
        """The mean deviance to expect on new rows. Under the squared loss, that is the MSE."""
        return self._per_target(lambda model: validation_in(model).deviance)

    @property
    def wild_rows_(self) -> Indices:
        """The positions of the rows that were left out because a target looked like a slip."""
        return np.array(sorted({row for each in self._state.models for row in each.wild_rows}), int)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict each row: as a NumPy array or, for Dask data, a lazy Dask array.

        Parameters
        ----------
        X
            Rows of the kind that the model was fitted to.
        return_std
            Whether to return the standard deviation of a new observation as well. It is calibrated
            on left-out rows, or if the fit was not validated, is the Gaussian process's own.
        """
        if not return_std:
            return super().predict(X)
        fitted = self._calibrated()
        if fitted.intervals is None and fitted.models[0].posterior is None:
            raise NotFittedError(NOT_VALIDATED)
        both = self._on_rows(partial(fitted.with_deviation, self._backend), X)
        return both[:, 0], both[:, 1]

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Matrix, Matrix]:
        """The lower and upper bounds that hold the target of a share `level` of new rows.

        Examples
        --------
        >>> import spectrate as sr
        >>> from sklearn.datasets import make_friedman1
        >>> X, y = make_friedman1(1200, n_features=5, noise=1, random_state=0)
        >>> model = sr.AutoKernelRidge("matern52", 2).fit(X[:200], y[:200])
        >>> low, high = model.predict_interval(X[200:], level=0.9)
        >>> print(f"{((low < y[200:]) & (y[200:] < high)).mean():.1f}")
        0.9
        """
        level = checked_share("level", level)
        bounded = self._on_rows(partial(self._with_intervals().bounded, level, self._backend), X)
        return bounded[:, 1], bounded[:, 2]

    def predict_quantiles(self, X: Any, levels: Any) -> Any:
        """Quantiles of a new observation: rows by `levels`, and by targets if y had columns.

        Examples
        --------
        >>> import spectrate as sr
        >>> from sklearn.datasets import make_friedman1
        >>> X, y = make_friedman1(200, n_features=5, noise=1, random_state=0)
        >>> model = sr.AutoKernelRidge("matern52", 2).fit(X, y)
        >>> model.predict_quantiles(X[:4], [0.1, 0.5, 0.9]).shape
        (4, 3)
        """
        shares = np.atleast_1d(finite_floats("levels", levels))
        if shares.ndim != 1 or not shares.size or not np.all((shares > 0) & (shares < 1)):
            raise InputError(f"levels must be a list of numbers between 0 and 1, not {levels!r}")
        return self._on_rows(partial(self._with_intervals().quantiles, shares, self._backend), X)

    def _with_intervals(self) -> Fitted:
        if (fitted := self._calibrated()).intervals is None:
            raise NotFittedError(NOT_VALIDATED)
        return fitted


def read_numbers(settings: Settings, X: Any, *columns: Any) -> Inputs:
    if not is_lazy(X):
        return read_inputs(settings, X, *columns)
    from spectrate.fitting.streaming import read_source, source_of  # Slow to import.

    return read_source(settings, source_of(X, *columns))

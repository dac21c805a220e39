"""What the regressor and the classifier share: fitted attributes, input checks and saving."""

import os
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend, backend_for
from spectrate.encoding import Encoding
from spectrate.errors import InputError, warn_user
from spectrate.estimators.acting import Acting
from spectrate.estimators.fitted import NOT_VALIDATED, Fitted, Headings
from spectrate.extras import require_extra
from spectrate.fitting.settings import Settings
from spectrate.model.feed import FeedWarning
from spectrate.model.fitted_kernel import KernelsByTarget
from spectrate.model.importance import Importances
from spectrate.model.record import Model, Validation
from spectrate.rows.batch import are_names
from spectrate.rows.features import is_dask, is_frame, is_lazy
from spectrate.storage.file import write_record


class KernelEstimator(Acting, BaseEstimator):  # type: ignore[misc]
    """Subclasses declare the parameters."""

    kernel: Any
    device: str
    feature_names_in_: NDArray[Any]
    _fitted: Fitted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    @property
    def kernel_(self) -> Any:
        """The kernel with its preprocessing: `kernel_(X, Z)` is its matrix between two tables."""
        fitted = self._state
        if not fitted.kernel.kernel.has_features:
            return "precomputed"
        if len(fitted.models) > 1:
            return KernelsByTarget(tuple(model.kernel for model in fitted.models), fitted.owners)
        return fitted.kernel

    @property
    def length_scale_(self) -> float | Matrix | None:
        """As stated, or a summary of the learned metric: one length for each encoded column."""
        return getattr(self.kernel_, "length_scale", None)

    @property
    def alpha_(self) -> float | Vector:
        return self._per_target(lambda model: model.alphas)

    @property
    def lam_(self) -> float | Vector:
        """α over the total sample weight."""
        return self._per_target(lambda model: model.alphas / model.total_weight)

    @property
    def loss_(self) -> str | tuple[str, ...]:
        """The name of the loss that was fitted, or one for each target if they differ."""
        names = tuple(self._state.models[owner].loss_name for owner in self._state.owners)
        return names[0] if len(set(names)) == 1 else names

    @property
    def solver_(self) -> str:
        return self._state.models[0].solver

    @property
    def solver_reason_(self) -> str:
        return self._state.models[0].reason

    @property
    def effective_dimension_(self) -> float | Vector:
        return self._per_target(lambda model: validation_in(model).effective_dimension)

    @property
    def validation_mse_(self) -> float | Vector:
        return self._per_target(lambda model: validation_in(model).mse)

    @property
    def validation_mae_(self) -> float | Vector:
        return self._per_target(lambda model: validation_in(model).mae)

    @property
    def encoding_(self) -> Encoding | None:
        """How a frame's columns became numbers, or None after a fit to an array."""
        return self._state.kernel.encoding

    @property
    def notes_(self) -> tuple[str, ...]:
        """What was done to a frame's columns, and found among the rows, in plain sentences."""
        return (self.encoding_.notes if self.encoding_ else ()) + self._state.notes

    @property
    def feature_importances_(self) -> Vector:
        """Each feature's share of the variation in the predictions. Computed on each use."""
        return np.asarray(self._importances().shares.mean(axis=1))

    @property
    def feature_importances_std_(self) -> Vector:
        """The standard error of each importance, from having measured it on a sample of rows."""
        return np.asarray(self._importances().errors.mean(axis=1))

    def predict(self, X: Any) -> Any:
        """A NumPy array or, for Dask data, a lazy Dask array."""
        return self._on_rows(partial(self._state.predict, self._backend), X)

    def with_learned_kernel(self) -> Self:
        """An unfitted copy that keeps this kernel and its preprocessing, and tunes only α."""
        copy: Self = clone(self).set_params(kernel=self.kernel_, length_scale="auto", alpha="auto")
        return copy

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `spectrate.load`. The file contains training rows."""
        write_record(path, self._calibrated())

    @classmethod
    def _restored(cls, fitted: Fitted) -> Self:
        stated = {f.name: getattr(fitted.settings, f.name) for f in fields(Settings)}
        known = stated.keys() & cls().get_params().keys()
        estimator = cls(**{name: stated[name] for name in known if stated[name] is not None})
        return estimator._adopt(fitted)

    def _adopt(self, fitted: Fitted) -> Self:
        self._fitted, self.n_features_in_ = fitted, fitted.kernel.n_features
        if hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if fitted.feature_names is not None:
            self.feature_names_in_ = np.array(fitted.feature_names, dtype=object)
        return self

    def _calibrated(self) -> Fitted:
        if (calibrated := self._state.calibrated(self._backend)) is not self._state:
            self._fitted = calibrated
        return calibrated

    def _on_rows(self, compute: Callable[[Any], Any], X: Any) -> Any:
        """`compute` on X's encoded rows. From Dask data, that is a lazy Dask array."""
        if not is_dask(X):
            return compute(self._encoded(X))
        require_extra("dask", "Dask data", "distributed")
        from spectrate.cluster.table import map_rows

        width = len(self.encoding_.names) if self.encoding_ else self.n_features_in_
        return map_rows(partial(self._on_rows, compute), X, like=compute(np.zeros((1, width))))

    def _encoded(self, X: Any) -> Any:
        fitted = self._state
        X = X.collect() if is_lazy(X) else X
        if fitted.feature_names is not None and is_frame(X):
            self._check_names(X, fitted.feature_names)
        features = fitted.kernel.encode(X, type(self).__name__)
        feed = fitted.feed
        if feed and (faults := feed.faults(feed.tally(features), features.shape[0])):
            warn_user(" ".join(faults), FeedWarning)
        return features

    def _check_names(self, frame: Any, expected: tuple[str, ...]) -> None:
        """Extra columns are fine. As scikit-learn requires, missing or reordered ones are not."""
        encoding, given = self.encoding_, list(frame.columns)
        needed = encoding.required if encoding else expected
        lookup = set(needed)
        if tuple(name for name in given if name in lookup) == needed:
            return
        wanted = f"The columns must include, in this order: {', '.join(map(repr, needed))}"
        try:
            validate_data(self, frame, reset=False, skip_check_array=True)
        except ValueError as error:
            raise InputError(f"{error}{wanted}") from None

    def _importances(self) -> Importances:
        if not self._state.kernel.kernel.has_features:
            raise AttributeError("a precomputed kernel has no features to rank")
        return self._state.importances(self._backend)

    def _per_target(self, read: Callable[[Model], Vector]) -> float | Vector:
        values: Vector = self._state.by_target(read)
        return float(values[0]) if len(values) == 1 else values

    @property
    def _backend(self) -> Backend:
        return backend_for(self.device)

    @property
    def _state(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self._fitted


def validation_in(model: Model) -> Validation:
    if model.validation is None:
        raise NotFittedError(NOT_VALIDATED)
    return model.validation


def headings_of(X: Any, y: Any) -> Headings | None:
    """The names of targets that have them: as a series, a frame, or a lazy table's columns."""
    own = getattr(y, "columns", [None if is_dask(y) else getattr(y, "name", None)])
    names = y if is_lazy(X) and are_names(y) else own
    names = (names,) if isinstance(names, str) else tuple(names)
    return Headings(names) if all(name and isinstance(name, str) for name in names) else None


def feature_names(X: Any, model: Model) -> tuple[str, ...] | None:
    """A frame's column names, if they are all text."""
    columns = X.columns if is_frame(X) or (is_dask(X) and hasattr(X, "columns")) else ()
    named = (is_lazy(X) or is_frame(X)) and all(isinstance(name, str) for name in columns)
    return model.kernel.encoding.inputs if named and model.kernel.encoding else None

"""Classification as kernel ridge regression on indicator targets."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from spectrate.arrays import Matrix
from spectrate.errors import InputError
from spectrate.estimators.base import KernelEstimator, feature_names
from spectrate.estimators.fitted import Fitted
from spectrate.estimators.scoring import score
from spectrate.fitting.inputs import Inputs, read_inputs, refuse_masked
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import train
from spectrate.model.classes import Classes
from spectrate.rows.batch import Batch
from spectrate.rows.features import is_lazy


class AutoKernelRidgeClassifier(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """Regresses each class's indicator, and calibrates probabilities on left-out scores.

    The parameters are those of `AutoKernelRidge`.
    """

    def __init__(
        self,
        kernel: Any = "auto",
        length_scale: Any = "auto",
        alpha: Any = "auto",
        solver: str = "auto",
        n_centers: int | str = "auto",
        fit_intercept: bool = True,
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
        self.max_memory = max_memory
        self.device = device
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        settings = Settings.of(vars(self) | {"validate": True})
        if is_lazy(X):
            labels, inputs = _read_lazily(settings, X, y, sample_weight, groups, time)
        else:
            labels = _classes_of(y := _checked(y))
            inputs = read_inputs(settings, X, _indicators(labels, y), sample_weight, groups, time)
        model = train(settings, inputs, self._backend).model
        assert model.validation is not None
        classes = Classes.calibrate(labels, model.validation)
        owners, names = np.zeros(len(model.alphas), int), feature_names(X, model)
        return self._adopt(Fitted(settings, (model,), owners, False, names, classes=classes))

    @property
    def classes_(self) -> NDArray[Any]:
        assert self._state.classes is not None
        return self._state.classes.labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows classed rightly. The arguments take every form that `fit` takes."""
        return score(accuracy_score, _checked, self.predict, Batch(X, y, sample_weight))

    def predict_proba(self, X: Any) -> Any:
        """A NumPy array or, for Dask data, a lazy Dask array."""
        return self._on_rows(partial(self._state.probabilities, self._backend), X)


def _checked(y: Any) -> NDArray[Any]:
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None")
    refuse_masked("the target y", y)
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    if y.dtype.kind in "OmM" and any(label is None for label in y.tolist()):
        raise InputError("the target y has missing values")
    check_classification_targets(y)
    return np.asarray(y)


def _classes_of(y: NDArray[Any]) -> NDArray[Any]:
    labels = np.unique(y)
    if len(labels) < 2:
        raise InputError(f"y has only one class, {labels[0]!r}")
    return labels


def _indicators(labels: NDArray[Any], y: NDArray[Any]) -> Matrix:
    """A 0/1 column for each class. Two classes need only the second's."""
    codes = np.searchsorted(labels, y)
    return np.asarray((codes[:, None] == np.arange(len(labels) == 2, len(labels))).astype(float))


def _read_lazily(settings: Settings, X: Any, *columns: Any) -> tuple[NDArray[Any], Inputs]:
    """The classes, and the rows with indicators for targets, filled in as each batch is read."""
    from spectrate.fitting.streaming import read_source, source_of

    table = source_of(X, *columns).mapped(lambda batch: batch._replace(y=_checked(batch.y)))
    labels = _classes_of(np.concatenate(table.collect(lambda batch: np.unique(batch.y))))
    table = table.mapped(lambda batch: batch._replace(y=_indicators(labels, batch.y)))
    return labels, read_source(settings, replace(table, n_columns=table.n_columns + len(labels)))

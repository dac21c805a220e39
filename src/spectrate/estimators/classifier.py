"""Classification by the logistic loss on the indicators of the classes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from spectrate.arrays import Matrix, Vector
from spectrate.errors import InputError, checked_share
from spectrate.estimators.base import KernelEstimator, feature_names, headings_of
from spectrate.estimators.fitted import Fitted
from spectrate.estimators.scoring import score
from spectrate.fitting.inputs import Inputs, finite_floats, read_inputs, refuse_masked
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import Training, train
from spectrate.model.classes import Classes, left_out_scores
from spectrate.rows.batch import Batch
from spectrate.rows.features import is_lazy
from spectrate.rows.sample import Sample


class AutoKernelRidgeClassifier(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """Kernel logistic regression that tunes itself, with probabilities checked on left-out rows.

    Parameters
    ----------
    kernel, length_scale, alpha, solver, n_centers, fit_intercept, max_memory, device, random_state
        As for `AutoKernelRidge`.
    class_weight
        A dictionary from labels to weights, in which a missing label has 1, or "balanced". Each
        class's probability is multiplied by its weight, as if it were that much more common.
    loss
        "logistic" fits each class against the rest. "squared" regresses all their indicators at
        once, which is quicker. "auto" takes the first, unless there are very many classes or the
        second predicts left-out rows clearly better.

    Attributes
    ----------
    classes_
        The labels, sorted.
    validation_log_loss_, validation_accuracy_
        What to expect of `predict_proba` and `predict` on new rows.
    kernel_, alpha_, loss_, solver_, feature_importances_, notes_
        And the others of `AutoKernelRidge`.

    References
    ----------
    Rasmussen and Williams, Gaussian Processes for Machine Learning, MIT Press, 2006, chapter 3.

    Rad and Maleki, A scalable estimate of the out-of-sample prediction error via approximate
    leave-one-out cross-validation, Journal of the Royal Statistical Society B 82, 2020.

    Examples
    --------
    >>> import spectrate as sr
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(200, noise=0.2, random_state=0)
    >>> model = sr.AutoKernelRidgeClassifier().fit(X, y)
    >>> model.predict_proba([[0, 1], [1, -0.5]]).round(1)
    array([[1., 0.],
           [0., 1.]])
    >>> model.validation_accuracy_ > 0.9
    True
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
        class_weight: Any = None,
        loss: str = "auto",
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
        self.class_weight = class_weight
        self.loss = loss

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        settings = Settings.of(vars(self) | {"validate": True}, classifies=True)
        headings = headings_of(X, y)
        labels, inputs = read_classes(settings, X, y, sample_weight, groups, time)
        _stated_weights(self.class_weight, labels)  # Refuses before any work is done.
        training = train(settings, inputs, self._backend)
        model = training.model
        classes = calibrated_classes(labels, training, inputs.sample, self.class_weight)
        owners, names = np.zeros(len(model.alphas), int), feature_names(X, model)
        return self._adopt(
            Fitted(settings, (model,), owners, False, names, classes=classes, headings=headings)
        )

    @property
    def classes_(self) -> NDArray[Any]:
        return self._classes.labels

    @property
    def validation_log_loss_(self) -> float:
        held = left_out_scores(self._state.models[0])
        return float(held.mean(self._classes.surprises(held)))

    @property
    def validation_accuracy_(self) -> float:
        held = left_out_scores(self._state.models[0])
        return float(held.mean(self._classes.hits(held).astype(float)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows classed rightly. The arguments take every form that `fit` takes."""
        return score(accuracy_score, _checked, self.predict, Batch(X, y, sample_weight))

    def predict_proba(self, X: Any) -> Any:
        """A NumPy array or, for Dask data, a lazy Dask array."""
        return self._on_rows(partial(self._state.probabilities, self._backend), X)

    def predict_set(self, X: Any, level: float = 0.9) -> Any:
        """Booleans, rows by `classes_`: sets that hold the class of a share `level` of new rows.

        No set is empty, so where the likeliest class alone is right more often, they hold more.

        Examples
        --------
        >>> import spectrate as sr
        >>> from sklearn.datasets import make_blobs
        >>> X, y = make_blobs(200, centers=[[0], [2], [9]], random_state=0)
        >>> model = sr.AutoKernelRidgeClassifier("rbf", 3).fit(X, y)
        >>> model.predict_set([[1], [9]], level=0.97)
        array([[ True,  True, False],
               [False, False,  True]])
        """
        held = left_out_scores(self._state.models[0])
        least = self._classes.least_probability(held, checked_share("level", level))
        return self._on_rows(partial(self._state.sets, least, self._backend), X)

    @property
    def _classes(self) -> Classes:
        assert self._state.classes is not None
        return self._state.classes

    @classmethod
    def _restored(cls, fitted: Fitted) -> Self:
        estimator = super()._restored(fitted)
        stated = estimator._classes.class_weight
        if isinstance(stated, np.ndarray):
            stated = dict(zip(estimator.classes_.tolist(), stated.tolist(), strict=True))  # type: ignore[assignment]
        estimator.class_weight = stated
        return estimator


def read_classes(settings: Settings, X: Any, y: Any, *columns: Any) -> tuple[NDArray[Any], Inputs]:
    """The labels, and the rows with indicators for targets. `columns` are the rest of `fit`'s."""
    if is_lazy(X):
        return _read_lazily(settings, X, y, *columns)
    labels = _classes_of(y := _checked(y))
    return labels, read_inputs(settings, X, _indicators(labels, y), *columns)


def calibrated_classes(
    labels: NDArray[Any], training: Training, sample: Sample, class_weight: Any
) -> Classes:
    """With `time`, the latest rows judge the probabilities, and so have no part in them."""
    model = replace(training.model, validation=training.timeless or training.model.validation)
    classes = Classes.calibrate(labels, model.loss, left_out_scores(model))
    return classes.weighted(_stated_weights(class_weight, labels), _sizes(labels, sample))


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
        raise InputError(f"y has only one class, {labels.tolist()[0]!r}: classifying needs two")
    return labels


def _sizes(labels: NDArray[Any], sample: Sample) -> Vector:
    """Each class's share of the weight."""
    shares = sample.mean(sample.Y)
    return np.asarray(np.append(1 - shares, shares) if len(labels) == 2 else shares)


def _stated_weights(class_weight: Any, labels: NDArray[Any]) -> str | Vector | None:
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if not isinstance(class_weight, Mapping):
        raise InputError(
            f"class_weight must be None, 'balanced' or a dictionary, not {class_weight!r}"
        )
    known = labels.tolist()
    # A fold may lack a class. But a stray key beside a class that has none is a misspelling.
    if (strays := class_weight.keys() - set(known)) and set(known) - class_weight.keys():
        raise InputError(f"class_weight names {min(strays, key=repr)!r}, which is not a class of y")
    weights = finite_floats("class_weight", [class_weight.get(label, 1) for label in known])
    if weights.min() < 0 or not weights.any():
        raise InputError("class_weight must not be negative for any class, or zero for all")
    return weights


def _indicators(labels: NDArray[Any], y: NDArray[Any]) -> Matrix:
    """A 0/1 column for each class. Two classes need only the second's."""
    scored = [1] if len(labels) == 2 else np.arange(len(labels))
    return np.asarray(np.searchsorted(labels, y)[:, None] == scored, float)


def _read_lazily(settings: Settings, X: Any, *columns: Any) -> tuple[NDArray[Any], Inputs]:
    """The classes, and the rows with indicators for targets, filled in as each batch is read."""
    from spectrate.fitting.streaming import read_source, source_of

    table = source_of(X, *columns).mapped(lambda batch: batch._replace(y=_checked(batch.y)))
    labels = _classes_of(np.concatenate(table.collect(lambda batch: np.unique(batch.y))))
    table = table.mapped(lambda batch: batch._replace(y=_indicators(labels, batch.y)))
    return labels, read_source(settings, replace(table, n_columns=table.n_columns + len(labels)))

"""A fitted estimator's whole state, which is what its file holds, and the answers that it gives.

Nothing here needs scikit-learn, which takes longer to import than most predictions take.
"""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spectrate.arrays import Indices, Mask, Matrix, Vector
from spectrate.backends import Backend
from spectrate.fitting.settings import Settings
from spectrate.losses import SQUARED
from spectrate.model.amounts import AmountIntervals
from spectrate.model.classes import Classes
from spectrate.model.feed import Feed
from spectrate.model.fitted_kernel import FittedKernel
from spectrate.model.importance import Importances
from spectrate.model.intervals import Intervals
from spectrate.model.record import Model
from spectrate.spelling import Spelling

NOT_VALIDATED = "this fit was not validated: fit again with validate=True"


@dataclass(frozen=True)
class Headings:
    """The columns that were not features, so that a later table can be scored without naming them.

    `spellings` are the targets', if they were read from a file.
    """

    targets: tuple[str, ...]
    spellings: tuple[Spelling, ...] = ()
    weight: str | None = None
    exposure: str | None = None


@dataclass(frozen=True)
class Fitted:
    """One model for each set of targets that share a kernel. `features` are encoded rows."""

    settings: Settings
    models: tuple[Model, ...]
    owners: Indices  # For each target, its model's position.
    flat: bool  # Whether y was a vector rather than a matrix.
    feature_names: tuple[str, ...] | None = None
    intervals: tuple[Intervals | AmountIntervals, ...] | None = None
    classes: Classes | None = None
    headings: Headings | None = None

    def __post_init__(self) -> None:
        if np.bincount(self.owners).tolist() != [len(model.alphas) for model in self.models]:
            raise ValueError("the models do not fit the targets")

    @property
    def kernel(self) -> FittedKernel:
        """The first model's. All of them encode rows alike."""
        return self.models[0].kernel

    @property
    def feed(self) -> Feed | None:
        has_features = self.kernel.kernel.has_features
        return Feed(self.kernel, self.models[0].known_ranges) if has_features else None

    @property
    def notes(self) -> tuple[str, ...]:
        """What was found among the rows."""
        return tuple(dict.fromkeys(note for model in self.models for note in model.notes))

    def by_target(self, values: Callable[[Model], Any]) -> Any:
        """What each model gives along its last axis, in the order of the targets."""
        return self._joined(map(values, self.models))

    def importances(self, backend: Backend) -> Importances:
        return Importances(*self.by_target(lambda m: astuple(Importances.measure(m, backend))))

    def scores(self, backend: Backend, features: Any) -> Matrix:
        """The process's mean, on the loss's own scale, with a column for each target."""
        return self.by_target(lambda model: model.predict(features, backend, self._memory))  # type: ignore[no-any-return]

    def predict(self, backend: Backend, features: Any) -> NDArray[Any]:
        """Targets, or a classifier's labels."""
        if self.classes is None:
            return self._as_target(
                self.by_target(lambda m: m.response(m.predict(features, backend, self._memory)))
            )
        return np.asarray(self.classes.labels[self.probabilities(backend, features).argmax(axis=1)])

    def probabilities(self, backend: Backend, features: Any) -> Matrix:
        assert self.classes is not None
        return self.classes.probabilities(self.scores(backend, features))

    def sets(self, least_probability: float, backend: Backend, features: Any) -> Mask:
        """For each row: its likeliest class, and any other that is at least so probable."""
        found = self.probabilities(backend, features)
        return np.asarray(found >= np.minimum(least_probability, found.max(axis=1, keepdims=True)))

    def with_deviation(self, backend: Backend, features: Any) -> Matrix:
        """For each row: its prediction, and the standard deviation of a new observation."""
        means, deviations = self._moments(backend, features)
        if self.settings.log_target:  # That of a log-normal variable.
            deviations = np.exp(means + deviations**2 / 2) * np.sqrt(np.expm1(deviations**2))
        return np.stack([self._as_target(means), self._shaped(deviations)], axis=1)

    def bounded(self, level: float, backend: Backend, features: Any) -> Matrix:
        """For each row: its prediction, its lower bound and its upper bound."""
        return self._with_quantiles(np.array([1 - level, 1 + level]) / 2, backend, features)

    def quantiles(self, levels: Vector, backend: Backend, features: Any) -> Matrix:
        return self._with_quantiles(levels, backend, features)[:, 1:]

    def calibrated(self, backend: Backend) -> Self:
        """With intervals, if it can have them. They are left until now as most fits never ask."""
        if self.intervals or self.classes or self.models[0].validation is None:
            return self
        intervals = (
            (Intervals if model.loss is SQUARED else AmountIntervals).calibrate(model, backend)
            for model in self.models
        )
        return replace(self, intervals=tuple(intervals))

    def _with_quantiles(self, levels: Vector, backend: Backend, features: Any) -> Matrix:
        """For each row: its prediction, and then its quantiles."""
        assert self.intervals is not None
        values = np.empty((features.shape[0], 1 + len(levels), len(self.owners)))
        for rows, block in self.kernel.blocks(features, self._memory):
            pairs = zip(self.intervals, self.models, strict=True)
            values[rows] = self._joined(
                each.quantiles(m, block, levels, backend) for each, m in pairs
            )
        return self._as_target(values)

    def _moments(self, backend: Backend, features: Any) -> Matrix:
        """The mean and the deviation of a new observation."""
        moments = np.empty((2, features.shape[0], len(self.owners)))
        for rows, block in self.kernel.blocks(features, self._memory):
            if self.intervals is None:
                moments[:, rows] = self._joined(_unchecked(m, block, backend) for m in self.models)
            else:
                pairs = zip(self.intervals, self.models, strict=True)
                moments[:, rows] = self._joined(e.deviations(m, block, backend) for e, m in pairs)
        return moments

    def _joined(self, parts: Iterable[Any]) -> Any:
        if len(self.models) == 1:
            return next(iter(parts))
        places = np.argsort(np.argsort(self.owners, kind="stable"))
        return np.concatenate(list(parts), axis=-1)[..., places]

    def _as_target(self, values: Matrix) -> Matrix:
        return self._shaped(np.exp(values, out=values) if self.settings.log_target else values)

    def _shaped(self, values: Matrix) -> Matrix:
        return values[..., 0] if self.flat else values

    @property
    def _memory(self) -> float:
        return self.settings.max_memory or np.inf


def _unchecked(model: Model, block: Matrix, backend: Backend) -> Matrix:
    """The mean and the deviation of a new observation, with no left-out errors to check them by."""
    assert model.posterior is not None
    assert model.amplitudes is not None
    points, weights = model.kernel.embed(block), model.posterior.weights
    scores, variances = model.moments(block, points, backend)
    means = model.response(scores)
    # A working weight is a row's own times the curvature, which is also the slope of its mean.
    slopes, typical = model.loss.curvature(means), np.median(weights)
    if model.loss is not SQUARED:
        fitted = model.loss.mean(model.predict(model.probe, backend))
        typical = weights.mean() / model.loss.curvature(fitted).mean()
    variances = slopes**2 * variances + slopes * model.alphas / typical
    return np.array([means, np.sqrt(model.amplitudes * variances)])

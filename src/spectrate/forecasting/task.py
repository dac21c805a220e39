"""An estimator as a forecast uses it: to read rows, to fit some, and to judge the fit."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from spectrate.arrays import Matrix
from spectrate.backends import Backend, backend_for
from spectrate.errors import InputError
from spectrate.estimators.classifier import (
    AutoKernelRidgeClassifier,
    calibrated_classes,
    read_classes,
)
from spectrate.estimators.regressor import AutoKernelRidge, read_numbers
from spectrate.fitting.coded_targets import target_codes, without_codes
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.limits import limited
from spectrate.fitting.loss_choice import chosen
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import Training, train
from spectrate.forecasting.rereading import TextRows
from spectrate.losses import SQUARED
from spectrate.model.classes import Classes
from spectrate.model.fitted_kernel import KernelsByTarget
from spectrate.model.record import Model
from spectrate.rows.batch import Batch
from spectrate.rows.features import is_dask, is_lazy
from spectrate.rows.sample import Sample
from spectrate.spelling import counted

Estimator = AutoKernelRidge | AutoKernelRidgeClassifier


@dataclass(frozen=True)
class Fit:
    """A validated fit. `model` is that of `training`, kept to the range of the targets."""

    training: Training
    model: Model
    classes: Classes | None

    def left_out_losses(self, judged: Sample, residuals: Matrix) -> dict[str, Matrix]:
        shift = self.model.expansion.intercepts - self.training.model.expansion.intercepts
        return self._losses(judged, self.model.loss.link(judged.Y - residuals) + shift)

    def test_losses(self, rows: Sample) -> dict[str, Matrix]:
        system = self.training.system
        if system.kernel.has_features:
            return self._losses(rows, self.model.predict(rows.X, system.backend))
        return self._losses(rows, self.model.expansion(system.kernel, rows.X, system.backend))

    def _losses(self, rows: Sample, scores: Matrix) -> dict[str, Matrix]:
        """Each loss that suits the model, by row and target, weighted so that its mean is right."""
        if self.classes is None:
            means, loss = self.model.response(scores), self.model.loss
            losses = {"mse": (rows.Y - means) ** 2, "mae": np.abs(rows.Y - means)}
            if loss is not SQUARED:
                losses["deviance"] = loss.deviance(rows.Y, loss.link(means))
        else:
            held, chances = replace(rows, X=scores), self.classes.probabilities(scores)
            losses = {
                "log_loss": self.classes.surprises(held)[:, None],
                "error": np.where(self.classes.hits(held), 0.0, 1.0)[:, None],
                "mse": np.mean((chances[:, -scores.shape[1] :] - rows.Y) ** 2, 1, keepdims=True),
            }
        return {name: x * rows.weights[:, None] / rows.weights.mean() for name, x in losses.items()}


@dataclass(frozen=True)
class Task:
    """What is to be predicted, and how. A classifier's has `labels`."""

    settings: Settings
    backend: Backend
    target: str
    labels: NDArray[Any] | None = None
    class_weight: Any = None
    notes: tuple[str, ...] = ()
    text: TextRows | None = None

    @classmethod
    def read(cls, estimator: Estimator | None, given: Batch) -> tuple[Self, Inputs]:
        """With its rows in memory: all, or a uniform sample of a lazy table that is too large."""
        if estimator is None:
            has_labels = not is_lazy(given.X) and _holds_text(given.y)
            estimator = AutoKernelRidgeClassifier() if has_labels else AutoKernelRidge()
        settings, backend = settings_of(estimator), backend_for(estimator.device)
        if isinstance(estimator, AutoKernelRidgeClassifier):
            labels, inputs = read_classes(settings, *given)
            task = cls(settings, backend, _name(given.y), labels, estimator.class_weight)
        else:
            inputs, notes = _without_gaps(settings, read_numbers(settings, *given))
            task = cls(_with_loss(settings, inputs.sample), backend, _name(given.y), notes=notes)
        if inputs.rows is not None and len(inputs.rows) > len(inputs.sample):
            sizes = f"only {len(inputs.sample):,} of the {len(inputs.rows):,} rows fit in memory"
            if given.groups is not None:  # A sample would make every group smaller than it is.
                raise InputError(f"{sizes}: pass a sample of whole groups")
            warnings.warn(f"{sizes}, so a random sample of that size is the pilot", stacklevel=3)
        return replace(task, text=TextRows.of(settings, given, inputs)), replace(inputs, rows=None)

    def part(self, inputs: Inputs, rows: Sample) -> Inputs:
        """Some of the table's rows, with features that owe nothing to the others' targets."""
        return self.text.learned(self.settings, rows) if self.text else replace(inputs, sample=rows)

    def unseen(self, fit: Fit, rows: Sample) -> Sample:
        """Some of the table's rows, as a fit to another `part` reads them."""
        return self.text.encoded(fit.model.kernel, rows) if self.text else rows

    def fit(self, inputs: Inputs) -> Fit:
        training = train(self.settings, inputs, self.backend)
        if self.labels is None:
            return Fit(training, limited(training.model, self.settings, inputs.sample), None)
        classes = calibrated_classes(self.labels, training, inputs.sample, self.class_weight)
        return Fit(training, training.model, classes)


def settings_of(estimator: Estimator) -> Settings:
    if not isinstance(estimator, Estimator):
        raise InputError(
            "estimator must be an AutoKernelRidge or an AutoKernelRidgeClassifier, "
            f"not {type(estimator).__name__}"
        )
    parameters = estimator.get_params(deep=False) | {"validate": True}
    settings = Settings.of(parameters, classifies=isinstance(estimator, AutoKernelRidgeClassifier))
    if isinstance(settings.kernel, KernelsByTarget):
        raise InputError("these targets have kernels of their own: take one target's at a time")
    return settings


def _with_loss(settings: Settings, sample: Sample) -> Settings:
    """Every fit of a backtest has the loss that the whole table calls for.

    Many targets share one fit, which only the squared loss allows.
    """
    if sample.Y.shape[1] == 1:
        return chosen(settings, sample)
    if settings.target_loss is not SQUARED:
        raise InputError(f"under the {settings.loss} loss, take one target at a time")
    return replace(settings, loss=SQUARED.name)


def _without_gaps(settings: Settings, inputs: Inputs) -> tuple[Inputs, tuple[str, ...]]:
    """The rows whose target is no code for a gap, and a note on any others."""
    codes = target_codes(settings, inputs.sample)
    if not any(codes):
        return inputs, ()
    kept = without_codes(inputs, codes)
    rows = counted(len(inputs.sample) - len(kept.sample), "row")
    spelt = " or ".join(f"{code:.10g}" for code in sorted(set().union(*codes)))
    return kept, (f"Left out {rows} whose target is {spelt}, which looks like a code for a gap.",)


def _holds_text(y: Any) -> bool:
    """Whether y is a column in memory with no number in it, which can only be one of labels."""
    if is_dask(y) or np.ndim(y) != 1:
        return False
    values = np.asarray(y)
    if values.dtype.kind not in "OSU":
        return False
    return not any(map(_is_number, set(values.tolist())))


def _is_number(value: Any) -> bool:
    try:
        return bool(np.isfinite(float(value)))
    except (TypeError, ValueError):
        return False


def _name(y: Any) -> str:
    if isinstance(y, str):
        return y
    series = nw.dependencies.is_into_series(y) or (is_dask(y) and hasattr(y, "to_frame"))
    named = series and y.name not in (None, "")
    return str(y.name) if named else "the target"

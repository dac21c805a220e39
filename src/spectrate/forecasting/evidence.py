"""Reading a forecast's evidence from a fit to the pilot."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from spectrate.arrays import Mask, Matrix, Vector
from spectrate.backends import Backend
from spectrate.curves import fine
from spectrate.curves.evidence import Errors, Evidence, Parts
from spectrate.curves.pairs import Columns
from spectrate.errors import InputError
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import Training, train
from spectrate.forecasting.decomposition import Decomposition
from spectrate.forecasting.task import Fit, Task
from spectrate.losses import SQUARED
from spectrate.rows.copies import merge_copies
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.solvers.base import LeftOut


@dataclass(frozen=True)
class Budget:
    """What keeps a forecast within the cost of a few fits."""

    decomposed_rows: int = 2000  # An eigendecomposition of more would cost more than their fit.
    bytes_per_entry: int = 56  # Of that kernel matrix, with the eigensolver's workspace.
    memory_share: float = 0.6  # The pilot's fit still holds the rest.
    parts: int = 4  # A quarter of the pilot has a clearly larger error, and is cheap to fit.
    rows_in_parts: int = 24_000  # This many pin the parts' error down well enough.
    periods: int = 8  # Later rows err together, so they count as a few stretches of time.


BUDGET = Budget()
_MOST_TIES = 0.1  # The chance that two rows' targets are equal, if they are to count as continuous.


def observations(sample: Sample) -> Sample:
    """A row for each separate observation behind a sample whose copies were merged."""
    counts = np.ones(len(sample), int) if sample.counts is None else sample.counts.astype(int)
    rows = sample[np.repeat(np.arange(len(sample)), counts)]
    return replace(
        rows,
        weights=rows.weights / np.repeat(counts, counts),
        counts=None,
        held=None,
        reported=None,
    )


def distinct_rows(inputs: Inputs) -> Inputs:
    """Each copied row once. Rows with weights of their own are taken as they are."""
    if np.ptp(inputs.sample.weights):
        return inputs
    rows = observations(merge_copies(inputs.sample, inputs.matrix))
    return replace(inputs, sample=replace(rows, weights=np.ones(len(rows))))


def measure(task: Task, inputs: Inputs, fit: Fit, unlabelled: Matrix | None) -> Evidence:
    """The evidence of a fit to `inputs`, and of any encoded rows without a target."""
    settings, model = task.settings, fit.model
    rng, errors = np.random.default_rng(settings.random_state), _errors(fit, inputs.sample)
    fitted = replace(inputs, sample=_fitted_rows(inputs, fit.training))
    plain, rows, working = _by_least_squares(settings, fitted, fit.training)
    squares, folds = _reported(working.left_out)[1] ** 2, _folds(rows, rng)
    parts = _own_parts(task, fitted, fit, folds) or _plain_parts(
        plain, replace(inputs, sample=rows), task.backend, folds, squares
    )
    size = min(BUDGET.decomposed_rows, isqrt(plain.memory // BUDGET.bytes_per_entry))
    independent = _one_from_each_group(rows, rng).at_most(size, rng)
    alpha = float(working.model.alphas.mean())
    process = Decomposition.of(working.system, independent, alpha)
    evidence = Evidence(
        n_rows=len(inputs.sample),
        n_units=Split(rows).n_units,
        n_columns=rows.X.shape[1],
        errors=errors,
        squares=squares,
        parts=parts,
        eigenvalues=process.eigenvalues,
        powers=process.powers,
        n_distinct=process.n_distinct,
        variances=process.variances(),
        alphas=model.alphas,
        tunes_alpha=settings.alpha is None,
        stated_alpha=None if plain.alpha is None else alpha,
        learns_kernel=settings.chooses_kernel,
        notes=model.notes,
    )
    if unlabelled is not None:
        pool = process.pool(model.kernel.embed(unlabelled), plain.memory, rows.groups is None)
        evidence = replace(evidence, pool=pool)
    if inputs.sample.time is not None:  # What is fine in time is no help with later rows.
        return replace(evidence, drift=_drift(fit.training))
    if settings.chooses_kernel and not evidence.is_exact:
        columns = Columns.of(independent.X, inputs.n_labels)
        is_discrete = settings.target_loss is not SQUARED or _has_ties(independent.Y)
        return replace(evidence, fine=fine.log_odds(columns, process.left_out(), is_discrete))
    return evidence


def _has_ties(Y: Matrix) -> bool:
    """Whether two rows often have the same value of some target."""
    shares = (np.unique_counts(y).counts / len(y) for y in Y.T)
    return any(each @ each > _MOST_TIES for each in shares)


def _with_kernel(settings: Settings, inputs: Inputs, training: Training) -> Settings:
    """For further fits to the rows that `training` kept, with its kernel."""
    return replace(
        settings,
        kernel=settings.kernel if inputs.matrix is not None else training.model.kernel,
        length_scale=None,
        drop_wild_rows=False,
        max_memory=int(BUDGET.memory_share * settings.memory),
    )


def _by_least_squares(
    settings: Settings, inputs: Inputs, training: Training
) -> tuple[Settings, Sample, Training]:
    """The settings, rows and fit of the problem that the theory speaks of, with the same kernel.

    Under another loss, its targets are those that the kernel was learned from.
    """
    rows, loss = inputs.sample, settings.target_loss
    plain = replace(
        _with_kernel(settings, inputs, training),
        alpha=settings.alpha if loss is SQUARED else None,
        loss=SQUARED.name,
        classifies=False,
    )
    if loss is SQUARED and np.all(rows.weights == 1):
        return plain, rows, training
    if plain.alpha is not None:
        plain = replace(plain, alpha=plain.alpha / float(rows.weights.mean()))
    rows = replace(rows, Y=loss.stand_in(rows), weights=np.ones(len(rows)))
    return plain, rows, train(plain, replace(inputs, sample=rows), training.system.backend)


def _fitted_rows(inputs: Inputs, training: Training) -> Sample:
    """The observations that the fit kept, as features, in the groups that it left out together."""
    kept = training.sample
    assert training.left_out is not None
    judged = training.left_out.judged
    groups = judged.groups if len(judged) == len(kept) else kept.groups
    return observations(replace(kept, X=_as_given(kept, inputs.sample).X, groups=groups))


def _as_given(rows: Sample, given: Sample) -> Sample:
    """The rows of `given` that a fit's `rows` came from."""
    assert given.origins is not None
    assert rows.origins is not None
    order = np.argsort(given.origins)
    return given[order[np.searchsorted(given.origins, rows.origins, sorter=order)]]


def _reported(left_out: LeftOut | None) -> tuple[Sample, Matrix]:
    """The observations whose errors stand for new rows', and their residuals."""
    assert left_out is not None
    judged, marks = left_out.judged, left_out.judged.reported
    kept = marks if marks is not None and marks.any() else slice(None)
    residuals = replace(judged, Y=left_out.residuals)
    return observations(judged[kept]), observations(residuals[kept]).Y


def _errors(fit: Fit, given: Sample) -> Errors:
    judged, residuals = _reported(fit.training.unseen)
    losses, units = fit.left_out_losses(judged, residuals), judged.groups
    if "error" in losses and not losses["error"].any():
        losses["error"][0] = 0.5  # That no mistake was seen does not show that none is made.
    if (time := _as_given(judged, given).time) is not None:
        units = time.argsort().argsort() * BUDGET.periods // len(time)
    return Errors(losses, units)


def _drift(training: Training) -> float:
    """The share by which the error on later rows exceeds that on shuffled ones."""
    assert training.timeless is not None
    shuffled, later = training.timeless.mse.mean(), training.model.validated.mse.mean()
    return float(np.clip(1 - shuffled / later, 0, 1 - 1e-9)) if later else 0.0


def _folds(rows: Sample, rng: np.random.Generator) -> list[Mask]:
    """Each row is scored in one and in the whole pilot, so most noise cancels from their ratio."""
    folds = Split(rows).folds(BUDGET.parts, rng)
    return list(folds[: 1 + BUDGET.rows_in_parts * BUDGET.parts // len(rows)])


def _plain_parts(
    settings: Settings, inputs: Inputs, backend: Backend, folds: list[Mask], squares: Matrix
) -> Parts:
    fits = (train(settings, replace(inputs, sample=inputs.sample[f]), backend) for f in folds)
    errors = [fit.model.validated.mse for fit in fits]
    return Parts(*_pooled(folds, errors), squares.mean(axis=0), "least squares")


def _own_parts(task: Task, inputs: Inputs, fit: Fit, folds: list[Mask]) -> Parts | None:
    """In the task's own loss and with its text read afresh. None if the theory has its problem."""
    if task.text:
        with suppress(InputError):  # A part may be too small for its text to be told from names.
            return _text_parts(task, inputs, folds)
    if task.settings.target_loss is SQUARED:
        return None
    fixed = replace(task, settings=_with_kernel(task.settings, inputs, fit.training))
    fits = (fixed.fit(replace(inputs, sample=inputs.sample[fold])) for fold in folds)
    errors = [_own_loss(each) for each in fits]
    return Parts(*_pooled(folds, errors), _own_loss(fit), "own loss")


def _text_parts(task: Task, inputs: Inputs, folds: list[Mask]) -> Parts:
    """A linear kernel shows what the words tell, for a small share of a learned one's cost."""
    settings = replace(task.settings, kernel="linear", length_scale=1.0, alpha=None)
    linear = replace(task, settings=replace(settings, drop_wild_rows=False))
    parts = (task.part(inputs, inputs.sample[fold]) for fold in folds)
    fits = (linear.fit(_standardised(each)) for each in (*parts, inputs))
    *errors, whole = (fit.model.validated.deviance for fit in fits)
    return Parts(*_pooled(folds, errors), whole, "text read afresh")


def _standardised(inputs: Inputs) -> Inputs:
    X = inputs.sample.X.copy()
    numbers = X[:, : X.shape[1] - inputs.n_labels]
    deviations = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), np.inf)
    numbers[:] = (numbers - numbers.mean(axis=0)) / deviations
    return replace(inputs, sample=replace(inputs.sample, X=X))


def _own_loss(fit: Fit) -> Vector:
    """On left-out rows, under a kernel that may have been learned from them."""
    losses = fit.left_out_losses(*_reported(fit.training.left_out))
    return np.asarray(losses["deviance" if fit.classes is None else "log_loss"].mean(axis=0))


def _pooled(folds: list[Mask], errors: list[Vector]) -> tuple[float, Vector]:
    shares = [fold.mean() for fold in folds]
    return float(np.mean(shares)), np.average(errors, axis=0, weights=shares)


def _one_from_each_group(sample: Sample, rng: np.random.Generator) -> Sample:
    """What a group's rows share would pass for signal, so each group gives one row."""
    if sample.groups is None:
        return sample
    order = rng.permutation(len(sample))
    return sample[order[np.unique(sample.groups[order], return_index=True)[1]]]
